#pragma once

#include <snugbatch/io/detail/doubts.hpp>
#include <snugbatch/io/detail/field_names.hpp>
#include <snugbatch/io/detail/field_syntax.hpp>
#include <snugbatch/io/detail/json_values.hpp>
#include <snugbatch/io/detail/lhotse_cuts.hpp>
#include <snugbatch/io/detail/list_rules.hpp>
#include <snugbatch/io/detail/loss_tokens.hpp>
#include <snugbatch/io/detail/numbers.hpp>
#include <snugbatch/io/detail/text.hpp>
#include <snugbatch/io/detail/units.hpp>

#include <simdjson.h>

#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace snugbatch::io::detail {

/// Reads one length, or one weight, from each record.
class json_field {
 public:
  /// `setting` is the option that names such a field. `first` is the file's first record.
  json_field(std::string_view path, std::string_view setting, json_value first)
      : path_{path},
        plain_{folded(path)},
        setting_{setting},
        of_recording_{is_one_of(
            plain_, {"features.numframes", "features.duration", "recording.numsamples", "recording.duration"})},
        meter_{path, setting} {
    if (path_.find(first, &key_)) return;
    if (const std::optional<std::string> list = counted_list(path)) counted_.emplace(*list);
    loss_ = loss_count_named(path);
    for (const auto& [end, start] : differences_in(path)) {
      if (!json_path{end}.find(first) || !json_path{start}.find(first)) continue;
      check_subtractable({end}, {start});
      span_.emplace(end, start);
    }
  }

  [[nodiscard]] const json_path& path() const { return path_; }

  /// For reports, with the unit that the key has.
  [[nodiscard]] std::string name() const {
    return path_.text() == "." ? "value" : printable(key_.empty() ? path_.text() : key_);
  }

  double read(json_value record, number_reader& numbers, doubt_log& doubts) {
    std::string key;
    const std::optional<json_value> value = path_.find(record, &key);
    if (!value) return worked_out(record, numbers);
    if (key != key_) check_joinable({name()}, {key.empty() ? path_.text() : key});
    if (const std::optional<json_list> list = json_list::of(value)) return meter_.length(*list, doubts);
    const double stored = length_of(*value, path_.label(), numbers);
    return of_recording_ && is_cut(record) ? within_cut(record, stored, numbers, doubts) : stored;
  }

 private:
  double worked_out(json_value record, number_reader& numbers) {
    if (loss_) return loss_tokens(record, *loss_);
    if (span_) {
      const double start = time_at(record, span_->second, numbers);
      return span_length(start, time_at(record, span_->first, numbers));
    }
    if (const auto list = counted_ ? json_list::of(counted_->find(record)) : std::nullopt) {
      return static_cast<double>(list->size());
    }
    if (plain_ == "duration" && is_mixed_cut(record)) return cut_duration(record, numbers);
    std::optional<double> length;
    if (is_cut(record) && is_one_of(plain_, {"numframes", "features.numframes"})) length = cut_frames(record, numbers);
    if (is_cut(record) && plain_ == "numsamples") length = cut_samples(record, numbers);
    if (!length) path_.throw_missing(record, setting_);
    return *length;
  }

  double time_at(json_value record, const json_path& path, number_reader& numbers) const {
    const std::optional<json_value> value = path.find(record);
    if (!value) path.throw_missing(record, setting_);
    std::string_view text;
    return value->get(text) == simdjson::SUCCESS ? numbers.time(trim(text), path.label())
                                                 : length_of(*value, path.label(), numbers);
  }

  double loss_tokens(json_value record, loss_count counted) {
    loss_lists lists;
    for (std::size_t column = 0; column < lists.size(); ++column) {
      const std::optional<json_value> value = member_of(record, loss_columns[column]);
      if (!value || value->is_null()) continue;
      const std::optional<json_list> list = json_list::of(value);
      if (!list || !innermost_alone(*list).copy_numbers(loss_numbers_[column])) {
        throw_no_token_list(loss_columns[column]);
      }
      lists[column] = loss_numbers_[column];
    }
    return count_loss_tokens(lists, counted);
  }

  /// A cut's features and recording are those of the whole audio file, of which the cut may be a small part.
  double within_cut(json_value cut, double stored, number_reader& numbers, doubt_log& doubts) const {
    const std::size_t dot = plain_.find('.');
    const std::optional<json_value> audio_file = member_of(cut, std::string_view{plain_}.substr(0, dot));
    const std::optional<double> seconds = audio_file ? member_as<double>(*audio_file, "duration") : std::nullopt;
    if (seconds && *seconds == cut_duration(cut, numbers)) return stored;
    if (const auto frames = plain_.ends_with("frames") ? cut_frames(cut, numbers) : std::nullopt) {
      if (*frames != stored) {
        doubts.add(doubt::part_of_recording, path_.label(), " is ", stored, ", but this cut takes ", *frames,
                   " of those frames; read each cut's own frames. Set `", setting_, "` to num_frames to ask for that");
      }
      return *frames;
    }
    throw_bad_input(path_.label(), " is that of the whole recording, and this cut is a part of it; set `", setting_,
                    "` to ", plain_.ends_with("samples") ? "num_samples" : "duration", " for the cut's own length");
  }

  json_path path_;
  std::string plain_;
  std::string key_;  ///< In the first record, if it is spelt otherwise than in the path.
  std::string_view setting_;
  bool of_recording_;
  list_meter meter_;
  std::optional<json_path> counted_;
  std::optional<std::pair<json_path, json_path>> span_;  ///< The end and the start.
  std::optional<loss_count> loss_;
  std::array<std::vector<double>, loss_columns.size()> loss_numbers_;
};

}  // namespace snugbatch::io::detail
