#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <ranges>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include <snugbatch/core/range_v3.hpp>
#include <snugbatch/streams/stream_step.hpp>
#include <snugbatch/streams/window_planner.hpp>

namespace snugbatch {
namespace detail {

/// One pass of a stream: holds the buffered samples and hands them out as its windows say.
template <class Sample>
class stream_pass {
 public:
  template <class... Start>
  explicit stream_pass(const settings& chosen, const Start&... start) : planner_{chosen, start...} {}
  stream_pass(const stream_pass&) = delete;
  stream_pass(stream_pass&&) = delete;
  stream_pass& operator=(const stream_pass&) = delete;
  stream_pass& operator=(stream_pass&&) = delete;
  virtual ~stream_pass() = default;

  /// The step at hand, or null at the end. The source is read only when a step is asked for.
  [[nodiscard]] const stream_step<Sample>* current() {
    while (!current_ && (taken_ < window_.step_count || !planner_.finished())) {
      if (taken_ == window_.step_count) {
        open_window();
        continue;
      }
      const step planned = window_.steps[taken_++];
      std::vector<stream_batch<Sample>> batches;
      batches.reserve(planned.size());
      for (const batch& each : planned) batches.emplace_back(each, contents_of(each));
      current_.emplace(planned, std::move(batches));
    }
    return current_ ? &*current_ : nullptr;
  }

  void advance() {
    static_cast<void>(current());
    current_.reset();
  }

  /// Reads up to a checkpoint's position, so that one that does not fit the source is refused at once.
  void catch_up() {
    if (planner_.replaying()) open_window();
  }

  [[nodiscard]] const window_planner& planner() const noexcept { return planner_; }
  [[nodiscard]] const window& current_window() const noexcept { return window_; }

 private:
  using contents = std::shared_ptr<batch_contents<Sample>>;

  /// Steps 1 and 2 of `window_planner`.
  virtual void read(window_planner& planner, std::vector<Sample>& buffer) = 0;

  void open_window() {
    if (!window_.positions.empty()) {
      std::vector<Sample> kept;
      kept.reserve(buffer_.size());
      for (const std::uint32_t sample : window_.kept) kept.push_back(std::move(buffer_[sample]));
      buffer_ = std::move(kept);
    }
    window_ = {};
    taken_ = 0;
    repeated_.reset();
    read(planner_, buffer_);
    window_ = planner_.next_window();
  }

  [[nodiscard]] contents take(const batch& planned) {
    auto taken = std::make_shared<batch_contents<Sample>>();
    taken->samples.reserve(planned.size());
    taken->positions.reserve(planned.size());
    for (const std::uint32_t sample : planned) {
      taken->samples.push_back(std::move(buffer_[sample]));
      taken->positions.push_back(window_.positions[sample]);
    }
    return taken;
  }

  [[nodiscard]] contents contents_of(const batch& planned) {
    const plan_data& data = data_of(planned);
    if (data.counts.fillers == 0 || planned[0] != data.order.back()) return take(planned);
    if (!repeated_) repeated_ = take(planned);  // All fillers of a plan repeat this one sample.
    if constexpr (std::copy_constructible<Sample>) return std::make_shared<batch_contents<Sample>>(*repeated_);
    return repeated_;
  }

  window_planner planner_;
  std::vector<Sample> buffer_;
  window window_;
  std::int64_t taken_ = 0;
  contents repeated_;
  std::optional<stream_step<Sample>> current_;
};

}  // namespace detail

/// One epoch of a stream: a single-pass view of its steps. Copies share the position. An error from the source reaches
/// whoever iterates, and `state` still works afterwards.
template <class Sample>
class stream_epoch : public ranges::view_facade<stream_epoch<Sample>, ranges::unknown> {
 public:
  stream_epoch() = default;
  explicit stream_epoch(std::shared_ptr<detail::stream_pass<Sample>> pass) noexcept : pass_{std::move(pass)} {}

  [[nodiscard]] std::int64_t number() const noexcept { return pass_->planner().epoch(); }
  [[nodiscard]] std::int64_t world_size() const noexcept { return pass_->planner().chosen().options.world_size; }
  [[nodiscard]] std::int64_t accumulate() const noexcept { return pass_->planner().chosen().options.accumulate; }

  /// The position after `consumed` steps, counted from the start of the epoch, also after a resume. Give the steps
  /// really trained on, which may be up to 1,000 windows behind the reader. An unfinished update does not count.
  [[nodiscard]] checkpoint state(std::int64_t consumed) const { return pass_->planner().log().state(consumed); }

  /// These cover the windows planned so far.
  [[nodiscard]] policy_counts counts() const { return pass_->planner().log().counts(); }
  [[nodiscard]] std::vector<std::string> warnings() const { return pass_->planner().log().warnings(); }

  /// Whether `resume` found other settings than the checkpoint's.
  [[nodiscard]] bool replanned() const { return pass_->planner().log().replanned(); }

  friend const detail::stream_pass<Sample>& pass_of(const stream_epoch& steps) noexcept { return *steps.pass_; }

 private:
  friend ranges::range_access;

  struct cursor {
    using single_pass = std::true_type;
    std::shared_ptr<detail::stream_pass<Sample>> pass;

    [[nodiscard]] stream_step<Sample> read() const { return *pass->current(); }
    [[nodiscard]] bool equal(ranges::default_sentinel_t /*end*/) const { return !pass || pass->current() == nullptr; }
    void next() { pass->advance(); }
  };

  [[nodiscard]] cursor begin_cursor() const noexcept { return {pass_}; }

  std::shared_ptr<detail::stream_pass<Sample>> pass_;
};

}  // namespace snugbatch

template <class Sample>
inline constexpr bool std::ranges::enable_view<snugbatch::stream_epoch<Sample>> = true;
