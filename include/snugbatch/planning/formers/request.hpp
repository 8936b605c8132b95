#pragma once

#include <memory>
#include <vector>

#include <snugbatch/buckets/choose.hpp>
#include <snugbatch/planning/formers/former.hpp>
#include <snugbatch/planning/measure.hpp>

namespace snugbatch::detail {

/// What a sampler's former is chosen from.
struct former_request {
  const length_table& input;
  const measured_samples& samples;
  const settings& chosen;
  /// Under `max_shapes`, a stream's first window fixes the shapes for all later ones.
  const std::vector<padded_shape>& fixed_shapes;
  bool fixes_shapes = false;
  repeat_goal usual_goal{};        ///< Where `max_repeat` is not set.
  bool holds_copies_back = false;  ///< Batches are filled along an order, in which a second copy of a sample waits.

  [[nodiscard]] repeat_goal goal() const noexcept {
    return chosen.options.max_repeat ? repeat_goal{*chosen.options.max_repeat, std::nullopt} : usual_goal;
  }
  [[nodiscard]] batch_sizer sizer() const noexcept { return chosen.sizer(samples.table->size()); }
  [[nodiscard]] bucket_request buckets() const noexcept {
    // Each of many labels has few samples, whose buckets are wide anyway, and choosing their edges would take long.
    constexpr std::size_t many_labels = 16;
    const sample_labels& labels = chosen.options.partition;
    const unsigned coarser_by = labels && column_of(labels).names.size() >= many_labels ? 3 : 0;
    return {samples.table.get(), &samples.alone, &chosen.options.buckets, sizer(), goal(), {}, coarser_by};
  }
};

struct chosen_former {
  std::unique_ptr<const former> forms;
  std::shared_ptr<const grouping> groups{};  ///< Null if there are no buckets.
  std::vector<padded_shape> fixed_shapes{};
};

}  // namespace snugbatch::detail
