#pragma once

// How long each replica takes over its batches of one update.

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstring>
#include <span>
#include <utility>
#include <vector>

#include <snugbatch/cluster/batch_load.hpp>
#include <snugbatch/cluster/schedule.hpp>

namespace snugbatch::cluster::detail {

struct replica_update {
  std::size_t replica = 0;
  std::vector<batch_load> batches;
  double work = 0;
  double real_work = 0;

  // Set by `replica_timer`.
  double finish_ms = 0;
  double window_ms = 0;     ///< The last backward pass.
  double transfers_ms = 0;  ///< What free transfers would save.
  double rate_ms = 0;       ///< How long one sample's work keeps the mean GPU busy.
};

/// The times of several pipelines side by side. One alone is a chain of dependent additions; these fill vector units.
class lanes {
 public:
  static constexpr std::size_t count = 8;

  [[nodiscard]] double operator[](std::size_t lane) const noexcept {
    return std::bit_cast<std::array<double, count>>(packs_)[lane];
  }
  void set(std::size_t lane, double value) noexcept {
    std::memcpy(&std::as_writable_bytes(std::span{packs_})[lane * sizeof value], &value, sizeof value);
  }

  friend lanes operator+(const lanes& a, const lanes& b) noexcept {
    return each(a, b, [](pack x, pack y) { return x + y; });
  }
  friend lanes operator*(const lanes& a, const lanes& b) noexcept {
    return each(a, b, [](pack x, pack y) { return x * y; });
  }
  friend lanes later(const lanes& a, const lanes& b) noexcept {
    return each(a, b, [](pack x, pack y) { return x < y ? y : x; });
  }

 private:
#if defined(__GNUC__)
  using pack = double __attribute__((vector_size(16)));  // Left to itself, g++ vectorises only some of the maxima.
#else
  using pack = double;
#endif
  static constexpr std::size_t pack_count = count * sizeof(double) / sizeof(pack);

  template <class Operation>
  [[nodiscard]] static lanes each(const lanes& a, const lanes& b, Operation operation) noexcept {
    lanes result;
    [&]<std::size_t... Pack>(std::index_sequence<Pack...>) {
      ((result.packs_[Pack] = operation(a.packs_[Pack], b.packs_[Pack])), ...);
    }(std::make_index_sequence<pack_count>{});
    return result;
  }

  std::array<pack, pack_count> packs_{};
};

class replica_timer {
 public:
  replica_timer(const configuration& config, const layout& placed, schedule_kind schedule,
                std::vector<double> slowdowns)
      : slowdowns_{std::move(slowdowns)},
        schedule_{schedule},
        sample_ms_{sample_ms(config.model)},
        window_ms_{sample_backward_ms(config.model)},
        transfer_ms_{placed.transfer_ms / static_cast<double>(config.model.min_batch)},
        replica_gpus_{placed.replica_gpus} {
    if (config.strategy == strategy_kind::pipeline) rates_ = stage_rates(config, placed);
    const double places = static_cast<double>(placed.replicas) * placed.stages;
    if (static_cast<double>(slowdowns_.size()) > places) {
      throw_invalid_argument("`slowdowns` has ", slowdowns_.size(), " numbers for ", places,
                             rates_.empty() ? " ranks" : " stages of all replicas");
    }
    for (const double slowdown : slowdowns_) check_slowdown(slowdown, "each of `slowdowns`");
  }

  void time(std::span<replica_update> updates) {
    if (rates_.empty()) {
      for (replica_update& update : updates) time_rank(update);
      return;
    }
    while (!updates.empty()) {
      std::size_t alike = 1;
      while (alike < std::min(updates.size(), lanes::count) &&
             updates[alike].batches.size() == updates[0].batches.size())
        ++alike;
      time_pipelines(updates.first(alike));
      updates = updates.subspan(alike);
    }
  }

 private:
  [[nodiscard]] double slowdown(std::size_t place) const noexcept {
    return place < slowdowns_.size() ? slowdowns_[place] : 1.0;
  }

  void time_rank(replica_update& update) const noexcept {
    update.rate_ms = slowdown(update.replica) * sample_ms_;
    update.finish_ms = update.rate_ms * update.work;
    update.window_ms =
        update.batches.empty() ? 0.0 : slowdown(update.replica) * window_ms_ * update.batches.back().work;
  }

  void fill_lane(std::size_t lane, replica_update& update) {
    update.rate_ms = 0;
    for (std::size_t s = 0; s < rates_.size(); ++s) {
      const double slow = slowdown(update.replica * rates_.size() + s);
      forward_ms_[s].set(lane, slow * rates_[s].forward_ms);
      backward_ms_[s].set(lane, slow * rates_[s].backward_ms);
      update.rate_ms += slow * (rates_[s].forward_ms + rates_[s].backward_ms) * static_cast<double>(rates_[s].gpus);
    }
    update.rate_ms /= replica_gpus_;
    for (std::size_t m = 0; m < update.batches.size(); ++m) {
      work_[m].set(lane, update.batches[m].work);
      crossing_ms_[m].set(lane, transfer_ms_ * update.batches[m].size);
    }
  }

  [[nodiscard, gnu::flatten]] lanes run(auto transfer_of) {
    clock_.reset(rates_.size());
    for_each_task(
        schedule_, rates_.size(), work_.size(),
        [&](std::size_t s, std::size_t m) { clock_.forward(s, forward_ms_[s] * work_[m], transfer_of(m)); },
        [&](std::size_t s, std::size_t m) { clock_.backward(s, backward_ms_[s] * work_[m], transfer_of(m)); });
    return clock_.end_ms();
  }

  /// `updates` have equally many micro-batches, and so one order of tasks.
  void time_pipelines(std::span<replica_update> updates) {
    forward_ms_.resize(rates_.size());
    backward_ms_.resize(rates_.size());
    work_.resize(updates[0].batches.size());
    crossing_ms_.resize(work_.size());
    for (std::size_t lane = 0; lane < updates.size(); ++lane) fill_lane(lane, updates[lane]);
    const lanes finish_ms = run([this](std::size_t m) -> const lanes& { return crossing_ms_[m]; });
    const lanes free_finish_ms = run([](std::size_t) { return free_transfer{}; });
    for (std::size_t lane = 0; lane < updates.size(); ++lane) {
      updates[lane].finish_ms = finish_ms[lane];
      updates[lane].transfers_ms = finish_ms[lane] - free_finish_ms[lane];
    }
  }

  std::vector<double> slowdowns_;
  schedule_kind schedule_;
  double sample_ms_;
  double window_ms_;
  double transfer_ms_;
  double replica_gpus_;
  std::vector<stage_rate> rates_;  // Empty for data parallel.

  std::vector<lanes> forward_ms_;  // These two by stage.
  std::vector<lanes> backward_ms_;
  std::vector<lanes> work_;  // These two by micro-batch.
  std::vector<lanes> crossing_ms_;
  pipeline_clock<lanes> clock_;
};

}  // namespace snugbatch::cluster::detail
