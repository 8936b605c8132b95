#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <ranges>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include <snugbatch/core/range_v3.hpp>
#include <snugbatch/core/warning_handler.hpp>
#include <snugbatch/streams/stream_planner.hpp>
#include <snugbatch/streams/stream_step.hpp>

namespace snugbatch {
namespace detail {

class stream_origin final : public epoch_origin {
 public:
  explicit stream_origin(std::shared_ptr<const stream_planner> planner) noexcept
      : planner_{std::move(planner)}, epoch_{planner_->epoch()} {}

  [[nodiscard]] std::int64_t epoch() const noexcept override { return epoch_; }
  [[nodiscard]] checkpoint state(std::int64_t consumed) const override { return planner_->log().state(consumed); }

 private:
  std::shared_ptr<const stream_planner> planner_;
  std::int64_t epoch_;
};

/// One pass of a stream: holds the buffered samples and hands them out as its windows say.
template <class Sample>
class stream_pass {
 public:
  template <class... Start>
  stream_pass(warning_teller teller, const settings& config, const Start&... start)
      : planner_{plan_stream(config, start...)}, teller_{std::move(teller)} {}
  stream_pass(const stream_pass&) = delete;
  stream_pass(stream_pass&&) = delete;
  stream_pass& operator=(const stream_pass&) = delete;
  stream_pass& operator=(stream_pass&&) = delete;
  virtual ~stream_pass() = default;

  /// The step at hand, or null at the end. The source is read only when a step is asked for.
  [[nodiscard]] const stream_step<Sample>* current() {
    while (!current_ && (taken_ < window_.step_count || !planner_->finished())) {
      if (taken_ == window_.step_count) {
        open_window();
        continue;
      }
      const step planned = window_.steps[taken_++];
      std::vector<stream_batch<Sample>> batches;
      batches.reserve(planned.size());
      for (const batch& each : planned) batches.emplace_back(each, contents_of(each));
      current_.emplace(planned, std::move(batches));
      if (taken_ == window_.step_count && planner_->finished()) ended();
    }
    return current_ ? &*current_ : nullptr;
  }

  void advance() {
    static_cast<void>(current());
    current_.reset();
  }

  /// Reads up to a checkpoint's position, so that one that does not fit the source is refused at once.
  void catch_up() {
    if (planner_->finished()) ended();
    while (planner_->replaying()) open_window();
  }

  [[nodiscard]] const stream_planner& planner() const noexcept { return *planner_; }

  /// For a pass that only makes figures.
  [[nodiscard]] stream_planner& planner_to_measure() noexcept {
    measured_ = true;
    return *planner_;
  }

  [[nodiscard]] bool is_measured() const noexcept { return measured_; }
  [[nodiscard]] const window& current_window() const noexcept { return window_; }

 protected:
  using buffer_type = std::vector<std::optional<Sample>>;

  /// The samples that no step has taken, in their slots.
  [[nodiscard]] buffer_type take_rest() {
    if constexpr (std::copy_constructible<Sample>) {  // A filler may have come before the batch that it repeats.
      for (const auto& [sample, kept] : repeated_) buffer_[window_.slots[sample]].emplace(kept->samples.front());
    }
    for (const std::uint32_t slot : std::exchange(window_.released, {})) buffer_[slot].reset();
    return std::move(buffer_);
  }

 private:
  using contents = std::shared_ptr<batch_contents<Sample>>;

  /// Steps 1 and 2 of `stream_planner`.
  virtual void read(stream_planner& planner, buffer_type& buffer) = 0;

  /// The epoch has given its last step, or has none left.
  virtual void ended() = 0;

  void open_window() {
    for (const std::uint32_t slot : window_.released) buffer_[slot].reset();
    window_.released.clear();
    window_.step_count = taken_ = 0;
    repeated_.clear();
    read(*planner_, buffer_);
    window_ = planner_->next_window();
    set_origin(window_.steps, origin_);
    if (window_.step_count == 0 && planner_->finished()) ended();
    if (!measured_) teller_.tell(planner_->log().warnings());  // Figures hold their own.
  }

  [[nodiscard]] contents take(const batch& planned) {
    auto taken = std::make_shared<batch_contents<Sample>>();
    taken->samples.reserve(planned.size());
    taken->positions.reserve(planned.size());
    for (const std::uint32_t sample : planned) {
      taken->samples.push_back(std::move(buffer_[window_.slots[sample]].value()));
      taken->positions.push_back(window_.positions[sample]);
    }
    return taken;
  }

  [[nodiscard]] contents contents_of(const batch& planned) {
    const plan_data& data = data_of(planned);
    const index_span of_fillers = index_span{data.order}.last(static_cast<std::size_t>(data.counts.fillers));
    if (std::ranges::find(of_fillers, planned[0]) == of_fillers.end()) return take(planned);
    contents& repeated = repeated_[planned[0]];  // A filler repeats a batch of one sample.
    if (!repeated) repeated = take(planned);
    if constexpr (std::copy_constructible<Sample>) return std::make_shared<batch_contents<Sample>>(*repeated);
    return repeated;
  }

  std::shared_ptr<stream_planner> planner_;
  shared_origin origin_ = std::make_shared<const stream_origin>(planner_);
  warning_teller teller_;
  buffer_type buffer_;
  window window_;
  std::int64_t taken_ = 0;
  bool measured_ = false;
  std::map<std::uint32_t, contents> repeated_;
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

  /// Which epoch this is, counted from 0.
  [[nodiscard]] std::int64_t number() const noexcept { return pass_->planner().epoch(); }
  /// The number of ranks.
  [[nodiscard]] std::int64_t world_size() const noexcept { return pass_->planner().config().options.world_size; }
  /// The steps in one optimiser update.
  [[nodiscard]] std::int64_t accumulate() const noexcept { return pass_->planner().config().options.accumulate; }

  /// The position after `consumed` steps, counted from the start of the epoch, also after a resume. Give the steps
  /// really trained on, which may be up to 1,000 buffers behind the reader. An unfinished update does not count.
  [[nodiscard]] checkpoint state(std::int64_t consumed) const { return pass_->planner().log().state(consumed); }

  /// What the tail and oversize policies have done in the steps planned so far.
  [[nodiscard]] policy_counts counts() const { return pass_->planner().log().counts(); }
  /// What there is to tell of the steps planned so far, such as that the source is too well sorted for the buffer to
  /// mix.
  [[nodiscard]] std::vector<std::string> warnings() const { return pass_->planner().log().warnings(); }

  /// Whether `resume` found other settings than the checkpoint's.
  [[nodiscard]] bool replanned() const { return pass_->planner().log().replanned(); }

  friend detail::stream_pass<Sample>& pass_of(const stream_epoch& steps) noexcept { return *steps.pass_; }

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
