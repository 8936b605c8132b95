#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <unordered_map>
#include <utility>
#include <vector>

#include <snugbatch/core/errors.hpp>
#include <snugbatch/core/random.hpp>

namespace snugbatch {
namespace detail {

template <class Type>
concept label_like = std::integral<std::remove_cvref_t<Type>> || std::convertible_to<Type, std::string_view>;

/// An integer is the same label as its digits, so that a manifest's text and a program's numbers agree.
template <label_like Label>
[[nodiscard]] std::string label_text(const Label& label) {
  if constexpr (std::integral<Label>) {
    return std::to_string(label);
  } else {
    return std::string{std::string_view{label}};
  }
}

/// Labels as numbers from 0, in the order in which they first appear.
struct label_column {
  std::vector<std::uint32_t> codes;
  std::vector<std::string> names;

  friend bool operator==(const label_column&, const label_column&) = default;
};

template <class Key>
class label_collector {
 public:
  template <class Label>
  void add(const Label& label) {
    const auto [found, is_new] = codes_.try_emplace(Key(label), static_cast<std::uint32_t>(column_.names.size()));
    if (is_new) column_.names.push_back(label_text(label));
    column_.codes.push_back(found->second);
  }

  [[nodiscard]] label_column take() { return std::move(column_); }

 private:
  std::unordered_map<Key, std::uint32_t> codes_;
  label_column column_;
};

}  // namespace detail

/// A label for each sample, from any range of integers or strings. It is immutable and cheap to copy. Labels are
/// compared exactly, so "en" and "EN" are two.
class sample_labels {
 public:
  sample_labels() = default;

  /// Copies the labels, one for each sample in order.
  template <class Range>
    requires(!std::convertible_to<Range, std::string_view> &&
             requires(Range& each) {
               { *each.begin() } -> detail::label_like;
             })
  sample_labels(Range&& each) {  // NOLINT(google-explicit-constructor,bugprone-forwarding-reference-overload)
    using label = std::remove_cvref_t<decltype(*each.begin())>;
    detail::label_collector<std::conditional_t<std::integral<label>, label, std::string>> collected;
    for (const label& one : each) collected.add(one);
    column_ = std::make_shared<const detail::label_column>(collected.take());
  }

  /// For the library's own use.
  explicit sample_labels(detail::label_column column)
      : column_{std::make_shared<const detail::label_column>(std::move(column))} {}

  /// Whether labels were given.
  explicit operator bool() const noexcept { return column_ != nullptr; }

  /// Whether both hold the same labels, or neither was given any.
  friend bool operator==(const sample_labels& a, const sample_labels& b) {
    return a.column_ == b.column_ || (a && b && *a.column_ == *b.column_);
  }
  friend const detail::label_column& column_of(const sample_labels& labels) noexcept { return *labels.column_; }

 private:
  std::shared_ptr<const detail::label_column> column_;
};

namespace detail {

/// For messages, where backticks mark the names of settings.
[[nodiscard]] inline std::string quoted_label(std::string_view label) {
  constexpr std::size_t longest = 60;
  std::size_t size = std::min(label.size(), longest);
  while (size < label.size() && (static_cast<unsigned char>(label[size]) & 0xc0U) == 0x80U) ++size;
  std::string shown{label.substr(0, size)};
  std::replace_if(
      shown.begin(), shown.end(), [](char letter) { return letter == '`' || static_cast<unsigned char>(letter) < ' '; },
      '?');
  return concat('\'', shown, size < label.size() ? "...'" : "'");
}

inline void check_labels(const sample_labels& labels, std::size_t samples, const char* name) {
  if (!labels || column_of(labels).codes.size() == samples) return;
  throw_invalid_argument('`', name, "` has ", column_of(labels).codes.size(), " labels for ", samples,
                         " samples; give one for each, in the same order");
}

/// Checkpoints store it. It is 0 where there are no labels.
[[nodiscard]] inline std::uint64_t fingerprint_of(const sample_labels& labels, std::uint64_t salt) {
  if (!labels) return 0;
  std::vector<std::uint64_t> hashes;
  for (const std::string& name : column_of(labels).names) hashes.push_back(mix(salt, hash_of(name)));
  std::uint64_t sum = 0;
  std::uint64_t place = 0;
  for (const std::uint32_t code : column_of(labels).codes) sum += scramble(hashes[code] + (place += golden_step));
  return sum;
}

}  // namespace detail
}  // namespace snugbatch
