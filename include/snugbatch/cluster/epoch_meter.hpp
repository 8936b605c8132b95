#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include <snugbatch/cluster/epoch.hpp>
#include <snugbatch/cluster/replica_timer.hpp>
#include <snugbatch/constraints/limit_set.hpp>
#include <snugbatch/core/large_arrays.hpp>
#include <snugbatch/core/plan.hpp>

namespace snugbatch::cluster::detail {

/// Over all axes together. Where there is no length at all, any scale gives the same times.
[[nodiscard]] inline double mean_length(const length_table& lengths) noexcept {
  const double mean = ratio(snugbatch::detail::sum_of_axes(lengths.total()), static_cast<double>(lengths.size()));
  return mean > 0 ? std::clamp(mean, smallest_quantity, largest_quantity) : 1.0;
}

struct batch_loads {
  batch_load real;
  batch_load computed;
};

/// As `load_of` for a batch's `shape()` and `pad_shape()`, in one pass over its lengths.
[[nodiscard]] inline batch_loads loads_at(const snugbatch::detail::plan_data& data,
                                          snugbatch::detail::index_span members, const length_scale& scale) noexcept {
  const length_table& table = *data.lengths;
  sample_lengths box = table.longest();
  double total = 0;
  double squares = 0;
  for (int axis = 0; axis < table.axes(); ++axis) {
    double longest = 0;
    for (const std::uint32_t sample : members) {
      const double length = table.length(sample, axis);
      longest = std::max(longest, length);
      total += length;
      squares += length * length;
    }
    box[axis] = longest;
  }
  const batch_load real = scaled_load(total, squares, scale);
  if (data.packed) return {real, real};
  return {real, scaled_load(data.padded(std::ssize(members), box), scale)};
}

/// Collects each replica's batches, and adds up the time of each update.
class epoch_meter {
 public:
  epoch_meter(const configuration& config, const epoch_options& options, double sample_length)
      : placed_{lay_out_runnable(config)},
        replicas_{static_cast<std::size_t>(placed_.replicas)},
        scale_{sample_length, options.quadratic_share},
        accumulate_{options.accumulate},
        timer_{config, placed_, options.schedule, options.slowdowns},
        has_slowdowns_{!options.slowdowns.empty()},
        pipeline_{config.strategy == strategy_kind::pipeline},
        overlap_{config.overlap && !pipeline_},
        sample_ms_{sample_ms(config.model)},
        profiled_{static_cast<double>(config.model.profiled_samples)} {
    validate(scale_);
    if (accumulate_) check_count("", "`accumulate`", *accumulate_);
  }

  void begin_step(std::int64_t world_size) {
    if (world_size != placed_.replicas) {
      throw_invalid_argument("the batches were planned for ", world_size, " ranks, but this configuration has ",
                             placed_.replicas, " replicas; plan with `world_size` ", placed_.replicas);
    }
    if (pending_.size() < closed_ + replicas_) pending_.resize(closed_ + replicas_);
  }

  void add(std::size_t rank, const snugbatch::detail::plan_data& data, snugbatch::detail::index_span members,
           bool filler) {
    if (!data.rank_speed.empty() && !has_slowdowns_) {
      throw_invalid_argument(
          "the batches were planned with `rank_speed`, but this cluster's GPUs are alike; give its `slowdowns`, or "
          "plan without");
    }
    auto [real, computed] = loads_at(data, members, scale_);
    if (const double fixed = fixed_samples(*data.limits); fixed > 0) {
      // The profiled time holds the fixed part once, so a batch of the profiled size keeps its time.
      for (batch_load* load : {&real, &computed}) load->work = (load->work + fixed) * profiled_ / (profiled_ + fixed);
    }
    replica_update& update = pending_[closed_ + rank];
    update.batches.push_back(computed);
    update.work += computed.work;
    if (filler) return;
    update.real_work += std::min(real.work, computed.work);
    result_.samples += std::ssize(members);
  }

  void end_step(bool ends_update) {
    ++open_steps_;
    if (accumulate_ ? open_steps_ == *accumulate_ : ends_update) close_update();
    if (closed_ >= lanes::count) settle();
  }

  [[nodiscard]] epoch_prediction finish() {
    if (open_steps_ > 0) close_update();
    settle();
    constexpr double hour_ms = 3'600'000;
    const auto mean_hours = [&](double ms) { return ms / static_cast<double>(replicas_) / hour_ms; };
    result_.gpus_used = placed_.gpus_used();
    result_.replicas = placed_.replicas;
    result_.sample_length = scale_.sample_length;
    result_.hours = epoch_ms_ / hour_ms;
    result_.real_hours = mean_hours(real_ms_);
    result_.padding_hours = mean_hours(padding_ms_);
    result_.waiting_hours = mean_hours(waiting_ms_);
    result_.communication_hours = mean_hours(communication_ms_);
    result_.bubble_hours = mean_hours(bubble_ms_);
    result_.speedup = ratio(sample_ms_ * work_, epoch_ms_);
    result_.efficiency = result_.speedup / static_cast<double>(placed_.gpus);
    check_no_overflow(epoch_ms_ * static_cast<double>(replicas_) + real_ms_ + result_.speedup);
    return std::move(result_);
  }

 private:
  /// The fixed part of the plan's time model, in profiled samples.
  [[nodiscard]] double fixed_samples(const snugbatch::detail::limit_set& limits) const {
    if (!limits.fixed_time()) return 0;
    const auto& rows = limits.timers().front().options;
    return *limits.fixed_time() / snugbatch::detail::effective_length(rows, scale_.sample_length);
  }

  void close_update() {
    if (result_.updates++ == 0) result_.first_update = pending_.front().batches;
    for (std::size_t replica = 0; replica < replicas_; ++replica) pending_[closed_++].replica = replica;
    open_steps_ = 0;
  }

  /// Updates wait until there are enough replicas among them to be timed side by side.
  void settle() {
    const std::span<replica_update> closed{pending_.data(), std::exchange(closed_, 0)};
    timer_.time(closed);
    for (std::size_t first = 0; first < closed.size(); first += replicas_) add_update(closed.subspan(first, replicas_));
  }

  void add_update(std::span<replica_update> replicas) {
    ring_clock ring;
    for (const replica_update& update : replicas) ring.add_rank(update.finish_ms, update.window_ms);
    const double step_ms = ring.step_ms(placed_.allreduce, overlap_);
    epoch_ms_ += step_ms;
    for (replica_update& update : replicas) {
      work_ += update.work;
      real_ms_ += update.rate_ms * update.real_work;
      padding_ms_ += update.rate_ms * (update.work - update.real_work);
      waiting_ms_ += ring.last_finish_ms() - update.finish_ms;
      communication_ms_ += step_ms - ring.last_finish_ms() + update.transfers_ms;
      if (pipeline_) bubble_ms_ += std::max(0.0, update.finish_ms - update.transfers_ms - update.rate_ms * update.work);
      update.batches.clear();
      update.work = update.real_work = 0;
    }
  }

  layout placed_;
  std::size_t replicas_;
  length_scale scale_;
  std::optional<std::int64_t> accumulate_;
  replica_timer timer_;
  bool has_slowdowns_;
  bool pipeline_;
  bool overlap_;
  double sample_ms_;
  double profiled_;

  std::vector<replica_update> pending_;  // Update by update; those from `closed_` on are still being filled.
  std::size_t closed_ = 0;
  std::int64_t open_steps_ = 0;

  epoch_prediction result_;
  double epoch_ms_ = 0;
  double work_ = 0;
  // Summed over replicas.
  double real_ms_ = 0;
  double padding_ms_ = 0;
  double waiting_ms_ = 0;
  double communication_ms_ = 0;
  double bubble_ms_ = 0;
};

}  // namespace snugbatch::cluster::detail
