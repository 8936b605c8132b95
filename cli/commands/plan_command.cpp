#include <algorithm>
#include <vector>

#include "cli/commands/command.hpp"
#include "cli/output/plan_file.hpp"
#include "cli/planning/comparison.hpp"
#include "cli/planning/planner.hpp"
#include "cli/reports/input_report.hpp"
#include "cli/reports/plan_report.hpp"

namespace snugbatch::cli {
namespace {

struct planned_epoch {
  input_summary summary{};
  figures result{};
  std::vector<double> bucket_edges{};
  std::optional<figures> mixed{};
};

/// What --sampler takes: the table of samplers, and then "streaming".
std::vector<std::string> sampler_names() {
  std::vector<std::string> names;
  for (const detail::sampler_entry& entry : detail::sampler_table) {
    if (!detail::can(entry.kind, detail::takes_order)) names.emplace_back(entry.name);
  }
  names.emplace_back("streaming");
  return names;
}

class plan_command final : public command {
 public:
  void declare(CLI::App& parser) override {
    declare_planning(parser, input, settings_, true);
    set_heading(parser, "Sampling");
    add_parsed(parser, "--sampler", "NAME", join(sampler_names(), ", ") + " (default: the first)",
               [this](std::string_view name) {
                 static_cast<void>(detail::index_named(sampler_names(), name, "`sampler`"));
                 settings_.kind = name == "streaming" ? std::nullopt : std::optional{parse_sampler_kind(name)};
               });
    declare_output(parser, output, "--output", "PLAN.jsonl", "Write the batches, one a line; - is standard output");
    parser.add_flag("--ids", input.options.keep_ids, "Write the samples' ids beside their indices");
    add_value(parser, "--id-field", "NAME", "The column or JSON path of the ids; implies --ids",
              input.options.id_field);
  }

  void run() override {
    check_flags();
    const std::unique_ptr<output_file> file = output.open(input.files_read(), replaces::a_plan);
    const planned_epoch planned = settings_.kind ? plan_known_lengths(file.get()) : plan_stream(file.get());
    if (output.json && file && file->is_stdout()) {
      file->write(json_report(planned));  // One more line of JSON Lines.
      file->commit();
    } else {
      finish(output.json ? json_report(planned) : text_report(planned), file.get());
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
    if (!settings_.kind && !input.source_field.empty()) {
      detail::throw_invalid_argument("--source-field draws from known lengths; choose another sampler than streaming");
    }
    if (!settings_.kind && !input.keep_apart_field.empty()) {
      detail::throw_invalid_argument("--keep-apart needs known lengths; choose another sampler than streaming");
    }
    input.options.keep_ids = input.options.keep_ids || !input.options.id_field.empty();
    if (input.options.keep_ids && output.path.empty()) {
      detail::throw_invalid_argument("ids go in the plan file; add --output PLAN.jsonl, or --output - to print it");
    }
    require_limit(settings_.limits, input.demo, settings_.packs());
  }

  [[nodiscard]] std::optional<figures> figures_if_mixed(const sampler& planner, const figures& result) const {
    const std::optional<plan_settings> other = with_other_steps(settings_, result);
    if (!other || result.mixed_steps || result.length_bias < mostly_one_length) return std::nullopt;
    try {
      return measure(sampler{*other->kind, planner.lengths(), other->limits, other->options}, other->epoch);
    } catch (const std::invalid_argument&) {  // These settings refuse mixed steps, which nobody asked for.
      return std::nullopt;
    }
  }

  planned_epoch plan_known_lengths(output_file* file) {
    io::manifest read = read_input(input);
    input.pass_labels(read, settings_.options);
    planned_epoch planned{summarise(input, read)};
    const sampler planner = make_sampler(read, settings_, true);
    planned.result = measure(planner, settings_.epoch);
    planned.mixed = figures_if_mixed(planner, planned.result);
    const auto& edges = planner.bucket_edges();
    planned.bucket_edges.assign(edges.begin(), edges.end());
    if (file != nullptr) write_plan(*file, planner.epoch(settings_.epoch), read.ids, settings_.options);
    return planned;
  }

  planned_epoch plan_stream(output_file* file) {
    constexpr std::int64_t longest_wait = 6;  // In buffers.
    input_stream stream{input, std::min(settings_.options.buffer_size, detail::most_samples) * longest_wait,
                        file == nullptr || !file->is_terminal()};
    try {
      const figures result = measure_stream([&stream] { return stream.next(); }, settings_, file);
      return {stream.finish(), result};
    } catch (const sample_error& error) {
      detail::throw_invalid_argument(stream.where(error.index()), ": ", error.what());
    }
  }

  [[nodiscard]] std::string text_report(const planned_epoch& planned) const {
    return fmt::format(
        "{}\n{}{} on {}, epoch {}:\n{}", input_text(planned.summary), settings_.sampler_name(),
        settings_.options.packing ? " with packing" : "", counted(settings_.options.world_size, "GPU"), settings_.epoch,
        plan_report_text(planned.result, settings_, planned.summary, planned.mixed ? &*planned.mixed : nullptr));
  }

  [[nodiscard]] std::string json_report(const planned_epoch& planned) const {
    json report{{"sampler", settings_.sampler_name()},
                {"world_size", settings_.options.world_size},
                {"epoch", settings_.epoch},
                {"format", planned.summary.format},
                {"fields", planned.summary.fields}};
    add_figures(report, planned.result);
    report["time_if_mixed"] = planned.mixed ? json(planned.mixed->time) : json();
    report["bucket_edges"] = planned.bucket_edges;
    return json_line(report);
  }

  plan_settings settings_;
};

}  // namespace

std::unique_ptr<command> make_plan_command() { return std::make_unique<plan_command>(); }

}  // namespace snugbatch::cli
