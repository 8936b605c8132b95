#include "cli/planning/scoring.hpp"

#include <algorithm>
#include <memory>

#include <snugbatch/analysis/score.hpp>
#include <snugbatch/io/detail/plan_file.hpp>

namespace snugbatch::cli {

std::vector<std::string> files_read(const input_flags& input, const std::vector<plan_files>& plans) {
  std::vector<std::string> all = input.files_read();
  for (const plan_files& files : plans) {
    all.push_back(files.plan);
    if (!files.next.empty()) all.push_back(files.next);
  }
  if (!plans.empty() && std::ranges::count(all, "-") > 1) {
    detail::throw_invalid_argument("standard input can be read only once; put the lengths or the plan in a file");
  }
  return all;
}

variant score_files(const io::manifest& source, const plan_files& files, const plan_settings& settings,
                    std::optional<std::int64_t> world_size) {
  const auto read_plan = [&source](const std::string& path) {
    detail::given_plan read{source.size()};
    io::detail::read_plan_file(path, [&read](auto... parts) { read.add(parts...); });
    return read;
  };
  const detail::given_plan given = read_plan(files.plan);
  const auto next = files.next.empty() ? std::nullopt : std::optional{read_plan(files.next)};
  variant row{
      .name = files.plan == "-" ? "standard input" : files.plan, .note = "given", .settings = settings, .given = true};
  row.settings.options.world_size = world_size.value_or(given.ranks());
  const std::vector<double>& of_ranks = settings.options.rank_speed;
  row.result = detail::score_given(
      std::make_shared<const length_table>(source.values, source.axes), given, next ? &*next : nullptr,
      detail::limit_set_of(settings.limits),
      {world_size, settings.options.accumulate, settings.options.length_multiple, settings.options.rank_memory,
       settings.options.rank_speed},
      [&](const detail::given_step& step) {
        std::vector<double> speeds;
        for (const std::int64_t rank : step.ranks)
          speeds.push_back(rank < std::ssize(of_ranks) ? of_ranks[static_cast<std::size_t>(rank)] : 1);
        draw_step(step.batches, row.first_steps, speeds);
      });
  return row;
}

}  // namespace snugbatch::cli
