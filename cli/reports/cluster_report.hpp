#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <snugbatch/cluster/comparison.hpp>
#include <snugbatch/cluster/sweep.hpp>

namespace snugbatch::cli {

/// All that `snugbatch cluster` found.
struct cluster_report {
  /// Never empty. They differ only in strategy and plan.
  std::vector<cluster::configuration> candidates{};
  /// Steps of equal samples. Empty for a lengths file with no global batch.
  std::vector<cluster::sweep_point> points{};
  bool is_sweep = false;

  /// With a lengths file: each candidate in turn, for each global batch.
  std::vector<cluster::sampler_comparison> epochs{};
  std::string input_name{};
  cluster::epoch_options timing{};
};

[[nodiscard]] std::string cluster_text(const cluster_report& report);
[[nodiscard]] std::string cluster_json(const cluster_report& report);
[[nodiscard]] std::string cluster_page(const cluster_report& report);

// Wording that the text and the page share. Users' names are in it, not yet made printable.

/// "bert on 2 x 8 GPUs (p3.16xlarge)".
[[nodiscard]] std::string cluster_title(const cluster_report& report);

/// "data parallel", "pipeline default".
[[nodiscard]] std::string strategy_label(const std::optional<std::string>& plan);

/// "pipeline default wins: ..." or "nothing wins: ...".
[[nodiscard]] std::string sweep_verdict(const cluster::sweep_point& point);

/// The lengths, and what one profiled sample stands for.
[[nodiscard]] std::string epoch_introduction(const cluster_report& report);

/// How one comparison was batched, or why it cannot run.
[[nodiscard]] std::string epoch_conditions(const cluster::sampler_comparison& comparison);

/// Where bucketing is fastest, against random batches there. Empty if nothing ran.
[[nodiscard]] std::string epoch_verdict(const cluster_report& report);

/// With as many decimals as give bucketing's epoch three digits, so that a column lines up.
[[nodiscard]] std::string hours_text(double hours, const cluster::sampler_comparison& comparison);

[[nodiscard]] std::string samples_an_update(const cluster::epoch_prediction& epoch);

struct epoch_part {
  std::string_view label;
  std::string_view colour;
  double cluster::epoch_prediction::* hours;
};

inline constexpr std::array<epoch_part, 5> epoch_parts{{
    {"real work", "real", &cluster::epoch_prediction::real_hours},
    {"padding", "padding", &cluster::epoch_prediction::padding_hours},
    {"waiting", "idle", &cluster::epoch_prediction::waiting_hours},
    {"communication", "communication", &cluster::epoch_prediction::communication_hours},
    {"bubble", "bubble", &cluster::epoch_prediction::bubble_hours},
}};

/// Each once.
[[nodiscard]] std::vector<std::string> cluster_warnings(const cluster_report& report);

inline constexpr std::string_view cluster_caveat =
    "An analytical model, not calibrated on a GPU cluster. It leaves out latency, the optimiser, data loading and "
    "memory.";

}  // namespace snugbatch::cli
