#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include <snugbatch/buckets/batch_sizer.hpp>
#include <snugbatch/planning/form/batch_builder.hpp>

namespace snugbatch::detail {

/// Cuts shuffled buckets into batches that are sized at the buckets' top edges, so that any shuffle fits. A bucket's
/// last batch runs over into the next bucket and none is left partial.
class bucket_builder final : public batch_builder {
 public:
  /// With `shaped`, each bucket is one shape. `shapes` then holds those fixed earlier, if any.
  bucket_builder(std::shared_ptr<const length_table> table, const batch_sizer& sizer,
                 std::shared_ptr<const grouping> groups, bool shaped, std::vector<padded_shape> shapes = {})
      : table_{std::move(table)},
        sizer_{sizer},
        groups_{std::move(groups)},
        shaped_{shaped},
        shapes_{std::move(shapes)},
        full_{sized_at(1, nullptr, nullptr)},
        price_at_top_{!shaped && table_->size() > many_samples && looseness(*groups_, *table_) < tight_buckets} {}

  [[nodiscard]] bool varies() const override { return false; }

  [[nodiscard]] batch_count count(std::uint64_t /*seed*/, index_span left_out) const override {
    return walk(counts_without(left_out), {&full_, &full_, 0}, ignore_run);
  }

  /// The smallest share of the budget that still gives at most `target` batches.
  [[nodiscard]] double scale_for(std::int64_t target) const { return bracket(counts_without({}), target).second.scale; }

  [[nodiscard]] std::optional<draft> form(std::uint64_t seed, index_span left_out, std::int64_t target) const override {
    const std::vector<std::int64_t> counts = counts_without(left_out);
    if (walk(counts, {&full_, &full_, 0}, ignore_run).batches > target) return std::nullopt;

    // Shapes must be the same in every epoch and window, and what was left out was chosen to leave no remainder.
    const bool keep_full = !shapes_.empty() || (!left_out.empty() && (shaped_ || sizer_.multiple > 1));
    const auto sizes = keep_full ? std::pair{full_, full_} : bracket(counts, target);
    blend sized{&sizes.first, &sizes.second, 0};
    if (!shaped_) {  // As many batches as may be take the smaller size, which fills up the last one.
      const auto too_many = [&](std::int64_t smaller) {
        return walk(counts, {sized.smaller, sized.larger, smaller}, ignore_run).batches > target;
      };
      sized.smaller_batches = bisect(std::int64_t{0}, target + 1, too_many) - 1;
    }

    draft formed;
    formed.order = shuffled_in_buckets(*groups_, seed);
    leave_out(formed.order, left_out);
    if (shaped_) formed.shapes = shapes_.empty() ? shapes_at(sizes.second) : shapes_;
    formed.batches.reserve(static_cast<std::size_t>(target));
    formed.times.reserve(static_cast<std::size_t>(target));
    formed.top_edges.reserve(price_at_top_ ? static_cast<std::size_t>(target) : 0);
    const double longest = sum_of_axes(table_->longest());
    walk(counts, sized, [&](std::int64_t batches, std::int64_t size, const sample_lengths& top) {
      const double time = price_at_top_ ? sizer_.limits->time(batch_shape::uniform(size, top)) : 0;
      for (std::int64_t i = 0; i < batches; ++i) formed.add(size, time);
      if (price_at_top_)
        formed.top_edges.resize(formed.batches.size(), static_cast<float>(ratio(sum_of_axes(top), longest)));
    });
    for (std::size_t i = 0; !price_at_top_ && i < formed.batches.size(); ++i) {
      formed.times[i] = time_of_batch(*sizer_.limits, *table_, formed.batches[i].of(formed.order), formed.shapes);
    }
    return formed;
  }

  /// The buckets' shapes at the full budget.
  [[nodiscard]] std::vector<padded_shape> full_shapes() const { return shapes_at(full_); }

 private:
  /// Looking up every sample to price its batch is slow for this many, and needless where the buckets leave less than
  /// this share empty: their top edges then price a batch as well.
  static constexpr std::size_t many_samples = 100'000;
  static constexpr double tight_buckets = 0.005;

  /// Each bucket's batch size at one share of the budget.
  struct sizing {
    double scale = 1;
    std::vector<std::int64_t> sizes;
  };

  struct blend {
    const sizing* smaller;
    const sizing* larger;
    std::int64_t smaller_batches;
  };

  static void ignore_run(std::int64_t /*batches*/, std::int64_t /*size*/, const sample_lengths& /*top*/) noexcept {}

  /// Sizes that agree at a lower and a higher scale are not asked for again.
  [[nodiscard]] sizing sized_at(double scale, const sizing* lower, const sizing* higher) const {
    sizing sized{scale, std::vector<std::int64_t>(groups_->buckets.size(), 1)};
    for (std::size_t i = groups_->first_shared; i < sized.sizes.size(); ++i) {
      const sample_lengths& top = groups_->buckets[i].top;
      if (lower != nullptr && lower->sizes[i] == higher->sizes[i]) {
        sized.sizes[i] = lower->sizes[i];
      } else if (shapes_.empty()) {
        sized.sizes[i] = sizer_.size_at(top, scale, i > 0 ? sized.sizes[i - 1] : 1);
      } else {
        for (const padded_shape& shape : shapes_) sized.sizes[i] = shape.lengths == top ? shape.size : sized.sizes[i];
      }
    }
    return sized;
  }

  /// The sizes just under and just over the smallest scale that gives at most `target` batches.
  [[nodiscard]] std::pair<sizing, sizing> bracket(const std::vector<std::int64_t>& counts, std::int64_t target) const {
    const auto within = [&](const sizing& sized) {
      return walk(counts, {&sized, &sized, 0}, ignore_run).batches <= target;
    };
    // The scale is usually just under 1, so the search starts there, and squares it down to next to nothing.
    constexpr double first_scale = 63.0 / 64;
    constexpr int most_squarings = 12;
    // It stops at a precision far finer than one sample in a batch.
    constexpr double precision = 1e-4;
    constexpr int most_halvings = 40;
    sizing high = full_;
    sizing low = sized_at(first_scale, nullptr, nullptr);
    for (int tries = 0; tries < most_squarings && within(low); ++tries) {
      high = low;
      low = sized_at(product(low.scale, low.scale), nullptr, nullptr);
    }
    if (within(low)) return {low, low};
    for (int tries = 0; tries < most_halvings && low.scale < product(high.scale, 1 - precision); ++tries) {
      sizing middle = sized_at(std::sqrt(product(low.scale, high.scale)), &low, &high);
      (within(middle) ? high : low) = std::move(middle);
    }
    return {std::move(low), std::move(high)};
  }

  [[nodiscard]] std::vector<std::int64_t> counts_without(index_span left_out) const {
    std::vector<std::int64_t> counts;
    counts.reserve(groups_->buckets.size());
    for (const bucket& each : groups_->buckets) counts.push_back(each.count);
    for (const std::uint32_t sample : left_out) --counts[groups_->bucket_of(sample)];
    return counts;
  }

  /// Reports each run of equal batches to `run(batches, size, top)`.
  template <class Run>
  batch_count walk(const std::vector<std::int64_t>& counts, const blend& sized, const Run& run) const {
    batch_count formed;
    const auto emit = [&](std::int64_t batches, std::int64_t size, const sample_lengths& top, bool full) {
      formed = {formed.batches + batches, size, full};
      run(batches, size, top);
    };
    std::size_t next = 0;
    std::int64_t left = 0;  // In the bucket before `next`.
    while (left > 0 || next < counts.size()) {
      if (left == 0) {
        left = counts[next++];
        continue;
      }
      const std::int64_t smaller_left = sized.smaller_batches - formed.batches;
      const sizing& now = smaller_left > 0 ? *sized.smaller : *sized.larger;
      std::int64_t size = now.sizes[next - 1];
      sample_lengths top = groups_->buckets[next - 1].top;
      if (left >= size) {
        const std::int64_t batches = smaller_left > 0 ? std::min(smaller_left, left / size) : left / size;
        emit(batches, size, top, true);
        left -= batches * size;
        continue;
      }

      std::int64_t taken = std::exchange(left, 0);
      for (; taken < size && next < counts.size(); ++next) {
        const sample_lengths& other = groups_->buckets[next].top;
        if (counts[next] > 0 && !holds(top, other)) {  // Only with several axes.
          const std::int64_t fewer = shaped_ ? 0 : sizer_.size_at(longer_of(top, other), now.scale, size);
          if (fewer <= taken) break;
          size = std::min(size, fewer);
          top = longer_of(top, other);
        }
        const std::int64_t more = std::min(size - taken, counts[next]);
        taken += more;
        left = counts[next] - more;
      }
      // A batch that cannot run over gives back what exceeds the multiple; the next batch then tries with less.
      const bool blocked = taken < size && next < counts.size();
      if (blocked && taken > sizer_.multiple && taken % sizer_.multiple <= counts[next - 1]) {
        left = taken % sizer_.multiple;
        taken -= left;
      }
      emit(1, taken, top, taken == size);
    }
    return formed;
  }

  [[nodiscard]] std::vector<padded_shape> shapes_at(const sizing& sized) const {
    std::vector<padded_shape> shapes;
    for (std::size_t i = groups_->first_shared; i < sized.sizes.size(); ++i) {
      const sample_lengths& top = groups_->buckets[i].top;
      if (!sizer_.limits->fits(1, top)) {
        throw_invalid_argument("with this `max_shapes`, some samples must be padded to ", describe(top),
                               ", which is over budget; allow more shapes, or raise the limit");
      }
      shapes.push_back({sized.sizes[i], top});
    }
    return cheapest_first(*sizer_.limits, shapes);
  }

  std::shared_ptr<const length_table> table_;
  batch_sizer sizer_;
  std::shared_ptr<const grouping> groups_;
  bool shaped_;
  std::vector<padded_shape> shapes_;
  sizing full_;
  bool price_at_top_;
};

}  // namespace snugbatch::detail
