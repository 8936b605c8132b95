#include <algorithm>

#include <snugbatch/cluster/compare_samplers.hpp>
#include <snugbatch/io/detail/cluster_profile.hpp>

#include "cli/commands/command.hpp"
#include "cli/reports/cluster_report.hpp"

namespace snugbatch::cli {
namespace {

class cluster_command final : public command {
 public:
  void declare(CLI::App& parser) override {
    declare_cluster(parser);
    declare_output(parser, output, "--html", "REPORT", "Write a page with the results and a pipeline timeline");
    declare_epoch_flags(parser);
  }

  void run() override {
    std::vector<std::string> inputs = input.files_read();
    if (profile_path_ == "-" && std::ranges::count(inputs, "-") > 0) {
      detail::throw_invalid_argument("standard input can hold the lengths or the --profile, not both");
    }
    if (profile_path_) inputs.push_back(*profile_path_);
    const std::unique_ptr<output_file> page = output.open(inputs, replaces::a_page);

    cluster_report report{.timing = settings_.timing};
    report.is_sweep = !strategy_ || global_batches_.size() > 1 || (global_batches_.empty() && !input.given());
    report.candidates = cluster::candidates(configure(), strategy_);
    if (!report.is_sweep) report.candidates.resize(1);
    if (!global_batches_.empty() || !input.given()) report.points = cluster::sweep(report.candidates, global_batches_);
    if (input.given()) {
      predict_epochs(report);
    } else if (has_epoch_settings()) {
      detail::throw_invalid_argument("the flags for batching and timing an epoch need a FILE of lengths, or --demo");
    }

    if (page) page->write(cluster_page(report));
    finish(output.json ? cluster_json(report) : cluster_text(report), page.get());
  }

 private:
  template <class Entries>
  static std::string names_of(const Entries& entries) {
    return detail::list_names(entries, &Entries::value_type::name);
  }

  /// The entry named by `flag`. The user's own is the default, and hides a built-in one of the same name.
  template <class Entry>
  static Entry choose(std::vector<Entry> known, const std::optional<Entry>& own, const std::optional<std::string>& name,
                      const char* flag) {
    if (own) known.insert(known.begin(), *own);
    if (name) return cluster::detail::find_named(known, *name, flag);
    if (!own) detail::throw_invalid_argument("give ", flag, " (", names_of(known), "), or your own with --profile");
    return *own;
  }

  void declare_cluster(CLI::App& parser) {
    set_heading(parser, "Cluster");
    add_parsed(parser, "--strategy", "S", "data_parallel or pipeline (default: compare them)",
               [this](std::string_view text) { strategy_ = cluster::parse_strategy_kind(text); });
    add_value(parser, "--model", "M", names_of(cluster::models()), model_);
    add_value(parser, "--plan", "P", "The model's stage plan (default: its first; in a sweep, all)", plan_);
    add_value(parser, "--server", "S", names_of(cluster::servers()), server_);
    add_value(parser, "--profile", "JSON", "A file with your own server, model or plan", profile_path_);
    add_value(parser, "--nodes", "N", "Servers (default 1)", nodes_);
    add_value(parser, "--gpus-per-node", "G", "GPUs used on each (default: all)", gpus_per_node_);
    add_value(parser, "--global-batch", "B,...", "Samples a step on all GPUs together; a list sweeps", global_batches_);
    add_value(parser, "--overlap", "0|1", "Data parallel: reduce during the backward pass (default 1)", overlap_);
  }

  void declare_epoch_flags(CLI::App& parser) {
    declare_input(parser, input);
    declare_limits(parser, settings_.limits, "Limits on a batch of FILE (default: what the model takes at once)");
    using enum detail::option_group;
    declare_options(parser, settings_.options, settings_.epoch, {sampling, shapes, buffer});
    for (const char* name : {"--world-size", "--accumulate", "--weight", "--weight-axis", "--scale-by"}) {
      parser.remove_option(parser.get_option(name));
    }
    cluster::epoch_options& timing = settings_.timing;
    set_heading(parser, "Timing an epoch of FILE");
    add_value(parser, "--sample-length", "L", "The length that one profiled sample stands for (default: the mean)",
              timing.sample_length);
    add_value(parser, "--quadratic-share", "Q", "The share of its cost that is quadratic in length (default 0)",
              timing.quadratic_share);
    add_value(parser, "--accumulate", "K", "Batches or micro-batches in an update, in place of --global-batch",
              timing.accumulate);
    add_parsed(parser, "--schedule", "NAME", "A pipeline's order of work: 1f1b (default) or gpipe",
               [&timing](std::string_view text) { timing.schedule = cluster::parse_schedule_kind(text); });
    add_value(parser, "--slowdowns", "X,...", "How many times slower the first ranks or stages are", timing.slowdowns);
  }

  [[nodiscard]] bool has_epoch_settings() const {
    const cluster::epoch_options& timing = settings_.timing;
    return cluster::detail::has_limits(settings_.limits) || settings_.limits.time_model ||
           settings_.options != sampler_options{} || timing.sample_length || timing.quadratic_share != 0 ||
           timing.accumulate || !timing.slowdowns.empty();
  }

  [[nodiscard]] cluster::configuration configure() const {
    const auto own = profile_path_ ? io::detail::read_cluster_profile(*profile_path_) : io::detail::cluster_profile{};
    cluster::configuration config{.model = choose(cluster::models(), own.model, model_, "--model"),
                                  .server = choose(cluster::servers(), own.server, server_, "--server"),
                                  .nodes = nodes_,
                                  .overlap = overlap_};
    config.gpus_per_node = gpus_per_node_.value_or(config.server.gpus);
    if (own.plan) {
      std::erase_if(config.model.plans, [&](const auto& plan) { return plan.name == own.plan->name; });
      config.model.plans.insert(config.model.plans.begin(), *own.plan);
    }
    if (plan_) config.plan = cluster::find_plan(config.model, *plan_);
    cluster::detail::validate(config);
    return config;
  }

  void predict_epochs(cluster_report& report) const {
    io::manifest source = read_input(input);
    report.input_name = input.name();
    const length_table lengths{std::move(source.values), source.axes};
    cluster::comparison_settings settings = settings_;
    progress_line progress;
    for (std::size_t i = 0; i < std::max<std::size_t>(1, global_batches_.size()); ++i) {
      if (!global_batches_.empty()) settings.global_batch = global_batches_[i];
      for (const auto& config : report.candidates) {
        progress.show(detail::concat("planning with each sampler, round ", report.epochs.size() + 1));
        try {
          report.epochs.push_back(cluster::compare_samplers(config, lengths, settings));
        } catch (const sample_error& error) {
          detail::throw_invalid_argument(source.where(error.index()), ": ", error.what());
        }
      }
    }
  }

  std::optional<cluster::strategy_kind> strategy_;
  std::optional<std::string> model_;
  std::optional<std::string> plan_;
  std::optional<std::string> server_;
  std::optional<std::string> profile_path_;
  std::int64_t nodes_ = 1;
  std::optional<std::int64_t> gpus_per_node_;
  std::vector<std::int64_t> global_batches_;
  bool overlap_ = true;
  cluster::comparison_settings settings_;
};

}  // namespace

std::unique_ptr<command> make_cluster_command() { return std::make_unique<cluster_command>(); }

}  // namespace snugbatch::cli
