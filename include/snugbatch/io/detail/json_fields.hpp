#pragma once

// Takes a sample's lengths and id from one parsed JSON record.

#include <snugbatch/io/detail/doubts.hpp>
#include <snugbatch/io/detail/field_names.hpp>
#include <snugbatch/io/detail/json_field.hpp>
#include <snugbatch/io/detail/json_values.hpp>
#include <snugbatch/io/detail/lhotse_cuts.hpp>
#include <snugbatch/io/detail/list_rules.hpp>
#include <snugbatch/io/detail/numbers.hpp>
#include <snugbatch/io/detail/sample_source.hpp>
#include <snugbatch/io/detail/spans.hpp>
#include <snugbatch/io/detail/text.hpp>
#include <snugbatch/io/read_options.hpp>

#include <simdjson.h>

#include <cmath>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace snugbatch::io::detail {

class json_fields {
 public:
  /// Chooses the fields from the file's first record.
  json_fields(json_value first, bool keyed_by_id, const read_options& options, doubt_log& doubts)
      : numbers_{options.decimal, {}}, doubts_{&doubts}, named_id_{!options.id_field.empty()} {
    const std::vector<std::string_view> keys = keys_of(first);
    description_.format = format_of(first, keyed_by_id);
    for (const std::string& field : options.fields) choose(field, first);
    if (axes_.empty()) choose_default(first, keys);
    for (const json_field& axis : axes_) description_.fields.push_back(axis.name());
    if (!options.weight_field.empty()) weight_.emplace(options.weight_field, "weight_field", first);
    for (const std::string& field : options.label_fields) labels_.emplace_back(field);

    const std::size_t id = options.keep_ids && !keyed_by_id ? find_id(keys) : none;
    if (named_id_) {
      id_.emplace(options.id_field);
    } else if (id != none && !member_of(first, keys[id]).value_or(first).is_object()) {
      id_.emplace(keys[id]);
    }
  }

  [[nodiscard]] source_description& description() { return description_; }

  void read(json_value record, sample_record& sample) {
    if (tokens_) {
      sample.lengths[0] = token_length(record, *tokens_);
    } else {
      for (std::size_t axis = 0; axis < axes_.size(); ++axis) {
        sample.lengths[axis] = axes_[axis].read(record, numbers_, *doubts_);
      }
    }
    if (row_width_ > 0) {
      ++rows_;
      if (sample.lengths[0] != row_width_) row_width_ = 0;
    }
    if (weight_) sample.weight = weight_->read(record, numbers_, *doubts_);
    sample.labels.clear();
    for (const json_path& label : labels_) sample.labels.push_back(label_at(record, label));
    if (!id_) return;
    const std::optional<json_value> id = id_->find(record);
    if (!id && named_id_) id_->throw_missing(record, "id_field");
    if (std::string_view text; id && id->get(text) == simdjson::SUCCESS) {
      sample.id = text;
    } else {
      sample.id = id ? simdjson::minify(*id) : std::string{};
    }
  }

  /// Refuses what only the whole file shows to be open.
  void finish() const {
    if (row_width_ == 0 || rows_ < 2) return;
    throw_bad_input("every record is an array of ", row_width_, " values, which could be a row or a list of tokens; ",
                    "set `field` to a column's number, from 1, or to . for the array's length");
  }

 private:
  /// Token ids, with the keys of their mask and of their stored count, if any.
  struct token_fields {
    token_meter meter;
    std::string mask;
    std::optional<json_field> count;
  };

  static std::string label_at(json_value record, const json_path& path) {
    const std::optional<json_value> label = path.find(record);
    if (!label) path.throw_missing(record, "label_fields");
    if (std::string_view text; label->get(text) == simdjson::SUCCESS && !text.empty()) return std::string{text};
    if (label->is_int64() || label->is_uint64() || label->is_bool()) return simdjson::minify(*label);
    throw_bad_input(quote(path.text()), " is ", quote(simdjson::minify(*label)),
                    "; a label must be a whole number or some text");
  }

  static std::string format_of(json_value record, bool keyed_by_id) {
    const auto has = [record](std::string_view key) { return member_of(record, key).has_value(); };
    if (is_cut(record)) return "Lhotse cuts";
    if (has("sources") && has("sampling_rate")) return "Lhotse recordings";
    if (has("num_features") && has("storage_type")) return "Lhotse features";
    if (has("recording_id") && has("start") && has("duration")) return "Lhotse supervisions";
    if (has("audio_filepath")) return "NeMo manifest";
    if (keyed_by_id && has("input") && has("output")) return "ESPnet JSON";
    return keyed_by_id && record.is_object() ? "SpeechBrain JSON" : "";
  }

  void choose(std::string_view field, json_value first) { axes_.emplace_back(field, "field", first); }

  void choose_default(json_value record, std::vector<std::string_view> keys) {
    if (simdjson::dom::array row; record.get(row) == simdjson::SUCCESS) return choose_in_array(record, row);
    if (!record.is_object()) return choose(".", record);
    if (is_mixed_cut(record)) return choose("duration", record);
    const auto holds_several = [&](std::size_t key) {
      const std::optional<json_list> list = json_list::of(member_of(record, keys[key]));
      return list && list->size() > 1;
    };
    if (const std::size_t found = find_sample_length(keys, "key", holds_several); found != none) {
      return choose_key(record, keys, found);
    }
    if (constexpr std::string_view espnet = "input.0.shape.0"; json_path{espnet}.find(record))
      return choose(espnet, record);
    const auto holds_times = [&](std::size_t key) {
      return simdjson::minify(member_of(record, keys[key]).value_or(record)).find_first_of(".:") != none;
    };
    choose(span_name(keys, choose_span(keys, "key", holds_times)), record);
  }

  void choose_key(json_value record, const std::vector<std::string_view>& keys, std::size_t length) {
    std::size_t ids = find_token_ids(keys, length);
    if (ids != none && ids != length) {
      const double count = member_as<double>(record, keys[length]).value_or(0);
      if (count != std::floor(count) || !json_list::of(member_of(record, keys[ids]))) ids = none;
    }
    choose(keys[ids == none ? length : ids], record);
    if (ids == none) return;
    const std::size_t found = find_mask(keys);
    const std::string_view mask = found == none ? "attention_mask" : keys[found];
    tokens_ = token_fields{token_meter{keys[ids], mask, keys[length]}, std::string{mask}, std::nullopt};
    if (ids != length) tokens_->count.emplace(keys[length], "field", record);
  }

  /// An array is a list of tokens, or a table's row as pandas' "values" layout has it.
  void choose_in_array(json_value record, simdjson::dom::array row) {
    std::size_t texts = 0;
    std::vector<std::size_t> numeric;
    bool fraction = false;
    std::size_t column = 0;
    for (const json_value cell : row) {
      ++column;
      if (cell.is_string()) ++texts;
      if (cell.is_number()) numeric.push_back(column);
      fraction = fraction || cell.type() == simdjson::dom::element_type::DOUBLE;
    }
    if (numeric.size() == 1 && (texts > 0 || (fraction && column == 1))) {
      if (fraction) return choose(std::to_string(numeric[0]), record);
      throw_bad_input("only column ", numeric[0], " has a number, which could be a label; if it is the length, set ",
                      "`field` to ", numeric[0]);
    }
    if (column <= max_fields || (texts > 0 && !numeric.empty())) {
      throw_bad_input("this record is a", column <= max_fields ? " short" : "n", " array, which could be a row or a ",
                      "list of tokens; set `field` to a column's number, from 1, or to . for the array's length");
    }
    row_width_ = static_cast<double>(column);
    choose(".", record);
  }

  double token_length(json_value record, token_fields& tokens) {
    json_field& axis = axes_.front();
    const std::optional<json_list> ids = json_list::of(axis.path().find(record));
    if (!ids) return (tokens.count ? *tokens.count : axis).read(record, numbers_, *doubts_);
    const std::optional<json_value> stored =
        tokens.count ? member_of(record, tokens.count->path().text()) : std::nullopt;
    std::optional<double> count;
    if (double number = 0; stored && stored->get(number) == simdjson::SUCCESS) count = number;
    if (std::string_view text; stored && stored->get(text) == simdjson::SUCCESS) count = parse_decimal(text, '.');
    if (const auto list = json_list::of(stored); list && list->size() == 1) count = list->first_number();
    return tokens.meter.length(*ids, json_list::of(member_of(record, tokens.mask)), count, *doubts_);
  }

  number_reader numbers_;
  doubt_log* doubts_;
  std::vector<json_field> axes_;
  std::optional<token_fields> tokens_;
  std::optional<json_field> weight_;
  std::vector<json_path> labels_;
  std::optional<json_path> id_;
  bool named_id_;
  double row_width_ = 0;  ///< The size of the bare arrays, while they all have the same.
  std::size_t rows_ = 0;
  source_description description_;
};

}  // namespace snugbatch::io::detail
