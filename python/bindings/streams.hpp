#pragma once

#include <nanobind/nanobind.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <snugbatch/analysis/figures.hpp>
#include <snugbatch/streams/stream_planner.hpp>

#include "conversions.hpp"
#include "gil.hpp"
#include "interruptible.hpp"
#include "settings.hpp"

namespace snugbatch::python {

/// Measures a stream's samples with the caller's functions.
class sample_ruler {
 public:
  /// The functions of a sample may be None. `as_numbers(value, name)` is the slow path, which explains what it refuses.
  sample_ruler(nanobind::object length, nanobind::object weight, nanobind::object label, nanobind::object as_numbers)
      : length_{std::move(length)},
        weight_{std::move(weight)},
        label_{std::move(label)},
        as_numbers_{std::move(as_numbers)} {}

  [[nodiscard]] sample_lengths operator()(const nanobind::object& sample) const {
    sample_lengths lengths = read(length_.is_none() ? sample : call(length_, sample), "length");
    if (!label_.is_none()) lengths = lengths.in_partition(nanobind::cast<std::string>(call(label_, sample)));
    return weight_.is_none() ? lengths : lengths.with_weight(read(call(weight_, sample), "weights")[0]);
  }

 private:
  [[nodiscard]] static std::optional<sample_lengths> plain_tuple(const nanobind::object& value) {
    if (!PyTuple_CheckExact(value.ptr())) return std::nullopt;
    std::array<double, max_axes> numbers{};
    std::size_t axes = 0;
    for (const nanobind::handle each : nanobind::borrow<nanobind::tuple>(value)) {
      const std::optional<double> number = plain_number(each);
      if (!number || axes == numbers.size()) return std::nullopt;
      numbers.at(axes++) = *number;
    }
    return axes > 0 ? std::optional{sample_lengths{std::span<const double>{numbers}.first(axes)}} : std::nullopt;
  }

  [[nodiscard]] sample_lengths read(const nanobind::object& value, const char* name) const {
    if (const std::optional<double> number = plain_number(value)) return *number;
    if (const std::optional<sample_lengths> several = plain_tuple(value); several && std::string_view{name} == "length")
      return *several;
    const auto numbers = nanobind::cast<std::vector<double>>(call(as_numbers_, value, nanobind::str{name}));
    return sample_lengths{std::span<const double>{numbers}};
  }

  nanobind::object length_;
  nanobind::object weight_;
  nanobind::object label_;  ///< It gives a string.
  nanobind::object as_numbers_;
};

/// The next item, or a null object at the end. An iterator written in C would never notice Ctrl-C by itself.
[[nodiscard]] inline nanobind::object next_of(const nanobind::iterator& samples) {
  if (PyErr_CheckSignals() != 0) throw nanobind::python_error{};
  nanobind::object sample = nanobind::steal(surviving_shutdown([&] { return PyIter_Next(samples.ptr()); }));
  if (!sample.is_valid() && PyErr_Occurred() != nullptr) throw nanobind::python_error{};
  return sample;
}

/// What `State` in _resumable.py is made from: the text, the epoch, the step, and the round if it is a stream's.
[[nodiscard]] inline nanobind::tuple state_fields(const checkpoint& state, const std::string& text) {
  const auto& mark = position_of(state).window;
  const nanobind::object round =
      mark ? nanobind::object{nanobind::make_tuple(mark->first_step, mark->end)} : nanobind::none();
  return nanobind::make_tuple(text, state.epoch(), state.step(), round);
}

/// A stream's batch without its samples, which stay in a Python list.
struct streamed_batch {
  batch planned;
  std::vector<std::int64_t> indices;
  checkpoint state;
};

/// One pass of a stream. _stream_pass.py drives it, as `stream_planner` describes.
class stream_windows {
 public:
  stream_windows(const sampler_settings& settings, std::int64_t epoch, std::vector<padded_shape> shapes)
      : planner{detail::plan_stream(checked(settings), epoch, std::move(shapes))} {}
  stream_windows(const sampler_settings& settings, const checkpoint& state)
      : planner{detail::plan_stream(checked(settings), state, detail::limit_set_of(settings.earlier_limits).terms())} {}

  /// Empties the slots of `buffer` that the last window used, tops it up from `samples`, and plans the next.
  void advance(const nanobind::iterator& samples, const sample_ruler& ruler, nanobind::list& buffer) {
    for (const std::uint32_t slot : std::exchange(window.released, {})) buffer[slot] = nanobind::none();
    window.step_count = 0;
    while (planner->wants_more()) {
      const nanobind::object sample = next_of(samples);
      if (!sample.is_valid()) break;
      const std::uint32_t slot = planner->push(ruler(sample));
      if (slot == buffer.size()) {
        buffer.append(sample);
      } else if (slot != detail::no_slot) {
        buffer[slot] = sample;
      }
    }
    window = run_without_gil([&] { return planner->next_window(); });
  }

  /// Goes on from a pass that has finished an earlier epoch, with its `buffer` and `samples`, if it has left any.
  [[nodiscard]] bool take_over(const stream_windows& earlier) {
    const std::shared_ptr<detail::stream_remains> remains = earlier.planner->remains();
    if (!remains || !planner->is_behind()) return false;
    planner->take_over(std::move(*remains));
    window.released = earlier.window.released;
    return true;
  }

  [[nodiscard]] step step_numbered(std::int64_t number) const {
    return window.steps[number - window.steps.first_step()];
  }

  [[nodiscard]] streamed_batch batch_at(std::int64_t number, std::int64_t rank, std::int64_t steps_done) const {
    streamed_batch streamed{step_numbered(number)[rank], {}, planner->log().state(steps_done)};
    streamed.indices.reserve(streamed.planned.size());
    for (const std::uint32_t sample : streamed.planned) streamed.indices.push_back(window.positions[sample]);
    return streamed;
  }

  [[nodiscard]] nanobind::list samples_of(const streamed_batch& streamed, const nanobind::list& buffer) const {
    nanobind::list samples;
    for (const std::uint32_t sample : streamed.planned) samples.append(buffer[window.slots[sample]]);
    return samples;
  }

  /// Lets go of a step's samples at once, since freeing a whole window's would be a stall of its own.
  void release(std::int64_t number, nanobind::list& buffer) const {
    if (window.steps.counts().fillers > 0) return;  // A filler may repeat another step's sample.
    for (const batch& each : step_numbered(number)) {
      for (const std::uint32_t sample : each) buffer[window.slots[sample]] = nanobind::none();
    }
  }

  std::unique_ptr<detail::stream_planner> planner;
  detail::window window;

 private:
  [[nodiscard]] static detail::settings checked(const sampler_settings& settings) {
    return detail::stream_settings(detail::limit_set_of(settings.limits), settings.options);
  }
};

/// The lengths of a Python iterable as an input range, for use while the GIL is released.
class measured_source {
 public:
  class iterator {
   public:
    using value_type = sample_lengths;
    using difference_type = std::ptrdiff_t;

    explicit iterator(measured_source* source) noexcept : source_{source} {}
    const sample_lengths& operator*() const noexcept { return source_->chunk_[source_->at_]; }
    iterator& operator++() {
      if (++source_->at_ == source_->chunk_.size()) source_->refill();
      return *this;
    }
    void operator++(int) { ++*this; }
    bool operator==(std::default_sentinel_t /*end*/) const noexcept { return source_->chunk_.empty(); }

   private:
    measured_source* source_;
  };

  /// `open(pass)` returns a fresh iterator over the samples.
  measured_source(nanobind::callable open, sample_ruler ruler) : open_{std::move(open)}, ruler_{std::move(ruler)} {}

  /// Measuring never resumes, so this only tells the sampler that a shard can start again.
  void seek(std::int64_t /*start*/) const noexcept {}

  void set_epoch(std::int64_t pass) noexcept { pass_ = pass; }

  [[nodiscard]] iterator begin() {
    const gil_held held;
    samples_ = nanobind::iter(call(open_, pass_ ? nanobind::object{nanobind::int_{*pass_}} : nanobind::none()));
    refill();
    return iterator{this};
  }
  [[nodiscard]] static std::default_sentinel_t end() noexcept { return {}; }

 private:
  void refill() {
    const gil_held held;
    chunk_.clear();
    at_ = 0;
    while (chunk_.size() < 1024) {
      const nanobind::object sample = next_of(samples_);
      if (!sample.is_valid()) return;
      chunk_.push_back(ruler_(sample));
    }
  }

  nanobind::callable open_;
  sample_ruler ruler_;
  std::optional<std::int64_t> pass_;
  nanobind::iterator samples_;
  std::vector<sample_lengths> chunk_;
  std::size_t at_ = 0;
};

}  // namespace snugbatch::python
