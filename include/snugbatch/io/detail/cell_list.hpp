#pragma once

#include <snugbatch/io/detail/list_rules.hpp>
#include <snugbatch/io/detail/numbers.hpp>
#include <snugbatch/io/detail/text.hpp>

#include <cstddef>
#include <optional>
#include <string_view>
#include <vector>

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

  /// Empty if there is none. A list comes without the "array(" that NumPy puts around it.
  [[nodiscard]] std::string_view at(std::size_t position) const {
    std::string_view found;
    for_each([&](std::string_view element) {
      if (position-- == 0) found = element;
    });
    return bare(found);
  }

  [[nodiscard]] std::size_t count_except(double uncounted) const {
    std::size_t count = 0;
    for_each([&](std::string_view element) {
      if (number_in(element) != uncounted) ++count;
    });
    return count;
  }

  /// False if an element is no number.
  [[nodiscard]] bool copy_numbers(std::vector<double>& numbers) const {
    numbers.clear();
    for_each([&](std::string_view element) {
      if (const std::optional<double> number = number_in(element)) numbers.push_back(*number);
    });
    return numbers.size() == size_;
  }

  [[nodiscard]] list_content content() const {
    if (first_.starts_with('{')) return list_content::records;
    const std::optional<cell_list> inner = first_list();
    if (!inner) return is_sentence(unquoted(first_)) ? list_content::sentences : list_content::values;
    bool even = true;
    for_each([&](std::string_view element) {
      even = even && is_list(bare(element)) && cell_list{bare(element), field_}.size() == inner->size();
    });
    return even ? inner->content() : list_content::uneven_lists;
  }

  [[nodiscard]] std::optional<cell_list> first_list() const {
    return is_list(bare(first_)) ? std::optional{cell_list{bare(first_), field_}} : std::nullopt;
  }

  [[nodiscard]] std::optional<double> first_number() const { return parse_decimal(first_, '.'); }

 private:
  static std::string_view bare(std::string_view element) {
    const bool wrapped = element.starts_with("array([") || element.starts_with("tensor([");
    const std::size_t close = wrapped ? element.rfind(']') : none;
    return close == none ? element : element.substr(0, close + 1).substr(element.find('['));
  }

  static std::string_view unquoted(std::string_view element) {
    const std::size_t start = element.find_first_not_of("'\"");
    return start == none ? "" : element.substr(start, element.find_last_not_of("'\"") + 1 - start);
  }

  static std::optional<double> number_in(std::string_view element) {
    if (is_one_of(element, {"True", "true"})) return 1;
    return is_one_of(element, {"False", "false"}) ? 0 : parse_decimal(unquoted(element), '.');
  }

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
