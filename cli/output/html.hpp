#pragma once

#include <initializer_list>
#include <istream>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace snugbatch::cli {

/// A piece of a page. Plain strings convert to it by being escaped, so users' text cannot become markup.
class html {
 public:
  html() = default;
  html(std::string_view text);
  html(const std::string& text) : html{std::string_view{text}} {}
  html(const char* text) : html{std::string_view{text}} {}

  /// Only for markup that is written in the program.
  [[nodiscard]] static html raw(std::string markup);

  html& operator+=(const html& more) {
    markup_ += more.markup_;
    return *this;
  }

  friend html operator+(html first, const html& second) {
    first += second;
    return first;
  }

  [[nodiscard]] const std::string& markup() const noexcept { return markup_; }

 private:
  std::string markup_;
};

using html_attributes = std::initializer_list<std::pair<std::string_view, std::string>>;

/// `<name key="value">content</name>`, for HTML and SVG alike. Values are escaped.
[[nodiscard]] html element(std::string_view name, html_attributes attributes, const html& content = {});

/// A card with a heading and a sentence that says how to read it.
[[nodiscard]] html section(std::string_view id, const html& heading, const html& lead, const html& content);

/// The first cell of a row is its heading; the others are set as figures. A short row's last cell spans the rest.
[[nodiscard]] html html_table(std::span<const html> headings, std::span<const std::vector<html>> rows);

/// The style has these colours, for light and dark: "real", "padding", "idle", "communication" and "bubble".
/// As a class, each sets both an element's background and an SVG shape's fill.
struct bar_part {
  std::string colour;
  std::string label;
  double share = 0;
};

/// Parts side by side, each as wide as its share of the full width.
[[nodiscard]] html stacked_bar(std::span<const bar_part> parts);

/// The key to the parts' colours.
[[nodiscard]] html legend(std::span<const bar_part> parts);

/// Text with a button that copies it.
[[nodiscard]] html code_block(const html& heading, std::string_view code);

/// A whole page that needs no other file and may load none.
[[nodiscard]] std::string html_page(std::string_view title, const html& subtitle, const html& body,
                                    std::string_view extra_style = {});

/// Whether the file starts as those of `html_page` do.
[[nodiscard]] bool starts_like_our_page(std::istream& file);

}  // namespace snugbatch::cli
