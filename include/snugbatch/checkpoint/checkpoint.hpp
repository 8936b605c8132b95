#pragma once

#include <algorithm>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include <snugbatch/checkpoint/format_1.hpp>
#include <snugbatch/checkpoint/format_2.hpp>

namespace snugbatch {

/// A position in an epoch: a small value, the same on every rank, that a sampler's `resume` takes. Get one from an
/// epoch's `state`.
///
/// With known lengths its text is about 200 bytes. Each option that you set adds its name and value, and each change of
/// settings within the epoch about 80 bytes. A stream's is 10 to 20 KB at the default `buffer_size`.
class checkpoint {
 public:
  explicit checkpoint(detail::position saved) : saved_{std::move(saved)} {}

  /// The epoch, counted from 0.
  [[nodiscard]] std::int64_t epoch() const noexcept { return saved_.epoch; }

  /// The steps of the epoch that are done. It always falls between two updates.
  [[nodiscard]] std::int64_t step() const noexcept { return saved_.step; }

  /// One line of ASCII, which every later release can read.
  [[nodiscard]] std::string to_string() const {
    const std::string text = detail::concat(title, newest_format, detail::format_2::write(saved_));
    return text + seal_of(text);
  }

  /// Reads what `to_string` wrote, ignoring white space around it. Throws `checkpoint_error`.
  [[nodiscard]] static checkpoint parse(std::string_view text) {
    if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
    text = detail::trimmed(text);
    check_frame(text);
    const std::string_view sealed = text.substr(0, text.rfind(seal_key));
    if (text.substr(sealed.size()) != seal_of(sealed)) detail::throw_altered();
    try {
      detail::position saved = version_in(text, "format") == 1 ? detail::format_1_reader::read(words_of(sealed))
                                                               : detail::format_2::read(sealed);
      detail::check_stored(saved);
      return checkpoint{std::move(saved)};
    } catch (const std::invalid_argument&) {
      detail::throw_altered();
    }
  }

  friend bool operator==(const checkpoint&, const checkpoint&) = default;
  friend const detail::position& position_of(const checkpoint& state) noexcept { return state.saved_; }

 private:
  static constexpr std::string_view title = "snugbatch-checkpoint format=";
  static constexpr std::int64_t newest_format = 2;
  static constexpr std::string_view seal_key = " check=";
  static constexpr std::string_view ending = " end";

  [[nodiscard]] static std::string seal_of(std::string_view text) {
    return detail::concat(seal_key, detail::to_hex(detail::hash_of(text)), ending);
  }

  [[nodiscard]] static std::string_view words_of(std::string_view format_1) {
    constexpr std::string_view data_key = " data=";
    const std::size_t at = format_1.find(data_key);
    if (at == std::string_view::npos) detail::throw_altered();
    return format_1.substr(at + data_key.size());
  }

  /// The first value of that name, or 0 if there is no such number.
  [[nodiscard]] static double version_in(std::string_view text, const char* name) {
    const std::string key = detail::concat(' ', name, '=');
    const std::size_t at = text.find(key);
    if (at == std::string_view::npos) return 0;
    text.remove_prefix(at + key.size());
    return detail::parse_decimal(text.substr(0, text.find(' '))).value_or(0);
  }

  static void check_frame(std::string_view text) {
    if (!text.starts_with(title) && !title.starts_with(text)) {
      throw checkpoint_error{checkpoint_fault::not_a_checkpoint,
                             "this is not a snugbatch checkpoint, which starts with '", title,
                             "'; give the text that to_string() returned"};
    }
    // Versions come first: a later format may end in another way.
    for (const auto& [name, known] : {std::pair{"format", newest_format}, {"planner", detail::newest_planner}}) {
      const double version = version_in(text, name);
      if (version <= static_cast<double>(known)) continue;
      throw checkpoint_error{checkpoint_fault::newer,
                             detail::concat("the checkpoint is from a newer snugbatch: it has ", name, " version ",
                                            version, " and this release knows up to ", known, "; upgrade snugbatch")};
    }
    if (!text.ends_with(ending)) {
      throw checkpoint_error{checkpoint_fault::cut_off, "the checkpoint is cut off after ", text.size(),
                             " characters; use a complete copy or an earlier one"};
    }
  }

  detail::position saved_;
};

}  // namespace snugbatch
