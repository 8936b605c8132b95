#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include <snugbatch/checkpoint/saved_settings.hpp>
#include <snugbatch/planning/planner.hpp>

// Makes a record's plan again, to learn what has been seen. Known lengths and streams share it.
namespace snugbatch::detail {

struct replayed {
  std::shared_ptr<const planner> planned_by;
  std::shared_ptr<const plan_data> data;
  /// The plan is that of the sampler's own settings, perhaps under another planner, and so can go on.
  bool goes_on = false;
};

/// The planner for a plan of which nothing has been taken. A state that names none is release 0.1's.
[[nodiscard]] inline std::int64_t planner_at_start(const position& saved, const saved_settings& mine) {
  const bool is_newer = mine.kind == sampler_kind::custom || mine.kept_apart != 0 ||
                        mine.options.step_lengths == step_mixing::mixed || !mine.options.rank_memory.empty() ||
                        !mine.options.rank_speed.empty() || mine.options.ramp != budget_ramp{} ||
                        mine.options.curriculum > 0 || mine.options.min_count > 1;
  if (saved.records.empty()) return is_newer ? mine.planner() : 1;
  const saved_settings& stored = saved.records.back().settings;
  return same_but_for_planner(stored, mine) ? stored.planner() : mine.planner();
}

[[noreturn]] inline void throw_replays_otherwise(const saved_settings& stored) {
  const auto has = [&](term_kind kind) {
    return std::ranges::any_of(stored.terms, [&](const saved_term& term) { return term.kind == kind; });
  };
  if (stored.kind == sampler_kind::custom) {
    if (has(term_kind::user) || has(term_kind::time)) throw_other_cost("`order`, `cost` or `time_model`");
    throw_other_order();
  }
  if (has(term_kind::user)) throw_other_cost(has(term_kind::time) ? "`cost` or `time_model`" : "`cost`");
  if (has(term_kind::time)) throw_other_cost("`time_model`");
  throw checkpoint_error{checkpoint_fault::altered,
                         "the checkpoint's plan comes out differently here, so there is no telling what has been "
                         "seen; build both programs without -ffast-math, or start a new epoch"};
}

/// Offers `matches(settings, is_mine)` the settings that may be the stored ones, until it accepts some. `earlier` holds
/// the caller's functions from before a change. A few answers cannot tell all functions apart, so each is tried.
template <class Test>
void find_settings(const saved_settings& stored, const settings& mine, const std::vector<limit_term>& earlier,
                   const sample_lengths& probe, const Test& matches) {
  const auto matches_with = [&](std::vector<limit_term> first, const std::vector<limit_term>& second) {
    first.insert(first.end(), second.begin(), second.end());
    settings restored = restore_settings(stored, first, probe, mine);
    // A checkpoint holds no `weight_axis`, though shares by length depend on it, so each is tried, from one's own on.
    const int axes = stored.options.proportions_by == proportion_unit::length ? probe.axes() : 0;
    for (int turn = 0; turn < axes; ++turn) {
      restored.options.weight_axis = (mine.options.weight_axis + turn) % axes;
      if (matches(restored, false)) return true;
    }
    return axes == 0 && matches(restored, false);
  };
  const std::vector<limit_term>& own = mine.limits->terms();
  const bool same = same_but_for_planner(stored, save_settings(mine, probe));
  if (same && matches(with_planner(mine, stored.planner()), true)) return;
  if (!matches_with(earlier, own) && !matches_with(own, earlier)) throw_replays_otherwise(stored);
}

/// `planner_for(settings, is_mine)` plans the record's samples. The run had taken `updates_before` until then.
template <class Planner>
[[nodiscard]] replayed replay_record(const record& taken, std::int64_t epoch, const settings& mine,
                                     const std::vector<limit_term>& earlier, const sample_lengths& probe,
                                     const Planner& planner_for, std::int64_t updates_before = 0) {
  replayed found;
  find_settings(taken.settings, mine, earlier, probe, [&](const settings& config, bool is_mine) {
    found.planned_by = planner_for(config, is_mine);
    found.data = found.planned_by->make(epoch, updates_before);
    found.goes_on = is_mine;
    return taken.steps == 0 || !taken.digest || taken.digest == found.data->digest();
  });
  if (taken.steps > found.data->steps() || found.data->update_start(taken.steps) != taken.steps) {
    throw checkpoint_error{checkpoint_fault::altered,
                           concat("the checkpoint has been altered: it is at step ", taken.steps, " of a plan of ",
                                  found.data->steps(), "; use an earlier one")};
  }
  return found;
}

}  // namespace snugbatch::detail
