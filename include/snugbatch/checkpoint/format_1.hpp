#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

#include <snugbatch/checkpoint/position.hpp>
#include <snugbatch/checkpoint/stored_options.hpp>
#include <snugbatch/core/parse.hpp>

// Reads format 1: 64-bit words in hexadecimal, joined by dots. The order of the fields below IS the format, and so are
// the numbers of the enumerators that it stores.
namespace snugbatch::detail {

class format_1_reader {
 public:
  [[nodiscard]] static position read(std::string_view words) {
    format_1_reader reader{words};
    position saved;
    reader(saved.epoch, saved.step, saved.streams, saved.samples, saved.axes, saved.fingerprint, saved.records,
           saved.window);
    if (saved.window) reader(saved.shapes);
    if (!reader.unread_.empty()) throw_altered();
    return saved;
  }

 private:
  explicit format_1_reader(std::string_view words) : unread_{words} {}

  template <class... Fields>
  void operator()(Fields&... fields) {
    (take(fields), ...);
  }

  void take(std::uint64_t& word) {
    const std::string_view digits = unread_.substr(0, unread_.find('.'));
    parse_value(digits, word, 16);
    unread_.remove_prefix(std::min(unread_.size(), digits.size() + 1));
  }

  [[nodiscard]] std::uint64_t next_word() {
    std::uint64_t word = 0;
    take(word);
    return word;
  }

  template <class Number>
    requires std::integral<Number> || std::is_enum_v<Number>
  void take(Number& value) {
    const std::uint64_t word = next_word();
    if (word >> (std::is_enum_v<Number> ? 3U : 63U) != 0) throw_altered();
    value = static_cast<Number>(word);
  }

  void take(double& value) { value = from_bits(next_word()); }

  template <class Value>
  void take(std::optional<Value>& value) {
    if (next_word() != 0) take(value.emplace(Value{}));
  }

  template <class Value>
  void take(std::vector<Value>& values) {
    const std::uint64_t count = next_word();
    if (count > unread_.size()) throw_altered();
    values.resize(count);
    for (Value& value : values) take(value);
  }

  void take(bucket_policy& policy) {
    edge_rule rule{};
    std::vector<double> values;
    (*this)(rule, values);
    if (rule > edge_rule::edges) throw_altered();
    policy = bucket_policy{rule, values};
  }

  void take(padded_shape& shape) {
    std::vector<double> lengths;
    (*this)(shape.size, lengths);
    shape.lengths = sample_lengths{std::span<const double>{lengths}};
  }

  void take(saved_term& term) {
    (*this)(term.kind, term.budget, term.options.quadratic, term.options.overhead, term.options.axis, term.fingerprint);
    if (term.kind > term_kind::time) throw_altered();
  }

  void take(record& taken) {
    sampler_options& options = taken.settings.options;
    for_each_stored_option([&](const char* /*name*/, auto field, const auto& usual) { options.*field = usual; });
    (*this)(taken.steps, taken.settings.kind, taken.settings.terms, options.world_size, options.seed, options.shuffle,
            options.buckets, options.max_repeat, options.oversize, options.tail, options.accumulate,
            options.size_multiple, options.length_multiple, options.max_shapes, options.worst_first, options.sharded);
    if (options.oversize > oversize_policy::alone || options.tail > tail_policy::uneven) throw_altered();
    options.planner = 1;
  }

  void take(window_mark& mark) {
    policy_counts& counts = mark.counts_before;
    (*this)(mark.start, mark.end, mark.source_ended, mark.starts_job, mark.fingerprint_at_start, mark.first_step,
            counts.fillers, counts.skipped, counts.dropped, counts.alone, mark.seen);
  }

  std::string_view unread_;
};

}  // namespace snugbatch::detail
