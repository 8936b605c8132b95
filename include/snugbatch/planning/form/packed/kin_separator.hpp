#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include <snugbatch/core/largest_queue.hpp>
#include <snugbatch/planning/form/kin_queue.hpp>
#include <snugbatch/planning/form/request.hpp>

namespace snugbatch::detail {

/// Keeps kin apart in packed batches. Each sample that meets its kin moves to the batch with the most room that has
/// none, and so mostly into a gap that another such sample has left.
class kin_separator final : public batch_builder {
 public:
  kin_separator(std::unique_ptr<const batch_builder> packs, const form_request& request)
      : packs_{std::move(packs)},
        table_{request.samples.table},
        limits_{request.config.limits.get()},
        kin_{kin_of(request.samples, request.config.options.keep_apart)} {}

  [[nodiscard]] bool varies() const override { return true; }

  [[nodiscard]] batch_count count(std::uint64_t seed, index_span left_out) const override {
    const draft formed = tightest(seed, left_out);
    if (formed.batches.empty()) return {};
    return {std::ssize(formed.batches), formed.batches.back().size, false};
  }

  [[nodiscard]] std::optional<draft> form(std::uint64_t seed, index_span left_out, std::int64_t target) const override {
    const std::optional<draft> level = packs_->form(seed, left_out, target);
    if (!level) return std::nullopt;
    draft formed = parted(*level);
    if (std::ssize(formed.batches) > target) formed = tightest(seed, left_out);
    return std::ssize(formed.batches) <= target ? std::optional{std::move(formed)} : std::nullopt;
  }

 private:
  struct bin {
    index_vector members;
    batch_shape shape;
  };

  [[nodiscard]] draft tightest(std::uint64_t seed, index_span left_out) const {
    const std::int64_t fewest = packs_->count(seed, left_out).batches;
    return fewest > 0 ? parted(packs_->form(seed, left_out, fewest).value_or(draft{})) : draft{};
  }

  void add(bin& to, std::uint32_t sample) const {
    to.members.push_back(sample);
    to.shape.add(table_->row(sample));
  }

  [[nodiscard]] bool takes(const bin& other, std::uint32_t sample) const {
    batch_shape grown = other.shape;
    grown.add(table_->row(sample));
    return limits_->fits(grown) &&
           std::ranges::none_of(other.members, [&](std::uint32_t mate) { return kin_[mate] == kin_[sample]; });
  }

  [[nodiscard]] draft parted(const draft& packed) const {
    std::vector<bin> bins(packed.batches.size());
    index_vector moving;
    index_vector last_bin(kin_.size(), UINT32_MAX);
    for (std::uint32_t at = 0; at < bins.size(); ++at) {
      for (const std::uint32_t sample : packed.batches[at].of(packed.order)) {
        std::exchange(last_bin[kin_[sample]], at) == at ? moving.push_back(sample) : add(bins[at], sample);
      }
    }
    place(sorted_by(moving, [&](std::uint32_t sample) { return sum_of_axes(table_->row(sample)); }), bins);
    draft formed;
    for (const bin& each : bins) {
      formed.order.insert(formed.order.end(), each.members.begin(), each.members.end());
      formed.add(std::ssize(each.members), limits_->time(each.shape));
    }
    return formed;
  }

  void place(const index_vector& moving, std::vector<bin>& bins) const {
    constexpr std::size_t most_tries = 32;
    largest_queue roomiest;
    const auto offer = [&](std::size_t at) { roomiest.push(-limits_->load(bins[at].shape), at); };
    for (std::size_t at = 0; at < bins.size(); ++at) offer(at);
    std::vector<std::size_t> tried;
    for (const std::uint32_t sample : moving) {
      bool found = false;
      for (; !found && !roomiest.empty() && tried.size() < most_tries; roomiest.pop())
        found = takes(bins[tried.emplace_back(roomiest.top())], sample);
      if (!found) {
        tried.push_back(bins.size());
        bins.emplace_back();
      }
      add(bins[tried.back()], sample);
      for (const std::size_t at : std::exchange(tried, {})) offer(at);
    }
  }

  std::unique_ptr<const batch_builder> packs_;
  std::shared_ptr<const length_table> table_;
  const limit_set* limits_;
  index_vector kin_;
};

}  // namespace snugbatch::detail
