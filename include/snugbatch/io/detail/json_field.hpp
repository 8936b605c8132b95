#pragma once

#include <snugbatch/io/detail/doubts.hpp>
#include <snugbatch/io/detail/field_names.hpp>
#include <snugbatch/io/detail/json_values.hpp>
#include <snugbatch/io/detail/lhotse_cuts.hpp>
#include <snugbatch/io/detail/list_rules.hpp>
#include <snugbatch/io/detail/numbers.hpp>
#include <snugbatch/io/detail/text.hpp>

#include <simdjson.h>

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace snugbatch::io::detail {

/// Reads one length, or one weight, from each record.
class json_field {
 public:
  /// `setting` is the option that names such a field, and `named` says whether the user did.
  json_field(std::string_view path, std::string_view setting, bool named)
      : path_{path},
        plain_{folded(path)},
        setting_{setting},
        named_{named},
        of_recording_{is_one_of(
            plain_, {"features.numframes", "features.duration", "recording.numsamples", "recording.duration"})},
        meter_{path, named} {}

  [[nodiscard]] const json_path& path() const { return path_; }

  double read(json_value record, number_reader& numbers, doubt_log& doubts) {
    const std::optional<json_value> value = path_.find(record);
    if (!value) return worked_out(record, numbers);
    if (const std::optional<json_list> list = json_list::of(value)) {
      if (named_ || !meter_.misfits(*list)) return meter_.length(*list, doubts);
      throw_bad_input(path_.label(),
                      " is an array; to count its elements as one sample's length, name it with `field`");
    }
    const double stored = length_of(*value, path_.label(), numbers);
    return of_recording_ && is_cut(record) ? within_cut(record, stored, numbers, doubts) : stored;
  }

 private:
  double worked_out(json_value record, number_reader& numbers) const {
    if (plain_ == "duration" && is_mixed_cut(record)) return cut_duration(record, numbers);
    std::optional<double> length;
    if (is_cut(record) && is_one_of(plain_, {"numframes", "features.numframes"})) length = cut_frames(record, numbers);
    if (is_cut(record) && plain_ == "numsamples") length = cut_samples(record, numbers);
    if (!length) path_.throw_missing(record, setting_);
    return *length;
  }

  /// A cut's features and recording are those of the whole audio file, of which the cut may be a small part.
  double within_cut(json_value cut, double stored, number_reader& numbers, doubt_log& doubts) const {
    const std::size_t dot = plain_.find('.');
    const std::optional<json_value> whole = member_of(cut, std::string_view{plain_}.substr(0, dot));
    double seconds = 0;
    if (whole && member_of(*whole, "duration").value_or(cut).get(seconds) == simdjson::SUCCESS &&
        seconds == cut_duration(cut, numbers)) {
      return stored;
    }
    if (const auto frames = plain_.ends_with("frames") ? cut_frames(cut, numbers) : std::nullopt) {
      if (*frames != stored) {
        doubts.add(doubt::part_of_recording, path_.label(), " is ", stored, ", but this cut takes ", *frames,
                   " of those frames; read each cut's own frames. Set `", setting_, "` to num_frames to ask for that");
      }
      return *frames;
    }
    const std::string_view own = plain_.ends_with("duration") ? "duration"
                                 : plain_.ends_with("frames") ? "num_frames"
                                                              : "num_samples";
    doubts.add(doubt::part_of_recording, path_.label(), " is that of the whole recording, and this cut is a part of ",
               "it; set `", setting_, "` to ", own, " for the cut's own length");
    return stored;
  }

  json_path path_;
  std::string plain_;
  std::string_view setting_;
  bool named_;
  bool of_recording_;
  list_meter meter_;
};

}  // namespace snugbatch::io::detail
