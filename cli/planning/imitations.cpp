#include "cli/planning/imitations.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <iterator>
#include <memory>
#include <span>
#include <string_view>
#include <utility>

#include <snugbatch/analysis/score.hpp>
#include <snugbatch/analysis/variants.hpp>
#include <snugbatch/core/random.hpp>

namespace snugbatch::cli {
namespace {

using sample_list = std::vector<std::int64_t>;
using batch_list = std::vector<sample_list>;

/// Whether a peer would face the same task: the same samples, padded, on equal GPUs and with no rule about batch-mates.
bool peers_can_follow(const plan_settings& settings) {
  constexpr auto harmless = std::to_array<std::string_view>(
      {"world_size", "seed", "shuffle", "buckets", "max_repeat", "oversize", "tail", "accumulate", "length_multiple",
       "worst_first", "weight", "weight_axis", "scale_by", "buffer_size", "planner", "step_lengths"});
  bool can_follow = settings.limits.max_padded || !settings.limits.max_padded_per_axis.empty();
  detail::for_each_option([&](const detail::option_entry& entry, auto field) {
    if (detail::is_set(settings.options, field) && std::ranges::count(harmless, entry.name) == 0) can_follow = false;
  });
  return can_follow && !settings.options.partition && !settings.options.keep_apart && !settings.options.source_labels;
}

class peer_imitator {
 public:
  peer_imitator(const io::manifest& source, const plan_settings& settings)
      : lengths_{std::make_shared<const length_table>(source.values, source.axes)},
        limits_{detail::limit_set_of(settings.limits)},
        settings_{settings} {
    for (std::int64_t sample = 0; std::cmp_less(sample, lengths_->size()); ++sample) {
      if (settings.options.oversize != oversize_policy::skip || limits_.fits(1, padded(sample)))
        kept_.push_back(sample);
    }
  }

  [[nodiscard]] variant lhotse() const {
    const std::vector<double> edges = edges_of_equal_mass();
    return row("Lhotse's buckets (imitated)", detail::concat(detail::usual_buckets, " buckets, kept within the budget"),
               [&](const sample_list& order, detail::random_engine& random) {
                 return steps_by_bucket(fill_buckets(order, edges), random);
               });
  }

  [[nodiscard]] variant group_by_length() const {
    auto size = std::max<std::int64_t>(std::ssize(kept_), 1);
    for (const std::int64_t sample : kept_) {
      if (!limits_.fits(size, padded(sample)) && limits_.fits(1, padded(sample))) {
        size = limits_.capacity(padded(sample), size);
      }
    }
    return row("group_by_length (imitated)", detail::concat("batches of ", size, ", as the longest sample allows"),
               [&](sample_list order, detail::random_engine& /*random*/) { return sort_in_runs(order, size); });
  }

 private:
  [[nodiscard]] double length(std::int64_t sample) const { return lengths_->length(static_cast<std::size_t>(sample)); }

  [[nodiscard]] sample_lengths padded(std::int64_t sample) const {
    return detail::round_up(lengths_->row(static_cast<std::size_t>(sample)),
                            settings_.options.length_multiple.value_or(0));
  }

  [[nodiscard]] std::vector<double> edges_of_equal_mass() const {
    std::vector<double> sorted;
    double total = 0;
    for (const std::int64_t sample : kept_) total += sorted.emplace_back(length(sample));
    std::ranges::sort(sorted);
    std::vector<double> edges;
    double mass = 0;
    for (const double each : sorted) {
      if (mass > total / detail::usual_buckets) {
        edges.push_back(each);
        mass = 0;
      }
      mass += each;
    }
    return edges;
  }

  /// Each bucket's batches, filled in the order in which its samples come.
  [[nodiscard]] std::vector<batch_list> fill_buckets(const sample_list& order, const std::vector<double>& edges) const {
    std::vector<batch_list> buckets(edges.size() + 1);
    std::vector<batch_shape> open(buckets.size());
    for (const std::int64_t sample : order) {
      const auto bucket = static_cast<std::size_t>(std::ranges::upper_bound(edges, length(sample)) - edges.begin());
      open[bucket].add(padded(sample));
      if (buckets[bucket].empty() || !limits_.fits(open[bucket])) {
        buckets[bucket].emplace_back();
        open[bucket] = batch_shape::uniform(1, padded(sample));
      }
      buckets[bucket].back().push_back(sample);
    }
    return buckets;
  }

  /// As under `sync_buckets`, a step's ranks draw from one bucket, and from its neighbour once that is empty.
  [[nodiscard]] batch_list steps_by_bucket(std::vector<batch_list> buckets, detail::random_engine& random) const {
    const auto ranks = static_cast<std::size_t>(settings_.options.world_size);
    std::vector<batch_list> steps;
    batch_list rest;
    for (batch_list& bucket : buckets) {
      for (std::size_t at = 0; at < bucket.size(); ++at) {
        const bool in_whole_step = at < bucket.size() / ranks * ranks;
        if (in_whole_step && at % ranks == 0) steps.emplace_back();
        (in_whole_step ? steps.back() : rest).push_back(std::move(bucket[at]));
      }
    }
    detail::shuffle(std::span{steps}, random);
    steps.push_back(std::move(rest));
    batch_list batches;
    for (batch_list& step : steps) std::ranges::move(step, std::back_inserter(batches));
    return batches;
  }

  /// The trainer sorts runs of up to 50 updates of one rank, and deals the batches to the ranks in turn.
  [[nodiscard]] batch_list sort_in_runs(sample_list& order, std::int64_t size) const {
    const std::int64_t samples = std::ssize(order);
    const std::int64_t update = size * std::min(settings_.options.accumulate, samples / size + 1);
    const std::int64_t run = update * std::clamp<std::int64_t>(samples / (4 * update), 1, 50);
    const auto from = [&](std::int64_t at) { return order.begin() + std::min(at, samples); };
    for (std::int64_t at = 0; at < samples; at += run) {
      std::ranges::stable_sort(from(at), from(at + run), std::greater{}, [&](std::int64_t i) { return length(i); });
    }
    batch_list batches;
    for (std::int64_t at = 0; at < samples; at += size) batches.emplace_back(from(at), from(at + size));
    return batches;
  }

  using batching = std::function<batch_list(const sample_list&, detail::random_engine&)>;

  [[nodiscard]] detail::given_plan plan_of(const batching& batches_of, std::uint64_t epoch) const {
    const sampler_options& options = settings_.options;
    detail::random_engine random{detail::mix(options.seed, options.shuffle ? epoch : 0)};
    sample_list order = kept_;
    detail::shuffle(std::span{order}, random);
    detail::given_plan given{lengths_->size()};
    for (std::int64_t at = 0; const sample_list& batch : batches_of(order, random)) {
      given.add(at / options.world_size, at % options.world_size, batch, false);
      ++at;
    }
    return given;
  }

  [[nodiscard]] variant row(std::string name, std::string note, const batching& batches_of) const {
    const sampler_options& options = settings_.options;
    const auto epoch = static_cast<std::uint64_t>(settings_.epoch);
    const detail::given_plan next = plan_of(batches_of, epoch + 1);
    variant made{.name = std::move(name), .note = std::move(note), .settings = settings_, .imitated = true};
    figures result =
        detail::score_given(lengths_, plan_of(batches_of, epoch), &next, limits_,
                            {options.world_size, options.accumulate, options.length_multiple},
                            [&](const detail::given_step& step) { draw_step(step.batches, made.first_steps); });
    result.skipped = std::exchange(result.missing, 0);
    result.ragged_steps = 0;  // Both libraries fill the last step up, which takes no longer.
    made.result = std::move(result);
    return made;
  }

  std::shared_ptr<const length_table> lengths_;
  detail::limit_set limits_;
  plan_settings settings_;
  sample_list kept_;
};

}  // namespace

std::vector<variant> imitate_peers(const io::manifest& source, const variant& first) {
  if (first.result->steps == 0 || !peers_can_follow(first.settings)) return {};
  const peer_imitator imitator{source, first.settings};
  return {imitator.lhotse(), imitator.group_by_length()};
}

}  // namespace snugbatch::cli
