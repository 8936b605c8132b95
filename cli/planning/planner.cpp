#include "cli/planning/planner.hpp"

#include <iterator>
#include <ranges>
#include <utility>
#include <vector>

#include <snugbatch/samplers/streaming_sampler.hpp>

#include "cli/output/plan_file.hpp"

namespace snugbatch::cli {
namespace {

struct feed_iterator {
  using value_type = stream_sample;
  using difference_type = std::ptrdiff_t;

  const stream_sample& operator*() const { return *current; }
  feed_iterator& operator++() {
    current = (*feed)();
    return *this;
  }
  void operator++(int) { ++*this; }
  bool operator==(std::default_sentinel_t /*end*/) const { return !current; }

  const sample_feed* feed = nullptr;
  std::optional<stream_sample> current{};
};

}  // namespace

sampler make_sampler(io::manifest& source, const plan_settings& settings, bool take) {
  try {
    length_table table = take ? length_table{std::move(source.values), source.axes, std::move(source.weights)}
                              : length_table{source.values, source.axes, source.weights};
    return sampler{*settings.kind, std::move(table), settings.limits, settings.options};
  } catch (const sample_error& error) {
    detail::throw_invalid_argument(source.where(error.index()), ": ", error.what());
  }
}

figures measure_stream(const sample_feed& feed, const plan_settings& settings, output_file* file) {
  std::ranges::subrange source{feed_iterator{&feed, feed()}, std::default_sentinel};
  streaming_sampler stream{source, &stream_sample::lengths, settings.limits, settings.options};
  std::vector<std::string_view> ids;
  return measure(stream, settings.epoch, [&](const auto& batches) {
    if (file == nullptr) return;
    for (const auto& each : batches) {
      ids.clear();
      for (const stream_sample& sample : each) {
        if (!sample.id.empty()) ids.emplace_back(sample.id);
      }
      file->write(plan_line(each, each.indices(), ids, settings.options));
    }
  });
}

}  // namespace snugbatch::cli
