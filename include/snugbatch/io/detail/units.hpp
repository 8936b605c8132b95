#pragma once

// Keeps lengths in different units from being joined or subtracted.

#include <snugbatch/io/detail/field_names.hpp>
#include <snugbatch/io/detail/sample_source.hpp>
#include <snugbatch/io/detail/text.hpp>

#include <cmath>
#include <cstddef>
#include <string>
#include <string_view>

namespace snugbatch::io::detail {

/// The unit that a field's name states or implies, or nothing.
[[nodiscard]] inline std::string unit_of(std::string_view name) {
  name = name.substr(0, name.find(" - "));
  const std::string plain = folded(name);
  const std::size_t stem = without_unit(plain).size();
  const bool bracketed = stem < plain.size();
  const std::string word =
      bracketed ? plain.substr(stem + 1, plain.size() - stem - 2) : folded(name.substr(name.find_last_of("_- .") + 1));
  if (is_one_of(word, {"ms", "msec", "millis", "milliseconds", "durationms"})) return "milliseconds";
  if (is_one_of(word, {"s", "sec", "secs", "second", "seconds"})) return "seconds";
  if (is_one_of(word, {"min", "mins", "minutes"})) return "minutes";
  const std::string_view stated = bracketed ? word : plain;
  if (contains(stated, "frame")) return "frames";
  if (contains(stated, "sample")) return "samples";
  if (contains(stated, "token") || stated == "inputids") return "tokens";
  if (bracketed) return printable(word);
  return rank_of(word) <= name_rank::seconds ? "seconds" : "";
}

/// A field's name, and its unit as far as that is known.
struct measured_field {
  std::string name{};
  std::string unit = unit_of(name);

  /// False where the file gives only a column's place.
  [[nodiscard]] bool named() const {
    return !name.starts_with("column ") && !is_digits(name) && !is_one_of(name, {"value", "first dimension"});
  }

  [[nodiscard]] std::string described() const { return concat(quote(name), unit.empty() ? "" : " in ", unit); }
};

/// Whether the two are known to measure the same. Throws if they differ, or have names that do not show them alike.
inline bool check_joinable(const measured_field& earlier, const measured_field& later) {
  const bool known = !earlier.unit.empty() && !later.unit.empty();
  if (known ? earlier.unit == later.unit : folded(earlier.name) == folded(later.name)) return true;
  if (!known && !(earlier.named() && later.named())) return false;
  throw_bad_input("the length is ", later.described(), " here, but was ", earlier.described(),
                  " before; give all samples one field in one unit, or read each part alone and convert its lengths");
}

inline void check_subtractable(const measured_field& end, const measured_field& start) {
  if (end.unit.empty() || start.unit.empty() || end.unit == start.unit) return;
  throw_bad_input(start.described(), " cannot be taken from ", end.described(), "; write both in one unit");
}

/// Kaldi's files have no header, and say what they hold in their own name.
[[nodiscard]] inline measured_field measured_in(const source_description& file, std::size_t axis,
                                                std::string_view path) {
  measured_field field{file.fields[axis]};
  const std::string_view name = path.substr(path.rfind('/') + 1);
  if (file.format == "Kaldi segments") field.unit = "seconds";
  if (field.named()) return field;
  if (file.format == "fairseq audio list") field.unit = "samples";
  if (file.format == "Kaldi utt2dur" || contains(name, "2dur")) field.unit = "seconds";
  if (file.format == "Kaldi utt2num_frames" || contains(name, "2num_frames")) field.unit = "frames";
  if (contains(name, "2num_samples")) field.unit = "samples";
  return field;
}

/// The size of a file's lengths, which betrays a unit that no name does: counts are whole, and far above seconds.
class length_scale {
 public:
  void add(double length) {
    ++count_;
    total_ += length;
    only_integers_ = only_integers_ && length == std::floor(length);
  }

  [[nodiscard]] bool known() const { return count_ >= 2; }
  [[nodiscard]] double mean() const { return total_ / count_; }

  [[nodiscard]] bool has_smaller_unit_than(const length_scale& other) const {
    return known() && other.known() && only_integers_ && !other.only_integers_ && mean() > 50 * other.mean();
  }

 private:
  double count_ = 0;
  double total_ = 0;
  bool only_integers_ = true;
};

}  // namespace snugbatch::io::detail
