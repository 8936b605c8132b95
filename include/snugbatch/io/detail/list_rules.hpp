#pragma once

// What length a list stands for, whether it is a JSON array or the text of a cell.
//
// A `List` has `size()`, `content()` and `count_except(number)`, and for its first element the optional `first_list()`
// and `first_number()`.

#include <snugbatch/io/detail/doubts.hpp>
#include <snugbatch/io/detail/field_names.hpp>
#include <snugbatch/io/detail/loss_tokens.hpp>
#include <snugbatch/io/detail/numbers.hpp>
#include <snugbatch/io/detail/text.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace snugbatch::io::detail {

/// What a list holds, seen through its first lists. Only a count of plain values is a length as it stands.
enum class list_content : std::uint8_t { values, records, sentences, uneven_lists };

/// Three words or more, which no token has.
[[nodiscard]] inline bool is_sentence(std::string_view text) { return std::ranges::count(trim(text), ' ') >= 2; }

/// The list inside any brackets that hold nothing else.
template <class List>
[[nodiscard]] List innermost_alone(List list) {
  while (list.size() == 1) {
    const std::optional<List> inner = list.first_list();
    if (!inner) break;
    list = *inner;
  }
  return list;
}

/// Measures the lists of one field. A tokenizer that is given a batch of one wraps its output: [[5, 6, 7]] is three
/// tokens, and [3] under "length" is 3. That holds until a longer list shows that the brackets are no wrapping.
/// A matrix counts its rows, if they are what differs from sample to sample.
class list_meter {
 public:
  /// `name` is the field as the option `setting` would name it.
  list_meter(std::string_view name, std::string_view setting)
      : name_{name == "." ? "" : printable(name)},
        label_{quote(name)},
        setting_{setting},
        number_{names_a_number(name)} {
    const std::string last = folded(name.substr(name.rfind('.') + 1));
    if (last.ends_with("mask") || last.ends_with("masks")) uncounted_ = 0;
    if (last == "labels" && setting == "weight_field") uncounted_ = ignored_label;
    turns_ = is_one_of(last, {"messages", "conversation", "conversations", "turns", "dialog", "dialogue", "chat"});
    units_ = contains(last, "token") || is_one_of(last, {"words", "phones", "phonemes", "frames"});
    number_ = number_ || is_one_of(last, {"shape", "size", "span", "interval", "timestamp"});
  }

  [[nodiscard]] bool reads_first_number() const { return number_; }

  /// The value that marks an element as not counting, as 0 does in a mask.
  [[nodiscard]] std::optional<double> uncounted() const { return uncounted_; }

  template <class List>
  [[nodiscard]] double length(List list, doubt_log& doubts) {
    check_content(list);
    if (list.first_list()) list = unwrapped(list, doubts.nesting_of(name_));
    if (const std::optional<double> first = number_ ? list.first_number() : std::nullopt) {
      if (list.size() == 1) return checked_length(*first, label_);
      throw_bad_input(label_, " is an array of ", list.size(), " numbers, not one length; set `", setting_, "` to ",
                      name_, ".0 for the first, to ", name_, ".length to count them",
                      list.size() == 2 ? concat(", to '", name_, ".1 - ", name_, ".0' for their difference") : "",
                      ", or to another field");
    }
    return static_cast<double>(uncounted_ && !list.first_list() ? list.count_except(*uncounted_) : list.size());
  }

 private:
  template <class List>
  void check_content(const List& list) const {
    const list_content content = list.content();
    if (!turns_ && (content == list_content::values || (units_ && content != list_content::uneven_lists))) return;
    const std::string_view kind = turns_                               ? "turns"
                                  : content == list_content::records   ? "records"
                                  : content == list_content::sentences ? "sentences"
                                                                       : "lists of unequal size";
    throw_bad_input(label_, " holds ", kind, ", whose number says little about the sample's length; tokenise the ",
                    "samples and store their input_ids or length, or set `", setting_, "` to ", name_,
                    ".length to count the ", kind);
  }

  template <class List>
  [[nodiscard]] List unwrapped(List list, nesting_history& history) const {
    std::size_t depth = 0;
    for (std::optional<List> inner = list.first_list(); inner; inner = list.first_list(), ++depth) {
      if (list.size() > 1 || depth == history.most_wrappings) {
        check_matrix(list.size(), inner->size(), depth, history);
        break;
      }
      list = *inner;
    }
    history.deepest = std::max(history.deepest, depth);
    return list;
  }

  /// Features come as (time, channels) and as (channels, time), and only the samples' differences tell which.
  void check_matrix(std::size_t rows, std::size_t width, std::size_t depth, nesting_history& history) const {
    const auto problem = [&](std::string_view evidence) {
      std::string path = name_;
      for (std::size_t level = 0; level < depth; ++level) path += ".0";
      return concat(label_, " has the shape (", rows, ", ", width, ") ", evidence, "; set `", setting_, "` to ", path,
                    ".length if the length is the first dimension, or to ", path, ".0 if it is the second");
    };
    if (history.deepest > depth) throw bad_input{problem("here, but earlier samples held one list")};
    history.most_wrappings = depth;
    if (history.rows == none) {
      history.rows = rows;
      history.width = width;
      history.open_question = problem("in every sample");
    }
    if (width != history.width) {
      throw bad_input{problem(concat("here, and (", history.rows, ", ", history.width, ") before"))};
    }
    if (rows != history.rows) history.open_question.clear();
  }

  std::string name_;
  std::string label_;
  std::string setting_;
  std::optional<double> uncounted_;
  bool number_;  ///< The name says that numbers in the list are lengths or times themselves.
  bool turns_ = false;
  bool units_ = false;  ///< The name says that each element is a unit of length, whatever it looks like.
};

/// The length of token ids that the user did not name: padding is left out, and a stored count is only checked.
class token_meter {
 public:
  /// The names of the three fields.
  token_meter(std::string_view ids, std::string_view mask, std::string_view count)
      : ids_meter_{ids, "field"}, ids_{printable(ids)}, mask_{printable(mask)}, count_{printable(count)} {}

  template <class List>
  [[nodiscard]] double length(List ids, const std::optional<List>& mask, std::optional<double> count,
                              doubt_log& doubts) {
    const double all = ids_meter_.length(ids, doubts);
    const double real = mask ? unmasked(all, innermost_alone(*mask), doubts) : all;
    if (!count || *count == real || *count == all) return real;
    if (!folded(ids_).ends_with("ids")) {  // They may be words, and the count that of what the model takes.
      throw_bad_input('\'', count_, "' is ", *count, " but '", ids_, "' has ", all, "; set `field` to ", count_,
                      " or to ", ids_, ", whichever is the length");
    }
    doubts.add(doubt::stale_count, '\'', count_, "' is ", *count, " but '", ids_, "' has ", all, " tokens; took '",
               ids_, "' here and wherever they differ. Set `field` to ", count_, " for the stored counts");
    return real;
  }

 private:
  template <class List>
  double unmasked(double all, const List& mask, doubt_log& doubts) const {
    if (static_cast<double>(mask.size()) != all || mask.first_list()) {
      throw_bad_input('\'', mask_, "' does not have one number for each of the ", all, " in '", ids_,
                      "'; fix it, or set `field` to ", ids_, " to count them all");
    }
    const auto real = static_cast<double>(mask.count_except(0));
    if (real < all) {
      doubts.add(doubt::padding, '\'', mask_, "' marks ", all - real, " of ", all, " tokens as padding; left padding ",
                 "out of every length. Set `field` to ", ids_, " to count it");
    }
    return real;
  }

  list_meter ids_meter_;
  std::string ids_;
  std::string mask_;
  std::string count_;
};

}  // namespace snugbatch::io::detail
