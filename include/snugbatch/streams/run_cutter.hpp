#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include <snugbatch/streams/round_rules.hpp>

namespace snugbatch::detail {

/// Cuts the first batches of a step off a run of samples in order of length, so that they take about the same time.
class run_cutter {
 public:
  /// Under each likely time model, or thrice under the caller's.
  using times = std::array<double, 3>;

  /// A stretch of the run that is dealt into batches of equal size.
  struct group {
    std::size_t begin = 0;
    std::size_t batches = 1;
    std::size_t size = 0;
    times time{};

    [[nodiscard]] std::size_t end() const noexcept { return begin + batches * size; }
  };

  struct cut {
    std::vector<group> groups;
    bool ran_out = false;          ///< More samples would have fitted.
    bool misses_multiple = false;  ///< A batch is below `size_multiple`, though that many like its own would fit.
    double use = 0;                ///< The share of the ranks' time that is useful, summed over the models.

    [[nodiscard]] std::size_t end() const noexcept { return groups.empty() ? 0 : groups.back().end(); }
  };

  run_cutter(const round_rules& rules, const length_table& run)
      : rules_{&rules}, run_{&run}, indices_{first_indices(run.size())}, sums_(run.size() + 1) {
    for (std::size_t at = 0; at < run.size(); ++at) {
      const times own = likely_time(1, run.axes() == 1 ? run.length(at) : sum_of_axes(run.row(at)));
      for (std::size_t model = 0; model < own.size(); ++model) sums_[at + 1][model] = sums_[at][model] + own[model];
    }
  }

  /// Fills `batches` to their limits, about `mixed` to a group. Then tries some groups as a pivot: cuts again so that
  /// no batch takes longer than the pivot's do.
  [[nodiscard]] cut best_cut(std::size_t batches, std::size_t mixed) const {
    constexpr std::size_t most_pivots = 8;
    const std::size_t groups = std::max<std::size_t>(batches / mixed, 1);
    cut full = cut_into(batches, groups, std::nullopt);
    if (full.ran_out || groups == 1 || sizes_are_given(full)) return full;
    cut best = full;
    const std::size_t pivots = std::min(groups, most_pivots);
    for (std::size_t pivot = 0; pivot < pivots; ++pivot) {
      cut tried = cut_into(batches, groups, full.groups[(2 * pivot + 1) * groups / (2 * pivots)].time);
      if (!tried.ran_out && tried.use > best.use) best = std::move(tried);
    }
    return best;
  }

 private:
  [[nodiscard]] const limit_set& limits() const noexcept { return rules_->limits(); }

  /// Who asks for batches of a certain size does not want them smaller.
  [[nodiscard]] bool sizes_are_given(const cut& full) const {
    const auto is_reached = [&](const limit_term& limit) {
      const auto multiple = static_cast<std::size_t>(rules_->options().size_multiple);
      const auto reaches = [&](const group& each) { return static_cast<double>(each.size + multiple) > limit.budget; };
      return limit.kind == term_kind::table ||
             (limit.kind == term_kind::count && std::ranges::any_of(full.groups, reaches));
    };
    return !rules_->shapes().empty() || std::ranges::any_of(limits().limits(), is_reached);
  }

  [[nodiscard]] times likely_time(std::size_t rows, double length) const noexcept {
    const likely_times& likely = rules_->likely();
    const auto count = static_cast<double>(rows);
    return {product(count, length), product(count, length + product(length, ratio(length, likely.crossover))),
            product(count, length + likely.overhead)};
  }

  [[nodiscard]] index_span members(const group& of) const noexcept {
    return index_span{indices_}.subspan(of.begin, of.end() - of.begin);
  }

  /// Any dealing of a group fits if a batch of its longest lengths does. One batch is priced as it is.
  [[nodiscard]] batch_shape shape_of(const group& tried, const sample_lengths& top) const noexcept {
    if (tried.batches == 1 && !limits().only_padded()) return shape_at(*run_, members(tried));
    return batch_shape::uniform(static_cast<std::int64_t>(tried.size), top);
  }

  [[nodiscard]] times time_of(const group& tried, const sample_lengths& top) const {
    if (limits().time_is_stated()) {
      const double time = limits().time(shape_of(tried, top));
      return {time, time, time};
    }
    if (!limits().unpadded()) return likely_time(tried.size, sum_of_axes(top));
    times mean{};
    for (std::size_t model = 0; model < mean.size(); ++model) {
      mean[model] = (sums_[tried.end()][model] - sums_[tried.begin][model]) / static_cast<double>(tried.batches);
    }
    return mean;
  }

  [[nodiscard]] bool fits(const group& tried, const sample_lengths& top) const {
    if (rules_->shapes().empty()) return limits().fits(shape_of(tried, top));
    return shape_holding(rules_->shapes(), static_cast<std::int64_t>(tried.size), top) != nullptr;
  }

  /// Sets `next.size`, which holds a guess, to the largest that fits and takes no longer than `most`.
  void fill(group& next, const std::optional<times>& most) const {
    const auto multiple = static_cast<std::size_t>(rules_->options().size_multiple);
    const std::size_t available = (run_->size() - next.begin) / next.batches;
    const auto too_many = [&](std::size_t size) {
      if (size > available) return true;
      const group tried{next.begin, next.batches, size};
      const sample_lengths top = longest_at(*run_, members(tried));
      if (most && size > multiple) {
        const times time = time_of(tried, top);
        if (time[1] > (*most)[1] || time[2] > (*most)[2]) return true;
      }
      return size > 1 && !fits(tried, top);
    };
    next.size = last_allowed(std::clamp<std::size_t>(next.size, 1, available), too_many);
    if (next.size > multiple) next.size -= next.size % multiple;
    next.time = time_of(next, longest_at(*run_, members(next)));
  }

  /// Whether the run's end, and not a limit, has closed the group.
  [[nodiscard]] bool lacks_samples(const group& last) const {
    const auto multiple = static_cast<std::size_t>(rules_->options().size_multiple);
    const group grown{last.begin, last.batches, last.size < multiple ? last.size + 1 : last.size + multiple};
    if (grown.end() <= run_->size()) return false;
    const sample_lengths top = longest_at(*run_, index_span{indices_}.subspan(last.begin));
    if (!rules_->shapes().empty() || last.batches > 1 || limits().only_padded()) return fits(grown, top);
    batch_shape shape = shape_at(*run_, index_span{indices_}.subspan(last.begin));
    while (std::cmp_less(shape.size(), grown.size)) shape.add(run_->row(run_->size() - 1));
    return limits().fits(shape);
  }

  [[nodiscard]] bool misses_multiple(const group& made) const {
    const std::int64_t multiple = rules_->options().size_multiple;
    return std::cmp_less(made.size, multiple) && rules_->size_at(longest_at(*run_, members(made))) >= multiple;
  }

  [[nodiscard]] cut cut_into(std::size_t batches, std::size_t groups, const std::optional<times>& most) const {
    cut made;
    made.groups.reserve(groups);
    auto size = static_cast<std::size_t>(most ? first_size_ : rules_->size_at(run_->row(0)));
    for (std::size_t number = 0; number < groups; ++number) {
      group next{made.end(), (batches + number) / groups, size};
      made.ran_out = next.begin + next.batches > run_->size();
      if (made.ran_out) return made;
      fill(next, most);
      size = made.groups.emplace_back(next).size;
    }
    first_size_ = static_cast<std::int64_t>(made.groups.front().size);
    made.ran_out = !most && lacks_samples(made.groups.back());
    made.misses_multiple = std::ranges::any_of(made.groups, [&](const group& each) { return misses_multiple(each); });
    made.use = use_of(made, batches);
    return made;
  }

  [[nodiscard]] double use_of(const cut& made, std::size_t batches) const {
    times slowest{};
    times useful = sums_[made.end()];
    if (limits().time_is_stated()) useful = {};
    for (const group& each : made.groups) {
      for (std::size_t model = 0; model < slowest.size(); ++model) {
        slowest[model] = std::max(slowest[model], each.time[model]);
        if (limits().time_is_stated()) useful[model] += product(each.time[model], static_cast<double>(each.batches));
      }
    }
    double use = 0;
    for (std::size_t model = 0; model < slowest.size(); ++model) use += ratio(useful[model], slowest[model]);
    return use / static_cast<double>(batches);
  }

  const round_rules* rules_;
  const length_table* run_;
  index_vector indices_;
  std::vector<times> sums_;  ///< The useful time of the samples before each.
  mutable std::int64_t first_size_ = 1;
};

}  // namespace snugbatch::detail
