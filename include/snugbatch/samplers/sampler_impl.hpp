#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <snugbatch/core/linkage.hpp>
#include <snugbatch/samplers/sampler.hpp>
#include <snugbatch/samplers/sampler_engine.hpp>

namespace snugbatch {

SNUGBATCH_INLINE sampler::sampler(const std::shared_ptr<const length_table>& lengths, const detail::settings& config)
    : engine_{std::make_shared<const detail::sampler_engine>(lengths, config)} {}

SNUGBATCH_INLINE epoch_view sampler::replay(const checkpoint& state, const detail::term_list& earlier) const {
  return told(engine_->replay(position_of(state), earlier));
}

SNUGBATCH_INLINE epoch_view sampler::epoch(std::int64_t number) const { return told(engine_->epoch(number, marks_)); }

SNUGBATCH_INLINE epoch_view sampler::told(epoch_view planned) const {
  if (detail::warnings_are_heard()) {
    teller_.tell(warnings());
    teller_.tell(planned.warnings());
  }
  return planned;
}

SNUGBATCH_INLINE sampler sampler::after(const epoch_view& resumed) const {
  const std::int64_t epoch = resumed.number();
  const std::optional<std::int64_t>& counted = history_of(resumed).updates_before;
  const std::int64_t before = counted ? *counted : total_updates(epoch);
  sampler counting = *this;
  counting.marks_.fill({epoch, before});
  if (epoch < INT64_MAX)
    counting.marks_.back() = {epoch + 1, std::min(before + resumed.updates(), detail::most_updates)};
  return counting;
}

SNUGBATCH_INLINE std::int64_t sampler::total_updates(std::int64_t count) const {
  if (count < 0) detail::throw_invalid_argument("the number of `epochs` must be at least 0, got ", count);
  return engine_->updates_before(count, marks_, true);
}

SNUGBATCH_INLINE std::int64_t sampler::steps() const noexcept { return engine_->steps(); }

SNUGBATCH_INLINE std::int64_t sampler::updates() const noexcept {
  return engine_->epochs().steps() / options().accumulate;
}

SNUGBATCH_INLINE sampler_kind sampler::kind() const noexcept { return engine_->epochs().config().kind; }

SNUGBATCH_INLINE const sampler_options& sampler::options() const noexcept { return engine_->epochs().config().options; }

SNUGBATCH_INLINE const length_table& sampler::lengths() const noexcept { return *engine_->epochs().input(); }

SNUGBATCH_INLINE std::string sampler::time_model() const {
  return engine_->epochs().config().limits->time_name(lengths().axes());
}

SNUGBATCH_INLINE std::vector<double> sampler::bucket_edges() const {
  std::vector<double> edges;
  if (const detail::grouping* groups = engine_->epochs().usual().groups()) {
    for (const detail::bucket& each : groups->buckets) edges.push_back(each.top[0]);
  }
  std::sort(edges.begin(), edges.end());
  edges.erase(std::unique(edges.begin(), edges.end()), edges.end());
  return edges;
}

SNUGBATCH_INLINE std::vector<std::string> sampler::warnings() const {
  std::vector<std::string> found = detail::warnings_of_losses(engine_->epochs());
  for (std::string& repeats : detail::warnings_of_repeats(engine_->epochs().usual()))
    found.push_back(std::move(repeats));
  return found;
}

}  // namespace snugbatch
