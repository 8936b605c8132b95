#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <ranges>
#include <type_traits>
#include <utility>

#include <snugbatch/checkpoint/checkpoint.hpp>
#include <snugbatch/core/range_v3.hpp>

namespace snugbatch::detail {

/// An element of `epochs()`: a step with all its usual members, which also knows its epoch.
template <class Epoch>
class run_step : public std::ranges::range_value_t<Epoch> {
  using base = std::ranges::range_value_t<Epoch>;

 public:
  run_step() = default;
  /// For the library's own use.
  run_step(base batches, Epoch source) noexcept : base{std::move(batches)}, epoch_{std::move(source)} {}

  /// The epoch that the step is in. It has the epoch's `number()`, and the `warnings()` of a resume.
  [[nodiscard]] Epoch epoch() const { return epoch_; }

  /// The position once this step has been trained on. Inside an update, it is that update's start.
  [[nodiscard]] checkpoint state() const { return epoch_.state(this->number() + 1); }

 private:
  Epoch epoch_;
};

/// What `epochs()` returns: the steps of several epochs in turn. Each `begin()` starts afresh, and plans an epoch only
/// when it is reached.
template <class Sampler>
class run_view : public ranges::view_facade<run_view<Sampler>, ranges::unknown> {
  using epoch_type = decltype(std::declval<const Sampler&>().epoch(0));

 public:
  /// For the library's own use.
  using resumer = std::function<epoch_type(const Sampler&, const checkpoint&)>;

  run_view() = default;
  /// For the library's own use.
  run_view(const Sampler& planned, std::int64_t count, std::optional<checkpoint> from, resumer resume = {})
      : run_{std::make_shared<const run>(run{planned, count, std::move(from), std::move(resume)})} {
    if (count < 0) throw_invalid_argument("the number of `epochs` must be at least 0, got ", count);
    if (run_->from && run_->from->epoch() >= count) {
      throw_invalid_argument("the checkpoint is in epoch ", run_->from->epoch(), ", counted from 0, but the run has ",
                             count, " `epochs`; count them from the start of the run, not from the checkpoint");
    }
  }

  /// The number of ranks.
  [[nodiscard]] std::int64_t world_size() const noexcept { return run_->planned.options().world_size; }
  /// The sampler's option `accumulate`.
  [[nodiscard]] std::int64_t accumulate() const noexcept { return run_->planned.options().accumulate; }

 private:
  friend ranges::range_access;

  struct run {
    Sampler planned;
    std::int64_t count = 0;
    std::optional<checkpoint> from;
    resumer resume;

    [[nodiscard]] epoch_type rest_after(const checkpoint& state) const {
      return resume ? resume(planned, state) : planned.resume(state);
    }
  };

  class walk {
   public:
    explicit walk(std::shared_ptr<const run> source)
        : run_{std::move(source)}, next_{run_->from ? run_->from->epoch() : 0} {}

    /// Moves on to an epoch that has a step left, if there is one.
    [[nodiscard]] bool has_step() {
      while (!at_ || *at_ == epoch_.end()) {
        if (next_ == run_->count) return false;
        epoch_ = !at_ && run_->from ? run_->rest_after(*run_->from) : next_epoch();
        at_ = epoch_.begin();
        ++next_;
      }
      return true;
    }

    [[nodiscard]] run_step<epoch_type> current() {
      return has_step() ? run_step<epoch_type>{**at_, epoch_} : run_step<epoch_type>{};
    }

    void advance() {
      if (has_step()) ++*at_;
    }

   private:
    [[nodiscard]] epoch_type next_epoch() const {
      if constexpr (requires { run_->planned.after(epoch_); }) {
        if (at_) return run_->planned.after(epoch_).epoch(next_);
      }
      return run_->planned.epoch(next_);
    }

    std::shared_ptr<const run> run_;
    std::int64_t next_;
    epoch_type epoch_;
    std::optional<std::ranges::iterator_t<epoch_type>> at_;
  };

  struct cursor {
    using single_pass = std::true_type;
    std::shared_ptr<walk> shared;

    [[nodiscard]] run_step<epoch_type> read() const { return shared->current(); }
    [[nodiscard]] bool equal(ranges::default_sentinel_t /*end*/) const { return !shared || !shared->has_step(); }
    void next() { shared->advance(); }
  };

  [[nodiscard]] cursor begin_cursor() const { return {run_ ? std::make_shared<walk>(run_) : nullptr}; }

  std::shared_ptr<const run> run_;
};

}  // namespace snugbatch::detail

template <class Sampler>
inline constexpr bool std::ranges::enable_view<snugbatch::detail::run_view<Sampler>> = true;
template <class Epoch>
inline constexpr bool std::ranges::enable_view<snugbatch::detail::run_step<Epoch>> =
    std::ranges::view<std::ranges::range_value_t<Epoch>>;
