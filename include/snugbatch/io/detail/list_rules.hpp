#pragma once

// What length a list stands for, whether it is a JSON array or the text of a cell.
//
// A `List` has `size()`, `nonzeros()`, and for its first element the optional `first_list()` and `first_number()`.

#include <snugbatch/io/detail/doubts.hpp>
#include <snugbatch/io/detail/field_names.hpp>
#include <snugbatch/io/detail/numbers.hpp>
#include <snugbatch/io/detail/text.hpp>

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace snugbatch::io::detail {

/// Measures the lists of one field. A tokenizer that is given a batch of one wraps its output: [[5, 6, 7]] is three
/// tokens, and [3] under "length" is 3. That holds until a longer list shows that the brackets are no wrapping.
class list_meter {
 public:
  /// `named` says that the user chose the field.
  list_meter(std::string_view name, bool named) : label_{quote(name)}, named_{named}, number_{names_a_number(name)} {}

  /// Whether the field's name promises one number, which this list is not.
  template <class List>
  [[nodiscard]] bool misfits(List list) const {
    while (list.size() == 1 && list.first_list()) list = *list.first_list();
    return number_ && (list.size() != 1 || !list.first_number());
  }

  template <class List>
  [[nodiscard]] List unwrapped(List list, doubt_log& doubts) {
    std::size_t depth = 0;
    for (; depth < most_wraps_; ++depth) {
      const std::optional<List> inner = list.first_list();
      if (!inner) break;
      if (list.size() > 1) {
        doubt_rows(list.size(), depth, doubts);
        most_wraps_ = depth;
        break;
      }
      list = *inner;
    }
    deepest_ = std::max(deepest_, depth);
    return list;
  }

  template <class List>
  [[nodiscard]] double length(List wrapped, doubt_log& doubts) {
    const List list = unwrapped(wrapped, doubts);
    if (const std::optional<double> first = number_ ? list.first_number() : std::nullopt) {
      if (list.size() == 1) return checked_length(*first, label_);
      number_ = false;
      doubts.add(doubt::several_numbers, label_, " is a list of ", list.size(), " numbers; took that count as the ",
                 "length, here and in every later list. If it is not, choose another `field`");
    }
    return static_cast<double>(list.size());
  }

 private:
  void doubt_rows(std::size_t rows, std::size_t depth, doubt_log& doubts) const {
    if (deepest_ > depth) {
      doubts.add(doubt::several_lists, label_, " holds ", rows, " lists, so its length is ", rows, ", but earlier ",
                 "samples held one list and were given that list's length; store the lengths, and name them with ",
                 "`field`");
    } else if (!named_) {
      doubts.add(doubt::several_lists, label_, " holds ", rows, " lists; took the number of lists as the length. Name ",
                 "it with `field` if that is right");
    }
  }

  std::string label_;
  bool named_;
  bool number_;
  std::size_t most_wraps_ = 8;
  std::size_t deepest_ = 0;
};

/// The length of token ids that the user did not name: padding is left out, and a stored count is only checked.
class token_meter {
 public:
  /// The names of the three fields. The last two are used only in warnings.
  token_meter(std::string_view ids, std::string_view mask, std::string_view count)
      : ids_meter_{ids, false},
        mask_meter_{mask, true},
        ids_{printable(ids)},
        mask_{printable(mask)},
        count_{printable(count)} {}

  template <class List>
  [[nodiscard]] double length(List ids, const std::optional<List>& mask, std::optional<double> count,
                              doubt_log& doubts) {
    const std::size_t all = ids_meter_.unwrapped(ids, doubts).size();
    const auto real = static_cast<double>(mask ? unmasked(all, mask_meter_.unwrapped(*mask, doubts), doubts) : all);
    if (count && *count != real && *count != static_cast<double>(all)) {
      doubts.add(doubt::stale_count, '\'', count_, "' is ", *count, " but '", ids_, "' has ", all, " tokens; took '",
                 ids_, "' here and wherever they differ. Set `field` to ", count_, " for the stored counts");
    }
    return real;
  }

 private:
  template <class List>
  std::size_t unmasked(std::size_t all, const List& mask, doubt_log& doubts) const {
    if (mask.size() != all || mask.first_list()) {
      doubts.add(doubt::unfit_mask, '\'', mask_, "' does not have one number for each of the ", all, " in '", ids_,
                 "'; counted them all, here and wherever it does not. Set `field` to ", ids_, " to ignore every mask");
      return all;
    }
    const std::size_t real = mask.nonzeros();
    if (real < all) {
      doubts.add(doubt::padding, '\'', mask_, "' marks ", all - real, " of ", all, " tokens as padding; left padding ",
                 "out of every length. Set `field` to ", ids_, " to count it");
    }
    return real;
  }

  list_meter ids_meter_;
  list_meter mask_meter_;
  std::string ids_;
  std::string mask_;
  std::string count_;
};

}  // namespace snugbatch::io::detail
