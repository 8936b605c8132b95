#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include <snugbatch/planning/draft.hpp>
#include <snugbatch/planning/draw/draw.hpp>

namespace snugbatch::detail {

/// Batches are sized on trust that a cost never falls. The caller's may, so each batch is priced once as it really is.
inline void verify_users_costs(const draft& formed, const measured_samples& samples, const settings& config) {
  const limit_set& limits = *config.limits;
  const std::vector<double>& memory = config.options.rank_memory;
  for (const limit_term& limit : limits.limits()) {
    if (!limit.is_users()) continue;
    for (std::size_t at = 0; at < formed.batches.size(); ++at) {
      if (formed.batches[at].begin >= std::ssize(formed.order) - formed.fillers) continue;
      const index_span members = formed.batches[at].of(formed.order);
      const double budget = product(limit.budget, memory.empty() ? 1 : memory[at % memory.size()]);
      if (std::binary_search(samples.alone.begin(), samples.alone.end(), members.front())) continue;
      const batch_shape shape = shape_at(*samples.table, members);
      const double cost = limit.cost(shape);
      // A test such as `size <= 10` can hide in a std::function, and then costs 0 just where it fails.
      const bool vanished = cost == 0 && limit.cost(shape_at(*samples.table, members.first(1))) > 0;
      if (within_budget(cost / budget / limits.headroom()) && !vanished) continue;
      throw_invalid_argument("`cost` gives ", cost, " for a batch of ", shape.size(), " samples of up to ",
                             shape.longest(),
                             vanished ? ", less than for one of them"
                                      : concat(", over `max_cost` ", budget, ", though a larger batch fitted"),
                             "; a cost must be an amount that never falls when a sample is added or grows");
    }
  }
}

}  // namespace snugbatch::detail
