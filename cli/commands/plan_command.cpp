#include <algorithm>
#include <optional>
#include <vector>

#include "cli/commands/command.hpp"
#include "cli/flags/settings.hpp"
#include "cli/input/input.hpp"
#include "cli/output/output.hpp"
#include "cli/output/plan_file.hpp"
#include "cli/output/terminal.hpp"
#include "cli/output/text.hpp"
#include "cli/planning/planner.hpp"
#include "cli/reports/bias_advice.hpp"
#include "cli/reports/input_report.hpp"
#include "cli/reports/plan_report.hpp"

namespace snugbatch::cli {
namespace {

struct planned_epoch {
  input_summary input{};
  figures result{};
  std::vector<double> bucket_edges{};
};

class plan_command final : public command {
 public:
  void declare(flag_set& flags) override {
    input_.declare(flags);
    settings_.declare(flags);
    input_.declare_weights(flags);
    input_.declare_labels(flags);
    flags.group("Sampling");
    flags.add_parsed("--sampler", "NAME", join(sampler_names(), ", ") + " (default: the first)",
                     [this](std::string_view name) { settings_.choose_sampler(name); });
    declare_options(flags, settings_.options, {detail::option_group::streams});
    flags.group("Output");
    flags.add("--output", "PLAN.jsonl", "Write the batches, one a line; - is standard output", output_path_);
    declare_force(flags, force_);
    flags.add_toggle("--ids", "Write the samples' ids beside their indices", input_.options.keep_ids);
    flags.add("--id-field", "NAME", "The column or JSON path of the ids; implies --ids", input_.options.id_field);
    flags.add_toggle("--json", "Print the report as one JSON object", json_);
  }

  void run() override {
    check_flags();
    if (!output_path_.empty())
      output_.emplace(output_path_, input_.files_read(), force_ ? replaces::anything : replaces::a_plan);
    const planned_epoch planned = settings_.kind ? plan_known_lengths() : plan_stream();
    if (json_ && output_ && output_->is_stdout()) {
      output_->write(json_report(planned));  // One more line of JSON Lines.
      output_->commit();
    } else {
      finish(json_ ? json_report(planned) : text_report(planned), output_);
    }
  }

 private:
  void check_flags() {
    sampler_options& options = settings_.options;
    if (settings_.kind == sampler_kind::packing) options.packing = false;
    if (settings_.kind && options.packing) {
      detail::throw_invalid_argument(
          "--packing goes with --sampler streaming; for known lengths use --sampler packing");
    }
    if (settings_.kind && options.steps) {
      detail::throw_invalid_argument("--steps goes with --sampler streaming; other samplers plan the whole epoch");
    }
    if (!settings_.kind && !input_.source_field.empty()) {
      detail::throw_invalid_argument("--source-field draws from known lengths; choose another sampler than streaming");
    }
    if (!settings_.kind && !input_.keep_apart_field.empty()) {
      detail::throw_invalid_argument("--keep-apart needs known lengths; choose another sampler than streaming");
    }
    input_.options.keep_ids = input_.options.keep_ids || !input_.options.id_field.empty();
    if (input_.options.keep_ids && output_path_.empty()) {
      detail::throw_invalid_argument("ids go in the plan file; add --output PLAN.jsonl, or --output - to print it");
    }
    require_limit(settings_.limits, input_.demo, settings_.packs());
  }

  [[noreturn]] static void refuse_ids(const std::string& where) {
    detail::throw_invalid_argument(where,
                                   ": this sample has no id; name its column with --id-field, or leave out --ids");
  }

  planned_epoch plan_known_lengths() {
    io::manifest read = read_input(input_);
    input_.pass_labels(read, settings_.options);
    planned_epoch planned{summarise(input_.name(), read)};
    const bool with_ids = input_.options.keep_ids;
    for (std::size_t i = 0; with_ids && i < read.size(); ++i) {
      if (i >= read.ids.size() || read.ids[i].empty()) refuse_ids(read.where(static_cast<std::int64_t>(i)));
    }
    const sampler planner = make_sampler(*settings_.kind, read, settings_.limits, settings_.options, true);
    planned.result = measure_epoch(planner, settings_.epoch, settings_.options.accumulate);
    const auto& edges = planner.bucket_edges();
    planned.bucket_edges.assign(edges.begin(), edges.end());
    if (!output_) return planned;

    std::vector<std::int64_t> indices;
    std::vector<std::string_view> ids;
    for (const step& batches : plan_epoch(planner, settings_.epoch)) {
      for (const batch& each : batches) {
        indices.assign(each.begin(), each.end());
        ids.clear();
        for (std::size_t i = 0; with_ids && i < each.size(); ++i) ids.emplace_back(read.ids[each[i]]);
        output_->write(plan_line(each, indices, ids, settings_.options));
      }
    }
    return planned;
  }

  planned_epoch plan_stream() {
    constexpr std::int64_t longest_wait = 6;  // In buffers.
    progress_line progress;
    input_flags watched = input_;
    const bool plan_on_terminal = output_ && output_->is_terminal();
    watched.options.progress = [&](const io::read_progress& so_far) {
      if (!plan_on_terminal) progress.show("streaming: " + describe_progress(so_far));
    };
    input_stream stream{watched, std::min(settings_.options.buffer_size, detail::most_samples) * longest_wait};
    planned_epoch planned{summarise(input_.name(), stream.summary())};

    const sample_feed feed = [&]() -> std::optional<stream_sample> {
      if (!stream.next()) return std::nullopt;
      if (input_.options.keep_ids && stream.id().empty()) refuse_ids(stream.where(planned.input.samples()));
      add_lengths(planned.input.axes, stream.lengths());
      sample_lengths lengths{stream.lengths()};
      if (!stream.labels().empty()) lengths = lengths.in_partition(stream.labels().back());
      return stream_sample{input_.options.weight_field.empty() ? lengths : lengths.with_weight(stream.weight()),
                           std::string{stream.id()}};
    };
    const batch_handler write = [&](const detail::batch_facts& each, auto indices, auto ids) {
      output_->write(plan_line(each, indices, ids.first(input_.options.keep_ids ? ids.size() : 0), settings_.options));
    };
    try {
      planned.result =
          measure_stream(feed, settings_.limits, settings_.options, settings_.epoch, output_ ? write : nullptr);
    } catch (const sample_error& error) {
      throw_located(error, stream.where(error.index()));
    }
    progress.clear();
    const io::manifest read = stream.summary();
    planned.input.format = read.format;
    print_to_stderr(warning_lines(read.warnings));
    return planned;
  }

  [[nodiscard]] std::string text_report(const planned_epoch& planned) const {
    return detail::concat(input_text(planned.input), '\n', settings_.sampler_name(),
                          settings_.options.packing ? " with packing" : "", " on ",
                          counted(settings_.options.world_size, "GPU"), ", epoch ", settings_.epoch, ":\n",
                          plan_report_text(planned.result, bias_advice(planned.result, settings_, planned.input)));
  }

  [[nodiscard]] std::string json_report(const planned_epoch& planned) const {
    json_object json;
    json.add("sampler", settings_.sampler_name()).add("world_size", settings_.options.world_size);
    json.add("epoch", settings_.epoch);
    add_input(json, planned.input);
    add_figures(json, planned.result);
    return json.add("bucket_edges", planned.bucket_edges).text() + '\n';
  }

  input_flags input_;
  plan_settings settings_;
  std::string output_path_;
  std::optional<output_file> output_;
  bool json_ = false;
  bool force_ = false;
};

}  // namespace

std::unique_ptr<command> make_plan_command() { return std::make_unique<plan_command>(); }

}  // namespace snugbatch::cli
