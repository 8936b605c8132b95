#include "cli/planning/planner.hpp"

#include <iterator>
#include <utility>
#include <vector>

#include <snugbatch/samplers/streaming_sampler.hpp>

namespace snugbatch::cli {
namespace {

/// A feed as a range that can be walked once.
class feed_range {
 public:
  class iterator {
   public:
    using value_type = stream_sample;
    using difference_type = std::ptrdiff_t;

    iterator() = default;
    explicit iterator(feed_range& range) : range_{&range} { ++*this; }

    stream_sample& operator*() const { return *range_->current_; }
    iterator& operator++() {
      range_->current_ = (*range_->feed_)();
      return *this;
    }
    void operator++(int) { ++*this; }
    bool operator==(std::default_sentinel_t /*end*/) const { return !range_->current_; }

   private:
    feed_range* range_ = nullptr;
  };

  explicit feed_range(const sample_feed& feed) : feed_{&feed} {}

  [[nodiscard]] iterator begin() { return iterator{*this}; }
  [[nodiscard]] static std::default_sentinel_t end() { return {}; }

 private:
  const sample_feed* feed_;
  std::optional<stream_sample> current_;
};

}  // namespace

void throw_located(const sample_error& error, const std::string& where) {
  detail::throw_invalid_argument(where, ": ", error.what());
}

sampler make_sampler(sampler_kind kind, io::manifest& source, const runtime_limits& limits,
                     const sampler_options& options, bool take) {
  try {
    length_table table = take ? length_table{std::move(source.values), source.axes, std::move(source.weights)}
                              : length_table{source.values, source.axes, source.weights};
    return sampler{kind, std::move(table), limits, options};
  } catch (const sample_error& error) {
    throw_located(error, source.where(error.index()));
  }
}

plan plan_epoch(const sampler& planner, std::int64_t epoch) { return static_cast<const plan&>(planner.epoch(epoch)); }

figures measure_epoch(const sampler& planner, std::int64_t epoch, std::int64_t accumulate) {
  return detail::measure_in_updates(planner, epoch, accumulate);
}

figures measure_stream(const sample_feed& feed, const runtime_limits& limits, const sampler_options& options,
                       std::int64_t epoch, const batch_handler& on_batch) {
  feed_range source{feed};
  streaming_sampler stream{source, &stream_sample::lengths, limits, options};
  std::vector<std::string_view> ids;
  return measure(stream, epoch, [&](const auto& batches) {
    if (!on_batch) return;
    for (const auto& each : batches) {
      ids.clear();
      for (const stream_sample& sample : each) ids.emplace_back(sample.id);
      on_batch(each, each.indices(), ids);
    }
  });
}

}  // namespace snugbatch::cli
