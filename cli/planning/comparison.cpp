#include "cli/planning/comparison.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <utility>

#include "cli/output/terminal.hpp"
#include "cli/output/text.hpp"
#include "cli/planning/imitations.hpp"
#include "cli/planning/planner.hpp"
#include "cli/reports/plan_report.hpp"

#include <snugbatch/analysis/variants.hpp>

namespace snugbatch::cli {
namespace {

using detail::concat;

double time_against(double waste, double base_waste) { return waste < 1 ? (1 - base_waste) / (1 - waste) : 1; }

constexpr std::size_t most_drawn_steps = 3;
constexpr const char* mixed_name = "bucketing, mixed steps";

std::vector<drawn_step> draw_first_steps(const plan& steps) {
  std::vector<drawn_step> drawn;
  for (std::size_t number = 0; number < std::min(steps.size(), most_drawn_steps); ++number) {
    const step batches = steps[number];
    draw_step(std::vector<batch>(batches.begin(), batches.end()), drawn, data_of(steps).rank_speed);
  }
  return drawn;
}

/// A baseline's steps are taken `accumulate` at a time too, as a training loop would.
void try_known_lengths(io::manifest& source, variant& tried, std::int64_t accumulate) {
  const plan_settings& settings = tried.settings;
  const sampler planner = make_sampler(source, settings);
  tried.result = detail::measure_in_updates(planner, settings.epoch, accumulate);
  const auto& edges = planner.bucket_edges();
  tried.bucket_edges.assign(edges.begin(), edges.end());
  if (tried.drawn) tried.first_steps = draw_first_steps(planner.epoch(settings.epoch));
}

void try_stream(const io::manifest& source, variant& tried) {
  plan_settings settings = tried.settings;
  const sample_feed feed = feed_of(source, std::exchange(settings.options.partition, {}));
  tried.result = measure_stream(feed, settings, nullptr);
}

/// The best edges for the first axis alone, at batch sizes like those of `joint`, which bucketed on all axes.
bucket_policy first_axis_edges(const io::manifest& source, double total, const variant& joint) {
  std::vector<double> values(source.size());
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = source.values[i * static_cast<std::size_t>(source.axes)];
  io::manifest first_axis{.values = std::move(values), .lines = source.lines};
  const runtime_limits limits{
      .max_padded = total > 0 ? total / static_cast<double>(std::max<std::int64_t>(joint.result->batches, 1)) : 1};
  const sampler_options options{.max_repeat = joint.settings.options.max_repeat, .oversize = oversize_policy::alone};
  const sampler planner = make_sampler(first_axis, {.limits = limits, .options = options}, true);
  const auto& edges = planner.bucket_edges();
  return edges.empty() ? buckets::equal_count(1) : buckets::edges({edges.begin(), edges.end()});
}

variant variant_from(const detail::sampler_variant& shared, const plan_settings& given) {
  std::vector<std::string> notes;
  if (shared.limits.max_padded != given.limits.max_padded) {
    notes.push_back(concat("as --max-total ", shared.limits.max_total.value_or(0)));
  }
  for (const std::string& option : shared.left_out) notes.push_back("without " + flag_name(option));
  return {.name = shared.name,
          .note = join(notes, ", "),
          .settings = {shared.streams ? std::nullopt : std::optional{shared.kind}, shared.limits, shared.options,
                       given.epoch},
          .drawn = !shared.streams && shared.kind != sampler_kind::sequential};
}

void add_bucket_policies(const io::manifest& source, const length_histogram& lengths, std::vector<variant>& variants) {
  const plan_settings given = variants.front().settings;
  const auto add = [&](const bucket_policy& policy, std::string name = {}) {
    if (policy == given.options.buckets) return;
    plan_settings settings = given;
    if (!policy.optimised()) settings.options.max_repeat.reset();
    settings.options.buckets = policy;
    variants.push_back(
        {.name = name.empty() ? "bucketing " + policy.to_string() : std::move(name), .settings = settings});
  };
  add(buckets::optimised());
  if (source.axes > 1) add(first_axis_edges(source, lengths.total(), variants.front()), "bucketing on one axis");
  const double width = lengths.mean() > 1e-9 ? round_step(lengths.mean() / detail::usual_buckets) : 1;
  for (const bucket_policy& policy : detail::usual_bucket_policies(width)) add(policy);
}

/// What a plain data loader does: random batches of the one size that is safe for the longest sample.
/// The last of `variants` must be the random one.
void add_fixed_size(const input_summary& input, std::vector<variant>& variants) {
  const plan_settings given = variants.front().settings;
  const detail::limit_set limits = detail::limit_set_of(given.limits);
  const sample_lengths padded = detail::round_up(input.longest(), given.options.length_multiple.value_or(0));
  const std::int64_t size = limits.capacity(padded, input.samples());
  if (!limits.fits(1, padded) || size >= input.samples() || size == given.limits.max_count) return;
  variant fixed_size = variants.back();
  fixed_size.name += ", fixed size";
  fixed_size.note = concat("with --max-count ", size, fixed_size.note.empty() ? "" : ", ", fixed_size.note);
  fixed_size.drawn = false;
  fixed_size.settings.limits.max_count = size;
  variants.push_back(fixed_size);
}

void add_alternatives(const io::manifest& source, const input_summary& input, std::vector<variant>& variants) {
  const plan_settings given = variants.front().settings;
  if (const std::optional<plan_settings> other = with_other_steps(given, *variants.front().result)) {
    variants.push_back(
        {.name = variants.front().result->mixed_steps ? "bucketing, matched steps" : mixed_name, .settings = *other});
  }
  if (!given.options.update_samples) add_bucket_policies(source, input.axes.front(), variants);
  for (const detail::sampler_variant& shared : detail::sampler_variants(given.limits, given.options)) {
    if (shared.streams || shared.kind != given.kind) variants.push_back(variant_from(shared, given));
  }
  // The row of a fixed size builds on the random one.
  std::ranges::stable_partition(variants,
                                [](const variant& each) { return each.settings.kind != sampler_kind::random; });
  if (source.size() > 0) add_fixed_size(input, variants);
}

}  // namespace

void draw_step(std::span<const batch> batches, std::vector<drawn_step>& drawn, std::span<const double> speeds) {
  constexpr std::size_t most_ranks = 8;
  constexpr std::size_t most_samples = 32;
  if (drawn.size() == most_drawn_steps) return;
  drawn_step& picture = drawn.emplace_back();
  for (const batch& each : batches) {
    const detail::plan_data& data = data_of(each);
    const auto rank = static_cast<std::size_t>(&each - batches.data());
    const double speed = rank < speeds.size() ? speeds[rank] : 1;
    const batch_cost time = time_of(each);
    const double real = time.real / speed;
    const double cost = time.cost / speed;
    picture.time = std::max(picture.time, cost);
    if (picture.batches.size() == most_ranks) continue;
    drawn_batch& row = picture.batches.emplace_back(drawn_batch{each.filler() ? 0 : real, cost});
    if (each.filler() || each.size() > most_samples || each.pad_shape().size != std::ssize(each)) continue;
    for (const std::uint32_t sample : each)
      row.samples.push_back(data.limits->time_each(1, data.lengths->row(sample)) / speed);
    std::ranges::sort(row.samples, std::greater{});
  }
}

std::vector<variant> compare_samplers(io::manifest& source, const input_summary& input, const plan_settings& settings,
                                      const std::vector<variant>& given) {
  const std::string policy = settings.options.buckets.to_string();
  std::vector<variant> variants{
      {.name = "bucketing " + (policy.size() > 20 ? "at your edges" : policy), .settings = settings, .drawn = true}};
  progress_line progress;
  try_known_lengths(source, variants.front(), settings.options.accumulate);
  add_alternatives(source, input, variants);
  for (std::size_t i = 1; i < variants.size(); ++i) {
    variant& tried = variants[i];
    progress.show(concat("planning ", i + 1, " of ", variants.size(), ": ", tried.name));
    try {
      tried.settings.kind ? try_known_lengths(source, tried, settings.options.accumulate) : try_stream(source, tried);
    } catch (const std::invalid_argument& error) {
      tried.refusal = with_flag_names(error.what());
    }
  }
  const std::vector<variant> peers = imitate_peers(source, variants.front());
  variants.insert(variants.begin() + 1, peers.begin(), peers.end());
  variants.insert(variants.begin() + 1, given.begin(), given.end());
  return variants;
}

double relative_time(const figures& other, const figures& base) {
  const auto trained = [](const figures& of) { return of.samples - of.skipped - of.dropped - of.missing; };
  // Only `time` has the fixed part, but only the wastes allow for plans of different samples.
  return trained(other) == trained(base) && base.time > 0 ? other.time / base.time
                                                          : time_against(other.waste, base.waste);
}

std::optional<plan_settings> with_other_steps(plan_settings settings, const figures& result) {
  const sampler_options& options = settings.options;
  const bool can_mix = settings.kind == sampler_kind::bucketing && options.world_size > 1 && options.shuffle &&
                       !options.update_samples && options.planner.value_or(3) >= 3;
  settings.options.step_lengths = result.mixed_steps ? step_mixing::matched : step_mixing::mixed;
  return can_mix ? std::optional{settings} : std::nullopt;
}

const figures* mixed_among(const std::vector<variant>& variants) {
  const auto found = std::ranges::find(variants, mixed_name, &variant::name);
  return found != variants.end() && found->result ? &*found->result : nullptr;
}

std::string time_models_text(const std::vector<variant>& variants) {
  const std::string& usual = variants.front().result->time_model;
  std::map<std::string, std::vector<std::string>> others;
  for (const variant& each : variants) {
    if (each.result && each.result->time_model != usual)
      others[each.result->time_model].push_back(printable(each.name));
  }
  std::string text = "The time model is " + usual;
  for (const auto& [model, names] : others) text += concat("; for '", join(names, "' and '"), "' it is ", model);
  return text + '.';
}

std::vector<std::string> notices_of(const variant& each, const variant& first) {
  const auto all_of = [](const figures& result) {
    std::vector<std::string> texts = result.warnings;
    if (result.fillers + result.skipped + result.dropped + result.alone > 0) texts.push_back(describe_policies(result));
    if (result.over_budget + result.missing + result.duplicated + result.ragged_steps > 0) {
      texts.push_back(describe_promises(result));
    }
    return texts;
  };
  const std::vector<std::string> said = &each == &first ? std::vector<std::string>{} : all_of(*first.result);
  std::vector<std::string> notices;
  for (const std::string& text : all_of(*each.result)) {
    if (std::ranges::find(said, text) == said.end()) notices.push_back(concat(each.name, ": ", with_flag_names(text)));
  }
  return notices;
}

std::string verdict(const std::vector<variant>& variants) {
  const figures& ours = *variants.front().result;
  auto other = std::ranges::find_if(variants, [](const variant& each) { return each.given && each.result->steps > 0; });
  const auto peers = std::ranges::find_if(variants, &variant::imitated);
  if (other == variants.end() && peers != variants.end()) {
    const auto random = std::ranges::find(variants, "random", &variant::name);
    return concat("Bucketing wastes ", waste_range(ours), " of GPU time. An imitation of Lhotse's buckets wastes ",
                  waste_range(*peers[0].result), ", and one of group_by_length ", waste_range(*peers[1].result), '.',
                  random->result ? " Random batches waste " + waste_range(*random->result) + '.' : "");
  }
  if (other == variants.end()) {
    other = std::ranges::find_if(variants, [](const variant& each) { return !each.given && each.name == "random"; });
  }
  if (ours.steps == 0) return {};
  const std::string waste = waste_range(ours);
  if (other == variants.end() || !other->result) return concat("Bucketing wastes ", waste, " of GPU time.");
  const std::string their_waste = waste_range(*other->result);
  const std::string them = other->given ? "the batches of " + printable(other->name) : "random batches";
  std::array<double, 3> savings{};
  std::ranges::transform(three_wastes(ours), three_wastes(*other->result), savings.begin(),
                         [](double mine, double theirs) { return 1 - 1 / time_against(theirs, mine); });
  const auto [least, most] = std::ranges::minmax(savings);
  if (least < 0.005) return concat("Bucketing wastes ", waste, " of GPU time, and ", them, ' ', their_waste, '.');
  const std::string from = fixed(100 * least, 0);
  const std::string to = fixed(100 * most, 0);
  return concat("Bucketing needs ", from == to ? "" : from + "% to ", to, "% less GPU time than ", them, ": it wastes ",
                waste, " where they waste ", their_waste, '.');
}

}  // namespace snugbatch::cli
