#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include <snugbatch/buckets/choose.hpp>
#include <snugbatch/planning/draw/draw.hpp>
#include <snugbatch/planning/form/batch_builder.hpp>

namespace snugbatch::detail {

/// What has been settled for all the plans of a mixture or a stream, and so binds this one.
struct settled_terms {
  std::vector<padded_shape> shapes{};     ///< Under `max_shapes`.
  repeat_goal usual_goal{};               ///< Where `max_repeat` is not set.
  std::optional<std::int64_t> batches{};  ///< As many are made, unless the samples need more.
  bool holds_copies_back = false;  ///< Batches are filled along an order, in which a second copy of a sample waits.
  bool is_small_part = false;      ///< Of an epoch under a ramp.
};

/// What stage 2 starts from.
struct form_request {
  const length_table& input;
  const measured_samples& samples;
  const settings& config;
  const settled_terms& settled;
  std::uint64_t seed = 0;
  bool more_input_follows = false;

  /// Under `max_shapes`, a stream's first window fixes the shapes for all later ones.
  [[nodiscard]] bool fixes_shapes() const noexcept { return more_input_follows && settled.shapes.empty(); }

  [[nodiscard]] repeat_goal goal() const noexcept {
    return config.options.max_repeat ? repeat_goal{*config.options.max_repeat, std::nullopt} : settled.usual_goal;
  }
  [[nodiscard]] batch_sizer sizer() const noexcept { return config.sizer(samples.table->size()); }
  [[nodiscard]] bucket_request buckets() const noexcept {
    // Each of many labels has few samples, whose buckets are wide anyway, and choosing their edges would take long.
    constexpr std::size_t many_labels = 16;
    const sample_labels& labels = config.options.partition;
    const unsigned coarser_by = labels && column_of(labels).names.size() >= many_labels ? 3
                                : settled.is_small_part                                 ? 2
                                                                                        : 0;
    return {samples.table.get(), &samples.alone, &config.options.buckets, sizer(), goal(), {}, coarser_by};
  }
};

struct builder_choice {
  std::unique_ptr<const batch_builder> builder;
  std::shared_ptr<const grouping> groups{};  ///< Null if there are no buckets.
  std::vector<padded_shape> fixed_shapes{};
};

}  // namespace snugbatch::detail
