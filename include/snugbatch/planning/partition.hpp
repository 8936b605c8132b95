#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <queue>
#include <utility>
#include <vector>

#include <snugbatch/planning/drafter.hpp>

// `partition`: each label's samples are batched apart, and the labels are then spread along the epoch.
namespace snugbatch::detail {

[[nodiscard]] inline std::vector<index_vector> members_by_label(const measured_samples& samples,
                                                                const sample_labels& partition) {
  const label_column& labels = column_of(partition);
  std::vector<std::size_t> sizes(labels.names.size());
  for (std::uint32_t sample = 0; sample < samples.table->size(); ++sample)
    ++sizes[labels.codes[samples.origin(sample)]];
  std::vector<index_vector> members(sizes.size());
  constexpr std::size_t ahead = 16;  // The processor follows only a few lists by itself.
  std::vector<std::uint32_t*> ends;
  for (std::size_t label = 0; label < sizes.size(); ++label) {
    members[label].resize(sizes[label] + ahead);
    ends.push_back(members[label].data());
  }
  const std::size_t count = samples.table->size();
  for (std::uint32_t sample = 0; sample < count; ++sample) {
    std::uint32_t*& end = ends[labels.codes[samples.origin(sample)]];
    prefetch(end + ahead);
    *end++ = sample;
  }
  for (std::size_t label = 0; label < sizes.size(); ++label) members[label].resize(sizes[label]);
  return members;
}

class partition_drafter final : public drafter {
 public:
  partition_drafter(const former_request& request, std::uint64_t seed)
      : settings_{&request.chosen}, table_{request.samples.table.get()}, unit_{by_step() ? options().world_size : 1} {
    for (index_vector& members : members_by_label(request.samples, options().partition)) {
      if (members.empty()) continue;
      part& added = parts_.emplace_back(part_of(request.samples, std::move(members)));
      // The caller's order is of the whole input, so the former needs to know where the samples are in that.
      added.members = added.samples.origins.value();
      for (std::uint32_t& sample : added.samples.origins.value()) sample = request.samples.origin(sample);
      added.drafts.emplace(former_request{request.input, added.samples, request.chosen, request.fixed_shapes, false,
                                          request.usual_goal, request.holds_copies_back},
                           mix(seed, parts_.size()), false, unit_);
    }
    const std::int64_t update = options().tail == tail_policy::uneven ? 1 : settings_->batches_per_update();
    const std::int64_t batches = size().batches;
    change_to((options().tail == tail_policy::drop ? batches / update : divide_up(batches, update)) * update);
  }

  [[nodiscard]] draft_size size() const override {
    draft_size all{.batches = fillers_};
    for (const part& each : parts_) {
      const draft_size own = each.drafter().size();
      all = {all.batches + own.batches, all.full_batches + own.full_batches, all.left_out + own.left_out};
    }
    return all;
  }

  /// The labels with the most batches gain or lose first.
  void change_to(std::int64_t batches) override {
    fillers_ = 0;
    std::int64_t lacking = batches - size().batches;
    std::vector<std::int64_t> targets;
    for (const part& each : parts_) targets.push_back(each.drafter().size().batches);
    lacking = share_out(lacking, 1, targets);
    // Then with fillers, as long as each step has a sample.
    if (by_step()) lacking = share_out(lacking, unit_, targets);
    if (lacking > 0 && !parts_.empty()) (by_step() ? targets.front() : fillers_) += lacking;
    for (std::size_t at = 0; at < parts_.size(); ++at) parts_[at].drafts.value().change_to(targets[at]);
    // A label may lose all its batches where it was to lose some.
    const std::int64_t over = size().batches % settings_->batches_per_update();
    if (options().tail == tail_policy::drop && over != 0) change_to(size().batches - over);
  }

  [[nodiscard]] draft make(const epoch_seeds& seeds) const override {
    draft all;
    all.in_steps = by_step();
    all.order.reserve(table_->size());
    std::vector<batch_outline> outlines;
    std::vector<std::pair<std::size_t, std::uint32_t>> fillers;
    for (std::size_t at = 0; at < parts_.size(); ++at) {
      const part& own = parts_[at];
      if (own.drafter().size().batches == 0) continue;
      const draft made = own.drafter().make({mix(seeds.of_plan, at)});
      // As in a stream's window, the work of making steps is in step with the number of samples.
      const epoch_context context{.made = made, .table = *own.samples.table, .chosen = *settings_, .carries = true};
      const double scale = ratio(sum_of_axes(own.samples.table->longest()), sum_of_axes(table_->longest()));
      for (const std::uint32_t batch : in_order(context)) {
        const index_span samples = made.batches[batch].of(made.order);
        all.batches.push_back({static_cast<std::uint32_t>(all.order.size()), made.batches[batch].size});
        all.times.push_back(made.times[batch]);
        outlines.push_back(context.outlines()[batch]);
        outlines.back().total = static_cast<float>(product(outlines.back().total, scale));
        outlines.back().length = static_cast<float>(product(outlines.back().length, scale));
        if (std::cmp_greater_equal(batch, std::ssize(made.batches) - made.fillers)) {
          fillers.emplace_back(all.batches.size() - 1, own.members[samples.front()]);
          continue;
        }
        all.order.resize(all.order.size() + samples.size());
        std::ranges::transform(samples, all.order.end() - std::ssize(samples),
                               [&](std::uint32_t sample) { return own.members[sample]; });
      }
    }
    for (const auto& [batch, sample] : fillers) all.make_filler(batch, sample);
    if (fillers_ > 0) {
      fill_target(all, size().batches, 1, *settings_->limits, *table_);
    } else {
      all.outlines = std::move(outlines);
    }
    return all;
  }

 private:
  struct part {
    explicit part(measured_samples own) : samples{std::move(own)} {}
    [[nodiscard]] const plain_drafter& drafter() const { return drafts.value(); }

    measured_samples samples;
    index_vector members;  ///< Positions among all the measured samples.
    std::optional<plain_drafter> drafts;
  };

  /// Changes the labels' `targets` by `lacking` batches in all, to at most `batches_each` for each sample. Returns what
  /// is still lacking.
  std::int64_t share_out(std::int64_t lacking, std::int64_t batches_each, std::vector<std::int64_t>& targets) const {
    const std::int64_t change = lacking > 0 ? unit_ : -unit_;
    std::priority_queue<std::pair<double, std::size_t>> next;
    const auto offer = [&](std::size_t at) {
      const std::int64_t first = parts_[at].drafter().size().batches;
      const std::int64_t then = targets[at] + change;
      if (then < 0 || (change > 0 && then > batches_each * std::ssize(parts_[at].members))) return;
      const std::int64_t changes = (then - first) / change;
      next.emplace(static_cast<double>(first) / static_cast<double>(changes), at);
    };
    for (std::size_t at = 0; at < parts_.size() && lacking != 0; ++at) offer(at);
    for (; lacking != 0 && !next.empty(); lacking -= change) {
      const std::size_t at = next.top().second;
      next.pop();
      targets[at] += change;
      offer(at);
    }
    return lacking;
  }

  /// One label's batches, in steps if it must have steps of its own.
  [[nodiscard]] index_vector in_order(const epoch_context& label) const {
    if (!by_step()) return steps_as_formed(label);
    if (label.made.fillers == 0) return parts_for(*settings_).make_steps(label);
    index_vector dealt(label.made.batches.size());  // The fillers are last, and are spread over the steps.
    const std::size_t steps = dealt.size() / label.ranks();
    for (std::uint32_t batch = 0; batch < dealt.size(); ++batch)
      dealt[batch % steps * label.ranks() + batch / steps] = batch;
    return dealt;
  }

  [[nodiscard]] const sampler_options& options() const noexcept { return settings_->options; }
  [[nodiscard]] bool by_step() const noexcept { return options().partition_by == partition_unit::step; }

  const settings* settings_;
  const length_table* table_;
  std::int64_t unit_;
  std::deque<part> parts_;
  std::int64_t fillers_ = 0;  ///< By batch, and only once every sample has a batch to itself.
};

/// Spaces each label's updates evenly along the epoch, in the order that they had. An update of several labels counts
/// for the rarest. The updates that `worst_first` has filled stay in front, and a ragged step stays last.
inline void interleave_labels(index_vector& schedule, const epoch_context& epoch, const measured_samples& samples) {
  const label_column& labels = column_of(epoch.options().partition);
  index_vector label_of_batch;
  for (const slot batch : epoch.made.batches)
    label_of_batch.push_back(labels.codes[samples.origin(epoch.made.order[batch.begin])]);
  const auto label_at = [&](std::uint32_t batch) { return label_of_batch[batch]; };
  std::vector<std::int64_t> batches(labels.names.size());
  for (const std::uint32_t batch : schedule) ++batches[label_at(batch)];

  const std::size_t size = epoch.ranks() * epoch.accumulate();
  const bool pins = epoch.options().worst_first && epoch.opens;
  const std::size_t pinned = pins ? most_worst_updates(epoch.chosen, epoch.table.axes()) : 0;
  index_vector owners(schedule.size() / size);
  std::vector<double> totals(batches.size());
  for (std::size_t update = pinned; update < owners.size(); ++update) {
    const auto rarity = [&](std::uint32_t batch) { return std::pair{batches[label_at(batch)], label_at(batch)}; };
    owners[update] = label_at(std::ranges::min(std::span{schedule}.subspan(update * size, size), {}, rarity));
    ++totals[owners[update]];
  }
  std::vector<double> done(batches.size());
  random_engine random{mix(epoch.seed, 2)};
  for (double& offset : done) offset = random.unit();
  std::vector<double> earliness(owners.size(), 2);
  for (std::size_t update = pinned; update < owners.size(); ++update) {
    earliness[update] = 1.5 - done[owners[update]]++ / totals[owners[update]];
  }
  permute_blocks(schedule, largest_first(earliness), size);
}

}  // namespace snugbatch::detail
