#pragma once

#include <algorithm>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include <snugbatch/constraints/limit_set.hpp>
#include <snugbatch/core/linkage.hpp>

namespace snugbatch::detail {

SNUGBATCH_INLINE limit_set::limit_set(std::vector<limit_term> terms, bool cost_is_time) : terms_{std::move(terms)} {
  // One order, however the limits were written, so that sums round alike and checkpoints compare equal.
  const auto key = [](const limit_term& term) {
    return std::tuple{term.kind, term.options.axis.value_or(-1), term.options.quadratic.value_or(0),
                      term.options.overhead, term.budget};
  };
  for (auto next = terms_.begin(); next != terms_.end(); ++next) {
    const auto before = [&](const limit_term& a, const limit_term& b) { return key(a) < key(b); };
    std::rotate(std::upper_bound(terms_.begin(), next, *next, before), next, next + 1);
  }
  const auto has = [&](term_kind kind) {
    return std::any_of(terms_.begin(), terms_.end(), [&](const limit_term& term) { return term.kind == kind; });
  };
  unpadded_ = has(term_kind::total) && !has(term_kind::padded) && !has(term_kind::table);
  int strongest = 1;
  for (const limit_term& term : terms_) strongest = std::max(strongest, term.claim_to_time(cost_is_time));
  for (const limit_term& term : terms_) {
    if (term.is_limit()) limits_.push_back(term);
    if (term.claim_to_time(cost_is_time) != strongest) continue;
    limit_term& timer = timers_.emplace_back(term);
    if (timer.kind == term_kind::row_time) timer.kind = unpadded_ ? term_kind::total : term_kind::padded;
  }
  if (limits_.empty()) {
    throw_invalid_argument("nothing limits the size of a batch; set `max_padded`, `max_total` or `max_count`");
  }
  if (timers_.empty()) timers_.emplace_back();
}

SNUGBATCH_INLINE std::string limit_set::time_name(int axes) const {
  if (time_kind() == term_kind::time) return "the caller's time model";
  if (time_kind() == term_kind::user) return "the caller's cost";
  const cost_options& options = timers_.front().options;
  return concat(time_kind() == term_kind::total ? "total length" : "count x longest",
                options.quadratic ? ", quadratic" : "", options.overhead > 0 ? ", with overhead" : "",
                fixed_time() > 0 ? ", with a fixed part" : "",
                axes == 1                             ? std::string{}
                : options.axis && timers_.size() == 1 ? concat(", on axis ", *options.axis)
                                                      : ", summed over the axes");
}

}  // namespace snugbatch::detail
