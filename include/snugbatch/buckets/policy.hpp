#pragma once

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <snugbatch/core/arithmetic.hpp>
#include <snugbatch/core/errors.hpp>
#include <snugbatch/core/parse.hpp>

namespace snugbatch {
namespace detail {

/// Checkpoints store these numbers.
enum class edge_rule : std::uint8_t { optimised = 0, mass = 1, count = 2, width = 3, ratio = 4, edges = 5 };

/// A sample's bucket is held in 16 bits.
inline constexpr std::size_t most_buckets = 60'000;

}  // namespace detail

/// Where the edges between buckets go. A bucket is a range of lengths whose samples are batched together, and a length
/// equal to an edge belongs to the lower one. The default optimises the edges on all axes.
///
/// The others, made by the functions in `snugbatch::buckets`, cut the first axis. They make at most 60,000 buckets, and
/// take quantiles from at most 262,144 of the samples.
class bucket_policy {
 public:
  bucket_policy() = default;
  bucket_policy(detail::edge_rule rule, std::vector<double> values) : rule_{rule}, values_{std::move(values)} {
    if (const char* needed = unmet_need()) {
      detail::throw_invalid_argument("`buckets` ", to_string(), " needs ", needed, "; or use auto");
    }
  }

  /// Reads the form that Python and the command line take: `auto`, `mass:N`, `count:N`, `width:X`, `ratio:R` or
  /// `edges:A,B,...`. These are `buckets::optimised`, `equal_mass`, `equal_count`, `fixed_width`, `fixed_ratio` and
  /// `edges`.
  [[nodiscard]] static bucket_policy parse(std::string_view text) {
    if (text == "auto") return {};
    const std::size_t colon = text.find(':');
    for (std::uint8_t rule = 1; colon != std::string_view::npos && rule < names.size(); ++rule) {
      if (text.substr(0, colon) != names[rule]) continue;
      const std::vector<std::string_view> parts = detail::split_list(text.substr(colon + 1));
      std::vector<double> values;
      for (const std::string_view part : parts) {
        if (const auto value = detail::parse_decimal(detail::trimmed(part))) values.push_back(*value);
      }
      if (values.size() == parts.size()) return {detail::edge_rule{rule}, values};
    }
    detail::throw_invalid_argument("`buckets` must be auto, mass:N, count:N, width:X, ratio:R or edges:A,B,..., got '",
                                   text, "'");
  }

  /// The text that `parse` reads.
  [[nodiscard]] std::string to_string() const {
    std::string text{names[static_cast<std::size_t>(rule_)]};
    for (std::size_t i = 0; i < values_.size(); ++i) text += detail::concat(i == 0 ? ':' : ',', values_[i]);
    return text;
  }

  /// Whether this is the default policy.
  [[nodiscard]] bool optimised() const noexcept { return rule_ == detail::edge_rule::optimised; }

  friend bool operator==(const bucket_policy&, const bucket_policy&) = default;
  friend detail::edge_rule rule_of(const bucket_policy& policy) noexcept { return policy.rule_; }
  friend const std::vector<double>& values_of(const bucket_policy& policy) noexcept { return policy.values_; }

 private:
  static constexpr std::array<std::string_view, 6> names{"auto", "mass", "count", "width", "ratio", "edges"};

  [[nodiscard]] const char* unmet_need() const {
    using detail::edge_rule;
    if (optimised()) return nullptr;
    for (std::size_t i = 0; i < values_.size(); ++i) {
      if (!detail::is_finite(values_[i]) || values_[i] < 0) return "finite numbers that are not negative";
      if (i > 0 && values_[i] < values_[i - 1])
        return rule_ == edge_rule::edges ? "edges in ascending order" : "one number";
    }
    if (rule_ == edge_rule::edges) return values_.size() < detail::most_buckets ? nullptr : "fewer than 60000 edges";
    if (values_.size() != 1) return "one number";
    const double value = values_.front();
    if (rule_ == edge_rule::width) return value > 0 ? nullptr : "a positive width";
    if (rule_ == edge_rule::ratio) return value > 1 ? nullptr : "a ratio above 1";
    return value >= 1 && value == std::floor(value) ? nullptr : "a whole number of buckets, at least 1";
  }

  detail::edge_rule rule_ = detail::edge_rule::optimised;
  std::vector<double> values_;
};

namespace buckets {

/// The edges that waste least while `max_repeat` holds.
[[nodiscard]] inline bucket_policy optimised() { return {}; }

/// The same total length in each bucket, as in Lhotse.
[[nodiscard]] inline bucket_policy equal_mass(std::int64_t buckets) {
  return {detail::edge_rule::mass, {static_cast<double>(buckets)}};
}

/// The same number of samples in each bucket.
[[nodiscard]] inline bucket_policy equal_count(std::int64_t buckets) {
  return {detail::edge_rule::count, {static_cast<double>(buckets)}};
}

/// An edge at each multiple of `width`.
[[nodiscard]] inline bucket_policy fixed_width(double width) { return {detail::edge_rule::width, {width}}; }

/// Each edge `ratio` times the one before, starting from the shortest length above 0.
[[nodiscard]] inline bucket_policy fixed_ratio(double ratio) { return {detail::edge_rule::ratio, {ratio}}; }

/// Your own edges, ascending. Lengths above the last one have a bucket of their own.
[[nodiscard]] inline bucket_policy edges(std::vector<double> edges) {
  return {detail::edge_rule::edges, std::move(edges)};
}

}  // namespace buckets
}  // namespace snugbatch
