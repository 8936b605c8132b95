#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include <snugbatch/buckets/batch_sizer.hpp>
#include <snugbatch/core/plan_data.hpp>
#include <snugbatch/planning/time_model.hpp>

namespace snugbatch::detail {

/// Cuts the first batches of a step off a run of samples in order of length, so that they take about the same time.
class run_cutter {
 public:
  /// A stretch of the run that is dealt into batches of equal size.
  struct group {
    std::size_t begin = 0;
    std::size_t batches = 1;
    std::size_t size = 0;
    three_times time{};  ///< Under each likely model, or thrice under the caller's.

    [[nodiscard]] std::size_t end() const noexcept { return begin + batches * size; }
  };

  struct cut {
    std::vector<group> groups;
    bool ran_out = false;          ///< More samples would have fitted.
    bool misses_multiple = false;  ///< A batch is below `size_multiple`, though that many like its own would fit.
    double use = 0;                ///< The share of the ranks' time that is useful, summed over the models.

    [[nodiscard]] std::size_t end() const noexcept { return groups.empty() ? 0 : groups.back().end(); }
  };

  run_cutter(const batch_sizer& sizer, const time_model& clock, const std::vector<padded_shape>& shapes,
             const length_table& run)
      : sizer_{sizer},
        clock_{clock},
        shapes_{&shapes},
        run_{&run},
        indices_{first_indices(run.size())},
        sums_(run.size() + 1) {
    for (std::size_t at = 0; at < run.size(); ++at) {
      const three_times own = clock_.of_rows(1, run.axes() == 1 ? run.length(at) : sum_of_axes(run.row(at)));
      for (std::size_t model = 0; model < own.size(); ++model) sums_[at + 1][model] = sums_[at][model] + own[model];
    }
  }

  /// Fills `batches` to their limits, about `dealt_together` to a group. Then tries some groups as a pivot: cuts again
  /// so that no batch takes longer than the pivot's do.
  [[nodiscard]] cut best_cut(std::size_t batches, std::size_t dealt_together) const {
    constexpr std::size_t most_pivots = 8;
    const std::size_t groups = std::max<std::size_t>(batches / dealt_together, 1);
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
  [[nodiscard]] const limit_set& limits() const noexcept { return *sizer_.limits; }

  /// Who asks for batches of a certain size does not want them smaller.
  [[nodiscard]] bool sizes_are_given(const cut& full) const {
    const auto is_reached = [&](const limit_term& limit) {
      const auto multiple = static_cast<std::size_t>(sizer_.multiple);
      const auto reaches = [&](const group& each) { return static_cast<double>(each.size + multiple) > limit.budget; };
      return limit.kind == term_kind::table ||
             (limit.kind == term_kind::count && std::ranges::any_of(full.groups, reaches));
    };
    return !shapes_->empty() || std::ranges::any_of(limits().limits(), is_reached);
  }

  [[nodiscard]] index_span members(const group& of) const noexcept {
    return index_span{indices_}.subspan(of.begin, of.end() - of.begin);
  }

  /// Any dealing of a group fits if a batch of its longest lengths does. One batch is priced as it is.
  [[nodiscard]] batch_shape shape_of(const group& tried, const sample_lengths& top) const noexcept {
    if (tried.batches == 1 && !limits().only_padded()) return shape_at(*run_, members(tried));
    return batch_shape::uniform(static_cast<std::int64_t>(tried.size), top);
  }

  [[nodiscard]] three_times time_of(const group& tried, const sample_lengths& top) const {
    if (clock_.is_stated()) {
      const double time = clock_.of(shape_of(tried, top));
      return {time, time, time};
    }
    if (!limits().unpadded()) return clock_.of_rows(static_cast<double>(tried.size), sum_of_axes(top));
    three_times mean{};
    for (std::size_t model = 0; model < mean.size(); ++model) {
      mean[model] = (sums_[tried.end()][model] - sums_[tried.begin][model]) / static_cast<double>(tried.batches);
    }
    return mean;
  }

  [[nodiscard]] bool fits(const group& tried, const sample_lengths& top) const {
    if (shapes_->empty()) return limits().fits(shape_of(tried, top));
    return shape_holding(*shapes_, static_cast<std::int64_t>(tried.size), top) != nullptr;
  }

  /// Sets `next.size`, which holds a guess, to the largest that fits and takes no longer than `most`.
  void fill(group& next, const std::optional<three_times>& most) const {
    const auto multiple = static_cast<std::size_t>(sizer_.multiple);
    const std::size_t available = (run_->size() - next.begin) / next.batches;
    const auto too_many = [&](std::size_t size) {
      if (size > available) return true;
      const group tried{next.begin, next.batches, size};
      const sample_lengths top = longest_at(*run_, members(tried));
      if (most && size > multiple) {
        const three_times time = time_of(tried, top);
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
    const auto multiple = static_cast<std::size_t>(sizer_.multiple);
    const group grown{last.begin, last.batches, last.size < multiple ? last.size + 1 : last.size + multiple};
    if (grown.end() <= run_->size()) return false;
    const sample_lengths top = longest_at(*run_, index_span{indices_}.subspan(last.begin));
    if (!shapes_->empty() || last.batches > 1 || limits().only_padded()) return fits(grown, top);
    batch_shape shape = shape_at(*run_, index_span{indices_}.subspan(last.begin));
    while (std::cmp_less(shape.size(), grown.size)) shape.add(run_->row(run_->size() - 1));
    return limits().fits(shape);
  }

  [[nodiscard]] bool misses_multiple(const group& cutting) const {
    const std::int64_t multiple = sizer_.multiple;
    return std::cmp_less(cutting.size, multiple) &&
           sizer_.full_size_at(longest_at(*run_, members(cutting))) >= multiple;
  }

  [[nodiscard]] cut cut_into(std::size_t batches, std::size_t groups, const std::optional<three_times>& most) const {
    cut cutting;
    cutting.groups.reserve(groups);
    auto size = static_cast<std::size_t>(most ? first_size_ : sizer_.full_size_at(run_->row(0)));
    for (std::size_t number = 0; number < groups; ++number) {
      group next{cutting.end(), (batches + number) / groups, size};
      cutting.ran_out = next.begin + next.batches > run_->size();
      if (cutting.ran_out) return cutting;
      fill(next, most);
      size = cutting.groups.emplace_back(next).size;
    }
    first_size_ = static_cast<std::int64_t>(cutting.groups.front().size);
    cutting.ran_out = !most && lacks_samples(cutting.groups.back());
    cutting.misses_multiple =
        std::ranges::any_of(cutting.groups, [&](const group& each) { return misses_multiple(each); });
    cutting.use = use_of(cutting, batches);
    return cutting;
  }

  [[nodiscard]] double use_of(const cut& cutting, std::size_t batches) const {
    three_times slowest{};
    three_times useful = sums_[cutting.end()];
    if (clock_.is_stated()) useful = {};
    for (const group& each : cutting.groups) {
      for (std::size_t model = 0; model < slowest.size(); ++model) {
        slowest[model] = std::max(slowest[model], each.time[model]);
        if (clock_.is_stated()) useful[model] += product(each.time[model], static_cast<double>(each.batches));
      }
    }
    double use = 0;
    for (std::size_t model = 0; model < slowest.size(); ++model) use += ratio(useful[model], slowest[model]);
    return use / static_cast<double>(batches);
  }

  batch_sizer sizer_;
  time_model clock_;
  const std::vector<padded_shape>* shapes_;
  const length_table* run_;
  index_vector indices_;
  std::vector<three_times> sums_;  ///< The useful time of the samples before each.
  mutable std::int64_t first_size_ = 1;
};

}  // namespace snugbatch::detail
