#pragma once

#include <snugbatch/io/detail/numbers.hpp>
#include <snugbatch/io/detail/text.hpp>

#include <cstddef>
#include <optional>
#include <string_view>

namespace snugbatch::io::detail {

/// A list in a cell, as pandas writes one.
[[nodiscard]] inline bool is_list(std::string_view cell) { return cell.starts_with('[') && cell.ends_with(']'); }

/// The elements of "[1, 2, 3]", or of NumPy's "[1 2 3]".
class cell_list {
 public:
  /// `field` names the cell in a message. Both must outlive the list.
  cell_list(std::string_view cell, std::string_view field) : cell_{cell}, field_{field} {
    for_each([this](std::string_view element) {
      if (size_++ == 0) first_ = element;
    });
  }

  [[nodiscard]] std::size_t size() const { return size_; }

  [[nodiscard]] std::size_t nonzeros() const {
    std::size_t count = 0;
    for_each([&count](std::string_view element) {
      if (element.find_first_not_of("0.'\"") != none && element != "False" && element != "false") ++count;
    });
    return count;
  }

  [[nodiscard]] std::optional<cell_list> first_list() const {
    const bool nested = first_.starts_with('[') || first_.starts_with("array([") || first_.starts_with("tensor([");
    const std::size_t close = nested ? first_.rfind(']') : none;
    if (close == none) return std::nullopt;
    return cell_list{first_.substr(0, close + 1).substr(first_.find('[')), field_};
  }

  [[nodiscard]] std::optional<double> first_number() const { return parse_decimal(first_, '.'); }

 private:
  template <class Visit>
  void for_each(Visit visit) const {
    const std::string_view inside = trim(cell_.substr(1, cell_.size() - 2));
    for (std::size_t at = 0; at < inside.size(); ++at) {
      const std::size_t start = at;
      at = element_end(inside, at);
      if (at > start) visit(std::string_view{inside.data() + start, at - start});
    }
  }

  [[nodiscard]] std::size_t element_end(std::string_view inside, std::size_t at) const {
    int depth = 0;
    char open_quote = 0;
    for (; at < inside.size(); ++at) {
      const char c = inside[at];
      if (is_digit(c)) continue;
      if (open_quote != 0) {
        if (c == '\\') ++at;
        if (c == open_quote) open_quote = 0;
        continue;
      }
      if (depth == 0 && (c == ',' || is_space(c))) break;
      if (depth == 0 && inside.substr(at).starts_with("...")) {
        throw_bad_input(field_, " is a list that was shortened with '...'; write it in full, or write its length");
      }
      if (c == '"' || c == '\'') open_quote = c;
      depth += c == '[' || c == '{' || c == '(' ? 1 : c == ']' || c == '}' || c == ')' ? -1 : 0;
    }
    if (depth != 0 || open_quote != 0) {
      throw_bad_input(field_, " is ", quote(cell_), ", which is not a whole list; fix it");
    }
    return at;
  }

  std::string_view cell_;
  std::string_view field_;
  std::string_view first_;
  std::size_t size_ = 0;
};

}  // namespace snugbatch::io::detail
