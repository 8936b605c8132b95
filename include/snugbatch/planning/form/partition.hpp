#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <utility>
#include <vector>

#include <snugbatch/core/largest_queue.hpp>
#include <snugbatch/planning/form/epoch_batcher.hpp>
#include <snugbatch/planning/level/level.hpp>

// `partition`: each label's samples are batched apart.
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

class partition_batcher final : public epoch_batcher {
 public:
  explicit partition_batcher(const form_request& request)
      : config_{&request.config}, table_{request.samples.table.get()}, unit_{by_step() ? options().world_size : 1} {
    for (index_vector& members : members_by_label(request.samples, options().partition)) {
      if (members.empty()) continue;
      part& added = parts_.emplace_back(part_of(request.samples, std::move(members)));
      // The caller's order is of the whole input, so the builder needs to know where the samples are in that.
      added.members = added.samples.origins.value();
      for (std::uint32_t& sample : added.samples.origins.value()) sample = request.samples.origin(sample);
      added.own_batcher.emplace(
          form_request{request.input, added.samples, request.config, request.settled, mix(request.seed, parts_.size())},
          unit_);
    }
    const std::int64_t update = options().tail == tail_policy::uneven ? 1 : config_->batches_per_update();
    const std::int64_t batches = size().batches;
    change_to((options().tail == tail_policy::drop ? batches / update : divide_up(batches, update)) * update);
  }

  [[nodiscard]] draft_size size() const override {
    draft_size all{.batches = fillers_};
    for (const part& each : parts_) {
      const draft_size own = each.batcher().size();
      all = {all.batches + own.batches, all.full_batches + own.full_batches, all.left_out + own.left_out};
    }
    return all;
  }

  /// The labels with the most batches gain or lose first.
  void change_to(std::int64_t batches) override {
    fillers_ = 0;
    std::int64_t lacking = batches - size().batches;
    std::vector<std::int64_t> targets;
    for (const part& each : parts_) targets.push_back(each.batcher().size().batches);
    lacking = share_out(lacking, 1, targets);
    // Then with fillers, as long as each step has a sample.
    if (by_step()) lacking = share_out(lacking, unit_, targets);
    if (lacking > 0 && !parts_.empty()) (by_step() ? targets.front() : fillers_) += lacking;
    for (std::size_t at = 0; at < parts_.size(); ++at) parts_[at].own_batcher.value().change_to(targets[at]);
    // A label may lose all its batches where it was to lose some.
    const std::int64_t over = size().batches % config_->batches_per_update();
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
      if (own.batcher().size().batches == 0) continue;
      const draft formed = own.batcher().make({mix(seeds.of_plan, at)});
      // As in a stream's window, the work of making steps is in step with the number of samples.
      const step_context context{formed, own.samples, *config_, {.more_input_follows = true}};
      const double scale = ratio(sum_of_axes(own.samples.table->longest()), sum_of_axes(table_->longest()));
      for (const std::uint32_t batch : in_order(context)) {
        const index_span samples = formed.batches[batch].of(formed.order);
        all.batches.push_back({static_cast<std::uint32_t>(all.order.size()), formed.batches[batch].size});
        all.times.push_back(formed.times[batch]);
        outlines.push_back(context.outlines()[batch]);
        outlines.back().total = static_cast<float>(product(outlines.back().total, scale));
        outlines.back().length = static_cast<float>(product(outlines.back().length, scale));
        if (std::cmp_greater_equal(batch, std::ssize(formed.batches) - formed.fillers)) {
          fillers.emplace_back(all.batches.size() - 1, own.members[samples.front()]);
          continue;
        }
        all.order.resize(all.order.size() + samples.size());
        std::ranges::transform(samples, all.order.end() - std::ssize(samples),
                               [&](std::uint32_t sample) { return own.members[sample]; });
      }
    }
    // Under `min_count`, no batch can be split.
    while (options().min_count > 1 && !all.batches.empty() && std::ssize(all.batches) < size().batches) {
      fillers.emplace_back(all.batches.size(), all.order.front());
      all.add(1, all.times.front());
      outlines.push_back(outlines.front());
    }
    for (const auto& [batch, sample] : fillers) all.make_filler(batch, sample);
    if (std::ssize(all.batches) < size().batches) {
      fill_target(all, size().batches, 1, *config_->limits, *table_);
    } else {
      all.outlines = std::move(outlines);
    }
    return all;
  }

 private:
  struct part {
    explicit part(measured_samples own) : samples{std::move(own)} {}
    [[nodiscard]] const plain_batcher& batcher() const { return own_batcher.value(); }

    measured_samples samples;
    index_vector members;  ///< Positions among all the measured samples.
    std::optional<plain_batcher> own_batcher;
  };

  /// Changes the labels' `targets` by `lacking` batches in all, to at most `batches_each` for each sample. Returns what
  /// is still lacking.
  std::int64_t share_out(std::int64_t lacking, std::int64_t batches_each, std::vector<std::int64_t>& targets) const {
    const std::int64_t change = lacking > 0 ? unit_ : -unit_;
    largest_queue next;
    const auto offer = [&](std::size_t at) {
      const std::int64_t first = parts_[at].batcher().size().batches;
      const std::int64_t then = targets[at] + change;
      if (then < 0 || (change > 0 && then > batches_each * (std::ssize(parts_[at].members) / options().min_count)))
        return;
      const std::int64_t changes = (then - first) / change;
      next.push(static_cast<double>(first) / static_cast<double>(changes), at);
    };
    for (std::size_t at = 0; at < parts_.size() && lacking != 0; ++at) offer(at);
    for (; lacking != 0 && !next.empty(); lacking -= change) {
      const std::size_t at = next.pop().second;
      targets[at] += change;
      offer(at);
    }
    return lacking;
  }

  /// One label's batches, in steps if it must have steps of its own.
  [[nodiscard]] index_vector in_order(const step_context& label) const {
    if (!by_step()) return steps_as_formed(label);
    if (label.formed.fillers == 0) return level_steps(label);
    index_vector dealt(label.formed.batches.size());  // The fillers are last, and are spread over the steps.
    const std::size_t steps = dealt.size() / label.ranks();
    for (std::uint32_t batch = 0; batch < dealt.size(); ++batch)
      dealt[batch % steps * label.ranks() + batch / steps] = batch;
    return dealt;
  }

  [[nodiscard]] const sampler_options& options() const noexcept { return config_->options; }
  [[nodiscard]] bool by_step() const noexcept { return options().partition_by == partition_unit::step; }

  const settings* config_;
  const length_table* table_;
  std::int64_t unit_;
  std::deque<part> parts_;
  std::int64_t fillers_ = 0;  ///< By batch, and only once every sample has a batch to itself.
};

}  // namespace snugbatch::detail
