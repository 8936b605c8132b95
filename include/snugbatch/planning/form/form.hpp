#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>

#include <snugbatch/planning/form/copies.hpp>
#include <snugbatch/planning/form/partition.hpp>
#include <snugbatch/planning/form/unequal/unequal_batcher.hpp>
#include <snugbatch/planning/form/updates/update_batcher.hpp>

// Stage 2, form: fill batches under the limits, as many as make whole updates.
namespace snugbatch::detail {

template <class Batcher>
std::unique_ptr<epoch_batcher> make_batcher(const form_request& request) {
  return std::make_unique<Batcher>(request);
}

using batcher_pass = pass<std::unique_ptr<epoch_batcher>(const form_request&)>;

/// The first that applies is run. The last two use the sampler's row in builders.hpp.
inline constexpr std::array batcher_passes{
    batcher_pass{[](const settings& config) { return config.options.update_samples.has_value(); },
                 make_batcher<update_batcher>},
    batcher_pass{[](const settings& config) { return config.has_unequal_ranks(); }, make_batcher<unequal_batcher>},
    batcher_pass{[](const settings& config) { return static_cast<bool>(config.options.partition); },
                 make_batcher<partition_batcher>},
    batcher_pass{always, make_batcher<plain_batcher>},
};

/// Settles what all epochs share, the number of batches above all. The result points into the request's parts.
[[nodiscard]] inline std::unique_ptr<epoch_batcher> prepare_batches(const form_request& request) {
  std::unique_ptr<epoch_batcher> batcher = first_that_applies(batcher_passes, request.config)(request);
  const std::optional<std::int64_t>& wanted = request.settled.batches;
  if (wanted && !request.samples.table->empty() &&
      (*wanted > batcher->size().batches || request.config.options.tail == tail_policy::drop)) {
    batcher->change_to(*wanted);
  }
  return batcher;
}

}  // namespace snugbatch::detail
