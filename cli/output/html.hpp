#pragma once

#include <fmt/format.h>

#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace snugbatch::cli {

/// A piece of a page. Plain strings convert to it by being escaped, so users' text cannot become markup.
class html {
 public:
  html() = default;
  html(std::string_view text);
  html(const std::string& text) : html{std::string_view{text}} {}
  html(const char* text) : html{std::string_view{text}} {}

  /// Fills in a template of the program's own, in fmt's syntax. Any value that is text is escaped.
  template <class... Values>
  [[nodiscard]] static html format(
      fmt::format_string<std::conditional_t<std::is_arithmetic_v<Values>, Values, std::string>...> pattern,
      const Values&... values) {
    html piece;
    piece.markup_ = fmt::format(pattern, escaped(values)...);
    return piece;
  }

  html& operator+=(const html& more) {
    markup_ += more.markup_;
    return *this;
  }
  friend html operator+(html first, const html& second) { return std::move(first += second); }

  [[nodiscard]] const std::string& markup() const noexcept { return markup_; }

 private:
  static std::string escaped(const html& piece) { return piece.markup_; }
  template <class Number>
    requires std::is_arithmetic_v<Number>
  static Number escaped(Number number) {
    return number;
  }

  std::string markup_;
};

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

/// Charts that stretch with the page give x as a share of the width, so that their text keeps its size.
[[nodiscard]] std::string across(double share);

/// `left` and `width` are shares of the chart's width, and the others pixels.
[[nodiscard]] html svg_box(const char* style, double left, double width, double top, double height,
                           const std::string& tip = {});

[[nodiscard]] html svg_text(const std::string& x, double y, const char* anchor, const html& text,
                            const char* style = "tick");

/// A page that needs no other file and may load none.
[[nodiscard]] std::string html_page(std::string_view title, const html& subtitle, const html& body,
                                    std::string_view extra_style = {});

}  // namespace snugbatch::cli
