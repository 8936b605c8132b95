#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <snugbatch/checkpoint/position.hpp>
#include <snugbatch/checkpoint/stored_options.hpp>
#include <snugbatch/core/random.hpp>
#include <snugbatch/planning/settings.hpp>

namespace snugbatch::detail {

/// A sample's part in the fingerprint of the data. The parts add up, so a stream can carry the sum along.
[[nodiscard]] inline std::uint64_t fingerprint_of(std::uint64_t position, double length) noexcept {
  return scramble(bits_of(length) + (position + 1) * golden_step);
}

/// A cost of the caller's cannot be stored, so it is recognised by its answers for a few batches like `probe`.
[[nodiscard]] inline std::uint64_t fingerprint_of(const limit_term& term, const sample_lengths& probe) {
  if (!term.is_users()) return 0;
  sample_lengths half = probe;
  for (int axis = 0; axis < half.axes(); ++axis)
    half[axis] = std::ceil(probe[axis] / 2) < probe[axis] ? std::ceil(probe[axis] / 2) : 0;
  std::uint64_t hash = 0;
  batch_shape shape;
  for (const sample_lengths& added : {half, probe, half, probe, probe}) {
    shape.add(added);
    // The last bits of an answer may depend on how the caller's code was compiled.
    hash = mix(hash, (bits_of(term.cost(shape)) + (1U << 23U)) >> 24U);
  }
  return hash;
}

inline constexpr std::uint64_t keep_apart_salt = 3;

/// A stream that has read nothing has no `probe`, and no need to recognise a cost.
[[nodiscard]] inline saved_settings save_settings(const settings& config, const std::optional<sample_lengths>& probe) {
  saved_settings saved{config.kind, {}, {}};
  for (const limit_term& term : config.limits->terms()) {
    saved.terms.push_back(
        {term.kind, term.budget, term.options, probe ? fingerprint_of(term, *probe) : 0, term.sizes, term.fixed});
  }
  for_each_stored_option(
      [&](const char* /*name*/, auto field, const auto& /*usual*/) { saved.options.*field = config.options.*field; });
  saved.options.planner = config.planner();
  saved.kept_apart = fingerprint_of(config.options.keep_apart, keep_apart_salt);
  return saved;
}

/// Another planner alone is no change of settings: an epoch is finished under the planner that began it.
[[nodiscard]] inline bool same_but_for_planner(const saved_settings& stored, saved_settings mine) {
  mine.options = under_planner(std::move(mine.options), stored.planner());
  return stored == mine;
}

[[noreturn]] inline void throw_other_cost(std::string_view functions) {
  throw checkpoint_error{checkpoint_fault::other_cost, "the checkpoint was saved under another ", functions,
                         ", which is needed to tell what has been seen; keep that function until the epoch ends "
                         "(its budget may change), or give the earlier limits to resume()"};
}

[[noreturn]] inline void throw_other_order() {
  throw checkpoint_error{checkpoint_fault::other_cost,
                         "the checkpoint was saved under another `order`, which is needed to tell what has been seen; "
                         "keep that function until the epoch ends, or start a new epoch"};
}

/// Rebuilds stored settings, taking the caller's own costs from among `at_hand`.
[[nodiscard]] inline settings restore_settings(const saved_settings& saved, const std::vector<limit_term>& at_hand,
                                               const sample_lengths& probe, const settings& mine) {
  if (saved.kind == sampler_kind::custom && !mine.order) throw_other_order();
  std::vector<limit_term> terms;
  for (const saved_term& stored : saved.terms) {
    limit_term& term = terms.emplace_back(
        limit_term{stored.kind, stored.budget, stored.options, {}, stored.sizes, false, stored.fixed});
    if (!term.is_users()) continue;
    const auto same = std::find_if(at_hand.begin(), at_hand.end(), [&](const limit_term& other) {
      return other.is_users() && fingerprint_of(other, probe) == stored.fingerprint;
    });
    if (same == at_hand.end()) throw_other_cost(term.kind == term_kind::time ? "`time_model`" : "`cost`");
    term.function = same->function;
  }
  sampler_options options = saved.options;
  options.partition = mine.options.partition;  // Labels are part of the data.
  options.source_labels = mine.options.source_labels;
  if (saved.kept_apart != 0) {
    options.keep_apart = mine.options.keep_apart;
    if (fingerprint_of(options.keep_apart, keep_apart_salt) != saved.kept_apart) {
      throw checkpoint_error{
          checkpoint_fault::other_data,
          "the checkpoint was saved with other labels in `keep_apart`, which are needed to tell what "
          "has been seen; keep them until the epoch ends, or start a new epoch"};
    }
  }
  return checked_settings(saved.kind, limit_set{std::move(terms)}, std::move(options),
                          saved.kind == sampler_kind::custom ? mine.order : order_function{});
}

/// What a caller should know when the rest of an epoch is planned under other settings.
[[nodiscard]] inline std::vector<std::string> describe_change(const saved_settings& before, const saved_settings& now) {
  const sampler_options& old = before.options;
  if (old.update_samples || now.options.update_samples) {
    if (old.update_samples == now.options.update_samples) return {};
    return {"`update_samples` has changed, and with it the size of an update; adjust the learning rate"};
  }
  const std::int64_t old_batches = old.world_size * old.accumulate;
  const std::int64_t batches = now.options.world_size * now.options.accumulate;
  if (old_batches != batches) {
    return {concat("an update now has ", batches, " batches and had ", old_batches,
                   "; change `accumulate` to keep its size, or adjust the learning rate")};
  }
  const auto limits_of = [](saved_settings saved) {
    std::erase_if(saved.terms, [](const saved_term& term) { return !limit_term{term.kind}.is_limit(); });
    return saved.terms;
  };
  if (limits_of(before) == limits_of(now)) {
    if (old.rank_memory == now.options.rank_memory && old.rank_speed == now.options.rank_speed) return {};
    return {
        "`rank_memory` or `rank_speed` has changed, which may change the size of an update; check the learning rate"};
  }
  return {
      "the limits have changed, and with them the size of an update; change `accumulate` to make up for it, or "
      "adjust the learning rate"};
}

}  // namespace snugbatch::detail
