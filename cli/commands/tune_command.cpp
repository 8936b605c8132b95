#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <snugbatch/tuning/fit.hpp>

#include "cli/commands/command.hpp"
#include "cli/input/measurements.hpp"
#include "cli/planning/planner.hpp"
#include "cli/reports/plan_report.hpp"

namespace snugbatch::cli {
namespace {

/// Stands for no quadratic term, so that the JSON value is always one that --quadratic takes. It adds nothing.
constexpr double no_quadratic = 1e30;

/// What the fit expects of the planned batches, as shares of the memory.
struct memory_use {
  double mean = 0;
  double peak = 0;
};

memory_use expected_use(const plan& steps, const batch_model& model, double memory) {
  memory_use use;
  double batches = 0;
  for (const step& each : steps) {
    for (const batch& one : each) {
      const padded_shape padded = one.pad_shape();
      const double share = model.predict(static_cast<double>(padded.size), padded.lengths[0]) / memory;
      use.mean += (share - use.mean) / ++batches;
      use.peak = std::max(use.peak, share);
    }
  }
  return use;
}

class tune_command final : public command {
 public:
  void declare(CLI::App& parser) override {
    declare_input(parser, input);
    set_heading(parser, "Tuning");
    add_value(parser, "--measurements", "CSV",
              "Trial batches: columns count, longest, memory (bytes, or as in memory_mib), and optionally seconds",
              measurements_);
    add_parsed(parser, "--memory", "SIZE", "What one device can give to training, such as 24GiB",
               [this](std::string_view text) { memory_ = parse_bytes(text); });
    add_value(parser, "--headroom", "H", "The fraction of the memory to leave free, at least (default 0.03)",
              headroom_);
    add_value(parser, "--max-count", "N", "A limit on the number of samples, beside the tuned one", max_count_);
    parser.add_flag("--json", output.json, "Print the report as one JSON object");
    declare_options(parser, options_, epoch_, {detail::option_group::sampling, detail::option_group::shapes});
  }

  void run() override {
    if (measurements_.empty()) {
      detail::throw_invalid_argument("give --measurements CSV, a table with the columns count, longest and memory");
    }
    if (!memory_) {
      detail::throw_invalid_argument("give --memory SIZE, the memory of one device, such as 24GiB");
    }
    if (measurements_ == "-" && std::ranges::count(input.files, "-") > 0) {
      detail::throw_invalid_argument("standard input can hold the lengths or the --measurements, not both");
    }
    detail::require_headroom(headroom_);
    const measurement_table table = read_measurements(measurements_, input.options.decimal, *memory_);
    const memory_fit fit = fit_memory(table.memory);
    io::manifest data = read_input(input);
    const length_profile lengths = profile_of(data);
    const input_summary summary = summarise(input, data);
    tuned_limits limits = fit.limits(lengths, *memory_, headroom_);
    limits.max_count = max_count_;
    runtime_limits to_plan = limits.as_runtime_limits();
    if (!table.seconds.empty()) {
      const model_fit time = fit_time(table.seconds);
      to_plan.time_model = *(limits.time_model = time.time_model());
      for (const std::string& doubt : time.warnings()) limits.warnings.push_back("in seconds, " + doubt);
    }
    limits.warnings.insert(limits.warnings.end(), table.warnings.begin(), table.warnings.end());
    if (detail::room_at(limits, lengths.longest()) < 1 && options_.oversize == oversize_policy::error) {
      options_.oversize = oversize_policy::skip;  // The limits' warning says so, and the rest is still worth planning.
    }
    const plan_settings settings{.limits = to_plan, .options = options_};
    const sampler planner = make_sampler(data, settings, true);
    const memory_use use = expected_use(planner.epoch(epoch_), fit.estimate(), *memory_);
    figures planned = measure(planner, epoch_);
    planned.warnings.insert(planned.warnings.begin(), limits.warnings.begin(), limits.warnings.end());
    print(output.json ? as_json(fit, limits, use, planned)
                      : as_text(fit, limits, use) + plan_report_text(planned, settings, summary));
  }

 private:
  [[nodiscard]] length_profile profile_of(const io::manifest& data) const {
    if (data.axes != 1) {
      detail::throw_invalid_argument(
          input.name(), " has ", data.axes, " lengths for each sample (", join(data.fields, ", "),
          "), and the measurements have one; choose it, as with --field 1, here and when you plan");
    }
    const double multiple = options_.length_multiple.value_or(0);
    return {data.values,
            [multiple](double length) { return multiple > 0 ? detail::round_up(length, multiple) : length; }};
  }

  [[nodiscard]] std::string flags_for(const tuned_limits& limits) const {
    std::string flags = detail::concat("--max-padded ", limits.max_padded);
    flags += limits.quadratic ? detail::concat(" --quadratic ", *limits.quadratic) : "";
    flags += limits.overhead > 0 ? detail::concat(" --overhead ", limits.overhead) : "";
    flags += limits.max_count ? detail::concat(" --max-count ", *limits.max_count) : "";
    flags += limits.time_model ? " --time-model " + time_model_text(*limits.time_model) : "";
    return flags + (options_.oversize == oversize_policy::error ? "" : " --oversize " + to_string(options_.oversize));
  }

  [[nodiscard]] std::string as_text(const memory_fit& fit, const tuned_limits& limits, memory_use use) const {
    const batch_model& model = fit.estimate();
    std::string formula = detail::format_bytes(model.fixed);
    for (const auto& [bytes, factor] : {std::pair{model.per_sample, "count"},
                                        {model.linear, "count x longest"},
                                        {model.quadratic, "count x longest^2"}}) {
      formula += bytes > 0 ? detail::concat(" + ", detail::format_bytes(bytes), " x ", factor) : "";
    }
    const std::vector<std::vector<std::string>> rows{
        {"fit", formula},
        {"error", detail::concat(percent(fit.error()), " typical, ", percent(fit.worst_error()), " at worst, over ",
                                 counted(std::ssize(fit.measurements()), "measurement"))},
        {"memory", detail::concat(detail::format_bytes(*memory_, detail::unit_base_of(*memory_)),
                                  ", with a headroom of at least ", percent(headroom_))},
        {"expected use", percent(use.mean) + " in the mean batch, " + percent(use.peak) + " in the fullest"},
        {"flags", flags_for(limits)}};
    return text_table(rows, "ll") + '\n';
  }

  [[nodiscard]] std::string as_json(const memory_fit& fit, const tuned_limits& limits, memory_use use,
                                    const figures& planned) const {
    const batch_model& model = fit.estimate();
    json report{{"max_padded", limits.max_padded},
                {"quadratic", limits.quadratic.value_or(no_quadratic)},
                {"overhead", limits.overhead},
                {"measured_time_model", limits.time_model ? json(time_model_text(*limits.time_model)) : json()},
                {"flags", flags_for(limits)},
                {"memory", *memory_},
                {"headroom", headroom_},
                {"estimate",
                 {{"fixed", model.fixed},
                  {"per_sample", model.per_sample},
                  {"linear", model.linear},
                  {"quadratic", model.quadratic}}},
                {"error", fit.error()},
                {"worst_error", fit.worst_error()},
                {"mean_use", use.mean},
                {"peak_use", use.peak}};
    add_figures(report, planned);
    return json_line(report);
  }

  std::string measurements_;
  std::optional<double> memory_;
  double headroom_ = default_headroom;
  std::optional<std::int64_t> max_count_;
  sampler_options options_;
  std::int64_t epoch_ = 0;
};

}  // namespace

std::unique_ptr<command> make_tune_command() { return std::make_unique<tune_command>(); }

}  // namespace snugbatch::cli
