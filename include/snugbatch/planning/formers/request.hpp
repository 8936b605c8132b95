#pragma once

#include <memory>
#include <vector>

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

  [[nodiscard]] batch_sizer sizer() const noexcept { return chosen.sizer(samples.table->size()); }
};

struct chosen_former {
  std::unique_ptr<const former> forms;
  std::shared_ptr<const grouping> groups{};  ///< Null if there are no buckets.
  std::vector<padded_shape> fixed_shapes{};
};

}  // namespace snugbatch::detail
