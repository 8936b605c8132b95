#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include <snugbatch/planning/form/epoch_batcher.hpp>
#include <snugbatch/planning/form/updates/splitter.hpp>

namespace snugbatch::detail {

/// `update_samples`: cuts a plain shuffle into updates, and splits each. The shuffle depends on the seed and the epoch
/// alone, so the rest of an epoch has the same updates on any cluster.
class update_batcher final : public epoch_batcher {
 public:
  explicit update_batcher(const form_request& request)
      : samples_{&request.samples},
        config_{&request.config},
        input_size_{request.input.size()},
        each_{static_cast<std::size_t>(request.config.options.update_samples.value_or(1))},
        left_out_{request.config.options.tail == tail_policy::drop ? samples_->table->size() % each_ : 0} {}

  /// The number of batches is not known, so this counts one step for each update.
  [[nodiscard]] draft_size size() const override {
    const std::size_t kept = samples_->table->size() - left_out_;
    const auto updates =
        static_cast<std::int64_t>(kept / each_ + (kept % each_ >= std::clamp<std::size_t>(kept, 1, least()) ? 1 : 0));
    return {updates * config_->options.world_size, 0, left_out_};
  }

  void change_to(std::int64_t /*batches*/) override {}

  [[nodiscard]] draft make(const epoch_seeds& seeds) const override {
    const index_vector order = shuffled(seeds.of_whole_epoch);
    update_list updates;
    for (std::size_t first = 0; first < order.size() - left_out_;) {
      const index_span rest = index_span{order}.first(order.size() - left_out_).subspan(first);
      const index_span members = rest.size() < each_ + least() ? rest : rest.first(each_);
      first += members.size();
      const measured_samples update = part_of(*samples_, index_vector(members.begin(), members.end()));
      updates.add(*update.table, members, *config_, {.ranks = static_cast<std::size_t>(config_->options.world_size)});
    }
    return std::move(updates).take();
  }

 private:
  /// Fewer samples at the end join the update before them.
  [[nodiscard]] std::size_t least() const noexcept { return static_cast<std::size_t>(config_->limits->least()); }

  /// Of a sample that was drawn several times, the copies that remain are the last.
  [[nodiscard]] index_vector shuffled(std::uint64_t seed) const {
    index_vector epoch_draw = samples_->drawn.of_epoch ? *samples_->drawn.of_epoch : first_indices(input_size_);
    random_engine random{seed};
    if (config_->options.shuffle) shuffle(std::span{epoch_draw}, random);
    constexpr std::uint32_t none = UINT32_MAX;
    index_vector last_copy(input_size_, none);
    for (std::uint32_t at = 0; at < samples_->table->size(); ++at) last_copy[samples_->origin(at)] = at;
    index_vector order;
    order.reserve(samples_->table->size());
    for (std::size_t left = epoch_draw.size(); left > 0; --left) {
      const std::uint32_t origin = epoch_draw[left - 1];
      std::uint32_t& copy = last_copy[origin];
      if (copy == none) continue;
      order.push_back(copy);
      copy = copy > 0 && samples_->origin(copy - 1) == origin ? copy - 1 : none;
    }
    std::ranges::reverse(order);
    return order;
  }

  const measured_samples* samples_;
  const settings* config_;
  std::size_t input_size_;
  std::size_t each_;
  std::size_t left_out_;
};

}  // namespace snugbatch::detail
