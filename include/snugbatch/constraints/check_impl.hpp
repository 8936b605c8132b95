#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <snugbatch/constraints/check.hpp>
#include <snugbatch/core/linkage.hpp>
#include <snugbatch/core/random.hpp>

namespace snugbatch::detail {

/// Looks for a fault in one cost, and shrinks what it finds.
class cost_checker {
 public:
  cost_checker(cost_function cost, const check_options& options)
      : cost_{std::move(cost)}, options_{options}, random_{options.seed} {}

  [[nodiscard]] std::optional<counterexample> search() {
    for (std::int64_t trial = 0; trial < options_.trials; ++trial) {
      change found;
      if (find_by_adding(found, trial) || find_by_growing(found)) return report(shrunk(found));
    }
    return std::nullopt;
  }

 private:
  /// The last sample joins the others, or grows from `from`.
  struct change {
    std::vector<sample_lengths> others;
    sample_lengths last;
    std::optional<sample_lengths> from;
  };

  [[nodiscard]] static batch_shape shape_of_all(const std::vector<sample_lengths>& samples) {
    batch_shape shape;
    for (const sample_lengths& sample : samples) shape.add(sample);
    return shape;
  }

  [[nodiscard]] std::optional<cost_fault> fault_of(const change& tried, batch_shape before) const {
    batch_shape after = before;
    after.add(tried.last);
    const double price = cost_(after);
    if (!is_finite(price)) return cost_fault::not_finite;
    if (price < 0) return cost_fault::negative;
    if (bits_of(cost_(after)) != bits_of(price)) return cost_fault::not_repeatable;
    if (tried.from) before.add(*tried.from);
    if (before.size() == 0) return std::nullopt;  // An empty batch is never priced.
    if (const double earlier = cost_(before); !is_finite(earlier) || price >= earlier * (1 - slack))
      return std::nullopt;
    return tried.from ? cost_fault::falls_when_grown : cost_fault::falls_when_added;
  }
  [[nodiscard]] std::optional<cost_fault> fault_of(const change& tried) const {
    return fault_of(tried, shape_of_all(tried.others));
  }

  /// Spread over five orders of magnitude below `top`, with zeros and whole numbers among them.
  [[nodiscard]] double draw_length(double top) {
    const std::uint32_t kind = random_.below(16);
    const double length = std::ldexp(product(top, 1 - random_.unit() / 2), -static_cast<int>(random_.below(17)));
    if (kind < 2) return kind == 0 ? 0 : top;
    return kind < 8 ? std::floor(length) : length;
  }

  /// Fills a batch one sample at a time, so that every size is tried.
  [[nodiscard]] bool find_by_adding(change& tried, std::int64_t trial) {
    const double top = trial == 0 ? 0 : trial < 3 ? options_.longest : draw_length(options_.longest);
    const bool alike = trial % 2 == 1;
    tried.last = sample_lengths{std::vector<double>(static_cast<std::size_t>(options_.axes), top)};
    for (batch_shape shape; shape.size() < options_.max_count; shape.add(tried.last)) {
      for (int axis = 0; axis < options_.axes && !alike; ++axis) tried.last[axis] = draw_length(top);
      if (fault_of(tried, shape)) return true;
      tried.others.push_back(tried.last);
    }
    return false;
  }

  /// Stretches one sample from 0 to the longest by 2% at a time, so that a drop at a threshold is not stepped over.
  [[nodiscard]] bool find_by_growing(change& tried) {
    tried.others.resize(random_.below(tried.others.size()) >> random_.below(8));
    const batch_shape shape = shape_of_all(tried.others);
    const int axis = static_cast<int>(random_.below(static_cast<std::uint64_t>(options_.axes)));
    for (tried.last[axis] = 0; tried.last[axis] < options_.longest;) {
      tried.from = tried.last;
      const double stretched = product(tried.last[axis], 1 + random_.unit() / 50) + options_.longest / 1e6;
      tried.last[axis] = std::min(stretched, options_.longest);
      if (fault_of(tried, shape)) return true;
    }
    return false;
  }

  [[nodiscard]] change shrunk(change best) const {
    const std::optional<cost_fault> fault = fault_of(best);
    const auto still_fails = [&] {
      return (!best.from || holds(best.last, *best.from)) && fault && fault_of(best) == fault;
    };
    const auto simplify = [&](sample_lengths& sample) {
      for (int axis = 0; axis < sample.axes(); ++axis) {
        const double original = sample[axis];
        for (const double simpler : {0.0, 1.0, 2.0, 10.0, 100.0, std::floor(original), std::ceil(original), original}) {
          sample[axis] = std::min(simpler, options_.longest);
          if (simpler == original || still_fails()) break;
        }
      }
    };
    // Simpler lengths can let more samples go, and fewer samples allow simpler lengths.
    for (int round = 0; round < 3; ++round) {
      for (std::ptrdiff_t run = std::ssize(best.others); run > 0; run /= 2) {
        for (std::ptrdiff_t end = std::ssize(best.others); end >= run; end -= run) {
          const std::vector<sample_lengths> kept = best.others;
          best.others.erase(best.others.begin() + (end - run), best.others.begin() + end);
          if (!still_fails()) best.others = kept;
        }
      }
      for (sample_lengths& sample : best.others) simplify(sample);
      if (best.from) simplify(*best.from);
      simplify(best.last);
    }
    return best;
  }

  /// Such as "[64 x 1, 5] costs 69".
  [[nodiscard]] std::string priced(const std::vector<sample_lengths>& samples) const {
    std::string text;
    for (auto run = samples.begin(); run != samples.end();) {
      const auto end = std::find_if(run, samples.end(), [&](const sample_lengths& other) { return other != *run; });
      text += concat(text.empty() ? "" : ", ", end - run > 2 ? concat(end - run, " x ") : "", describe(*run));
      run = end - run > 2 ? end : run + 1;
    }
    return concat('[', text, "] costs ", cost_(shape_of_all(samples)));
  }

  [[nodiscard]] counterexample report(const change& found) const {
    counterexample result{fault_of(found).value_or(cost_fault::not_repeatable), found.others, {}, {}};
    result.samples.push_back(found.last);
    const std::string batch = priced(result.samples);
    if (result.fault == cost_fault::not_finite || result.fault == cost_fault::negative) {
      result.message = concat("a cost must be finite and at least 0, but ", batch);
    } else if (result.fault == cost_fault::not_repeatable) {
      result.message = concat("a cost must depend on the shape alone, but ", batch, ", then ", priced(result.samples));
    } else {
      result.before = found.others;
      if (found.from) result.before.push_back(*found.from);
      result.message = concat("a cost must not fall when a sample ", found.from ? "grows" : "is added", ", but ",
                              priced(result.before), " and ", batch);
    }
    return result;
  }

  cost_function cost_;
  check_options options_;
  random_engine random_;
};

SNUGBATCH_INLINE std::optional<counterexample> first_fault(const term_list& terms, const check_options& options) {
  for (const limit_term& term : terms) {
    if (!term.is_users()) continue;
    if (auto found = cost_checker{term.function, options}.search()) return found;
  }
  return std::nullopt;
}

SNUGBATCH_INLINE void validate(const check_options& options) {
  check_axes(options.axes);
  if (checked_positive(options.longest, "longest", "give the longest length in your data") > largest_length ||
      options.longest < 1 / largest_length) {
    throw_invalid_argument("`longest` must be from 1e-100 to 1e100, got ", options.longest);
  }
  if (options.max_count < 1 || options.max_count > 10'000) {
    throw_invalid_argument("`max_count` must be from 1 to 10000 for a check, got ", options.max_count);
  }
  if (options.trials < 1) throw_invalid_argument("`trials` must be at least 1, got ", options.trials);
}

}  // namespace snugbatch::detail
