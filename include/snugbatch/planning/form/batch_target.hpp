#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <optional>
#include <unordered_map>
#include <utility>

#include <snugbatch/planning/form/batch_builder.hpp>
#include <snugbatch/planning/settings.hpp>

// The search for the number of steps, which all epochs share.
namespace snugbatch::detail {

/// `wanted` of `count` samples at random. For one seed, a longer choice starts with the shorter one.
[[nodiscard]] inline index_vector random_samples(std::size_t count, std::size_t wanted, std::uint64_t seed) {
  random_engine random{seed};
  std::unordered_map<std::uint32_t, std::uint32_t> moved;  // Fisher-Yates, on an array that is never written out.
  const auto at = [&](std::uint32_t position) { return moved.try_emplace(position, position).first->second; };
  index_vector picked(wanted);
  for (std::uint32_t i = 0; i < wanted; ++i) {
    const std::uint32_t other = i + random.below(count - i);
    picked[i] = at(other);
    moved[other] = at(i);
  }
  return picked;
}

[[nodiscard]] inline index_vector newest_samples(std::size_t count, std::size_t wanted) {
  index_vector picked(wanted);
  std::iota(picked.begin(), picked.end(), static_cast<std::uint32_t>(count - wanted));
  return picked;
}

/// How many batches every epoch has, and how many samples it leaves out. Where the number of batches is a matter of
/// chance, a few trials set the target. An epoch then draws until it is within it, and has the trials to fall back on;
/// so the number of steps is certain.
class batch_target {
 public:
  /// If `more_input_follows`, the newest samples wait for it, and only full updates are made.
  /// With a `unit`, the samples are only a part of the epoch, and come to a certain multiple of so many batches.
  batch_target(const batch_builder& builder, const settings& config, const length_table& table, std::uint64_t seed,
               bool more_input_follows, std::optional<std::int64_t> unit = std::nullopt)
      : builder_{&builder},
        table_{&table},
        config_{&config},
        count_{table.size()},
        seed_{seed},
        more_input_follows_{more_input_follows},
        is_part_{unit.has_value()},
        unit_{unit.value_or(config.batches_per_update())} {
    const std::int64_t update = unit_;
    const batch_count all = try_out(is_free() ? mix(mix(seed_, 0), 0) : trial_seed(0), 0);
    all_batches_ = all.batches;
    full_batches_ = all.batches - (all.last_is_full ? 0 : 1);
    const bool leaves_out = more_input_follows_ ? full_batches_ >= update : config.options.tail == tail_policy::drop;
    const bool by_chance = !is_free() && (varies() || (leaves_out && !more_input_follows_));
    // Nothing is known of how far the count strays under the caller's order.
    trials_ = by_chance && (all.batches < many_batches || can(config.kind, takes_order)) ? most_trials : 1;
    if (!leaves_out) {
      keep_all(all.batches);
      return;
    }
    leave_out_for(full_batches_ / update * update, all.batches);
    // Holding back an update's worth of samples spares the end of a stream its fillers.
    if (more_input_follows_ && std::cmp_less(left_out_, update * config.options.min_count) && target_ > update)
      leave_out_for(target_ - update, all.batches);
  }

  /// Spreads the samples over more batches, or leaves more of them out.
  void change_to(std::int64_t batches) {
    const bool may_take_back = batches > target_ && left_out_ > 0;
    if (batches < target_ || may_take_back) return leave_out_for(batches, std::max(all_batches_, batches));
    target_ = batches;
  }

  [[nodiscard]] static std::uint64_t trial_seed(std::uint64_t seed, std::uint64_t trial) noexcept {
    return mix(mix(seed, trial_salt), trial);
  }

  /// What is added to a count that is a matter of chance, in place of more trials.
  [[nodiscard]] static std::int64_t margin_for(std::int64_t batches) noexcept {
    if (batches < many_batches) return 0;
    return static_cast<std::int64_t>(std::sqrt(static_cast<double>(batches)) / margin_divisor);
  }

  [[nodiscard]] std::int64_t batches() const noexcept { return target_; }
  [[nodiscard]] std::size_t left_out() const noexcept { return left_out_; }

  /// What the samples come to, with none left out; less than an update if `drop` leaves nothing or a buffer is small.
  [[nodiscard]] std::int64_t full_batches() const noexcept { return full_batches_; }

  /// An epoch's batches: at most the target.
  [[nodiscard]] draft form(std::uint64_t epoch_seed) const {
    const std::int64_t most = is_free() ? static_cast<std::int64_t>(count_) : target_;
    for (std::uint64_t draw = 0; draw <= most_draws; ++draw) {
      const std::uint64_t seed = draw < most_draws ? mix(epoch_seed, draw) : trial_seed(epoch_seed % trials_);
      if (auto formed = builder_->form(form_seed(seed), samples_to_leave(left_out_, seed), most))
        return std::move(*formed);
    }
    if (can(config_->kind, takes_order)) {
      throw_invalid_argument("`order` or `cost` gave two results for the same arguments; they must keep no state");
    }
    throw_invalid_argument("`cost` gave two different answers for the same batch; it must depend on the shape alone");
  }

  /// How many batches that draft has to be split into.
  [[nodiscard]] std::int64_t batches_for(const draft& formed) const {
    return is_free() ? whole_updates(std::ssize(formed.batches)) : target_;
  }

 private:
  /// A draw is within the worst of three trials three times in four, so 24 nearly never all fail.
  static constexpr std::uint64_t most_trials = 3;
  static constexpr std::uint64_t most_draws = 24;
  /// From here on trials are slow, and the count strays by about its root over `margin_divisor`, which is added
  /// instead.
  static constexpr std::int64_t many_batches = 20'000;
  static constexpr double margin_divisor = 8;
  /// Leaving out a remainder can leave another; it then takes a few tries.
  static constexpr int remainder_tries = 32;
  /// To be rid of one, a stream tries this many more samples, while at most one batch in so many has to be split.
  static constexpr std::size_t most_held_back = 256;
  static constexpr std::int64_t short_one_in = 8;
  /// These keep the random numbers of different purposes apart.
  static constexpr std::uint64_t drop_salt = (1U << 20U) + 1;
  static constexpr std::uint64_t trial_salt = ~std::uint64_t{0};

  [[nodiscard]] const sampler_options& options() const noexcept { return config_->options; }
  [[nodiscard]] bool varies() const { return options().shuffle && builder_->varies(); }
  [[nodiscard]] bool is_free() const {
    return !is_part_ && can(config_->kind, free_steps) && options().tail != tail_policy::drop;
  }

  [[nodiscard]] std::int64_t whole_updates(std::int64_t batches) const noexcept {
    if (options().tail == tail_policy::uneven && !more_input_follows_) return batches;
    return divide_up(batches, unit_) * unit_;
  }

  [[nodiscard]] std::uint64_t trial_seed(std::uint64_t trial) const noexcept { return trial_seed(seed_, trial); }
  [[nodiscard]] std::uint64_t form_seed(std::uint64_t seed) const { return options().shuffle ? seed : trial_seed(0); }

  [[nodiscard]] index_vector samples_to_leave(std::size_t wanted, std::uint64_t seed) const {
    return more_input_follows_ ? newest_samples(count_, wanted) : random_samples(count_, wanted, mix(seed, drop_salt));
  }

  [[nodiscard]] batch_count try_out(std::uint64_t seed, std::size_t left_out) const {
    return builder_->count(form_seed(seed), samples_to_leave(left_out, seed));
  }

  void keep_all(std::int64_t first_trial) {
    std::int64_t batches = first_trial;
    for (std::uint64_t trial = 1; trial < trials_; ++trial) {
      batches = std::max(batches, try_out(trial_seed(trial), 0).batches);
    }
    if (first_trial >= many_batches && varies() && !is_free()) batches += margin_for(batches);
    if (config_->has_unequal_ranks()) {  // Its steps are whole, also where a rank can hold none of their samples.
      target_ = divide_up(batches, unit_) * unit_;
      return;
    }
    target_ = whole_updates(std::min(batches, static_cast<std::int64_t>(count_)));
  }

  /// Finds how few samples must be left out for the rest to fit in `target` batches.
  void leave_out_for(std::int64_t target, std::int64_t batches) {
    target_ = target;
    left_out_ = count_;
    if (target == 0) return;
    const auto enough = [&](std::uint64_t trial, std::size_t left_out) {
      return try_out(trial_seed(trial), left_out).batches <= target;
    };
    std::size_t low = 0;
    std::size_t high = count_ / static_cast<std::size_t>(batches) * static_cast<std::size_t>(batches - target);
    while (!enough(0, high)) low = std::exchange(high, std::min(count_, 2 * high + 1));
    left_out_ = bisect(low, high, [&](std::size_t left_out) { return enough(0, left_out); });

    const std::int64_t multiple = options().size_multiple;
    const bool in_multiples = config_->rules().chases_remainder || multiple_always_fits();
    if (multiple > 1 && in_multiples) leave_out_remainder();
    if (multiple > 1 && !in_multiples && more_input_follows_) hold_back_remainder();
    auto stride = static_cast<std::size_t>(in_multiples ? multiple : 1);
    for (std::uint64_t trial = trials_ == 1 && multiple == 1 ? 1 : 0; trial < trials_;) {
      if (enough(trial++, left_out_)) continue;
      left_out_ = std::min(count_, left_out_ + std::exchange(stride, 2 * stride));
      trial = 0;
    }
    if (left_out_ == count_) target_ = 0;
  }

  /// Only then does leaving out the last batch's remainder leave none.
  [[nodiscard]] bool multiple_always_fits() const {
    return config_->limits->fits(options().size_multiple, table_->longest());
  }

  [[nodiscard]] std::size_t remainder_of(const batch_count& formed) const noexcept {
    return formed.last_is_full ? 0 : static_cast<std::size_t>(formed.last_size % options().size_multiple);
  }

  void leave_out_remainder() {
    for (int tries = 0; tries < remainder_tries; ++tries) {
      const std::size_t remainder = remainder_of(try_out(trial_seed(0), left_out_));
      if (remainder == 0) return;
      left_out_ += remainder;
    }
  }

  /// Where some batches are smaller than the multiple, the remainder jumps about as samples are left out. A stream
  /// loses nothing by letting a few more wait, as long as the rest still fill the target.
  void hold_back_remainder() {
    for (std::size_t left_out = left_out_; left_out < std::min(count_, left_out_ + most_held_back); ++left_out) {
      const batch_count formed = try_out(trial_seed(0), left_out);
      const bool fills =
          std::cmp_greater_equal(count_ - left_out, target_) && formed.batches >= target_ - target_ / short_one_in - 1;
      if (!fills) return;
      if (formed.batches <= target_ && remainder_of(formed) == 0) {
        left_out_ = left_out;
        return;
      }
    }
  }

  const batch_builder* builder_;
  const length_table* table_;
  const settings* config_;
  std::size_t count_;
  std::uint64_t seed_;
  bool more_input_follows_;
  bool is_part_;
  std::int64_t unit_;
  std::int64_t all_batches_ = 0;
  std::uint64_t trials_ = 1;
  std::int64_t full_batches_ = 0;
  std::int64_t target_ = 0;
  std::size_t left_out_ = 0;
};

}  // namespace snugbatch::detail
