// Mistakes that users make. Each must give one error, with the words that follow "error:". misuse.py checks that.
#include <functional>
#include <string>
#include <vector>

// As <windows.h> has them, which must give no error at all.
#define min(a, b) (((a) < (b)) ? (a) : (b))
#define max(a, b) (((a) > (b)) ? (a) : (b))
#define near
#define far
#define small char

#include <snugbatch/snugbatch.hpp>

namespace sb = snugbatch;

struct cut {
  std::string id;
  double duration;
  int tokens;
};

void misuse(const std::vector<double>& seconds, const std::vector<cut>& cuts, const sb::bucketing_sampler& sampler,
            sb::dispatcher& gpus) {
  const auto limit = sb::max_padded(600);
  const auto of_length = [](double length) { return length; };
  const auto of_text = [](const std::string& text) { return text.size(); };
  const auto ignore = [](const sb::batch&) {};

  // error: must be a constraint
  const sb::bucketing_sampler bare_budget{seconds, 600.0};
  // error: the samples must be a range of lengths
  const sb::bucketing_sampler no_projection{cuts, limit};
  // error: the samples must be a range of lengths
  const sb::packing_sampler wrong_projection{cuts, of_length, limit};
  // error: the samples must be a range of lengths
  const sb::streaming_sampler stream_of_text{cuts, &cut::id, limit};
  // error: give one projection, not two
  const sb::bucketing_sampler two_projections{cuts, &cut::duration, &cut::tokens, limit, {.world_size = 2}};
  // error: give one projection, not two
  const sb::streaming_sampler stream_of_two{cuts, &cut::duration, of_length, limit, {.world_size = 2}};
  // error: give one projection, not two
  const sb::custom_sampler own_of_two{sb::order_function{}, cuts, &cut::duration, of_text, limit};
  // error: in the wrong order
  const sb::bucketing_sampler limit_first{limit, seconds};
  // error: in the wrong order
  const sb::bucketing_sampler projection_last{cuts, limit, &cut::duration, {.world_size = 2}};
  // error: in the wrong order
  const sb::packing_sampler projection_first{&cut::duration, cuts, limit};
  // error: in the wrong order
  const sb::bucketing_sampler options_first{seconds, {.world_size = 2}, limit};
  // error: in the wrong order
  const sb::streaming_sampler stream_last{limit, cuts, {.world_size = 2}};
  // error: in the wrong order
  const sb::streaming_sampler stream_projection_last{cuts, limit, &cut::tokens};
  // error: in the wrong order
  const sb::streaming_sampler stream_options_first{cuts, {.world_size = 2}, limit};
  // error: in the wrong order
  static_cast<void>(sb::split_batch(cuts, limit, of_length));
  // error: give the order first
  const sb::custom_sampler order_second{seconds, sb::order_function{}, limit};
  // error: not with a comma
  const sb::bucketing_sampler comma{seconds, limit, sb::max_count(8)};
  // error: must be a constraint
  const sb::bucketing_sampler no_limit{seconds, {.world_size = 2}};
  // error: the cost first, and then the budget
  sb::at_most(600, sb::padded_cost{});
  // error: a cost model must
  sb::at_most(of_length, 600);
  // error: not a bool
  sb::at_most([](const sb::batch_shape& shape) { return shape.total() <= 200; }, 1);
  // error: wrap a cost of your own in at_most
  const sb::bucketing_sampler bare_cost{seconds, limit && sb::padded_cost{}};
  // error: an order must
  const sb::custom_sampler no_order{of_length, seconds, limit};
  // error: a plan must be a range of steps
  static_cast<void>(sb::score(seconds, std::vector<std::vector<int>>{}, limit));
  // error: a cost model must
  sb::balance_by(2.0);
  // error: a cost model must
  static_cast<void>(sb::find_counterexample(of_text));
  // error: pass sampler.epoch(e), not the sampler
  sampler | sb::views::for_rank(0);
  // error: give pad and pack one batch first
  static_cast<void>(sb::pad(cuts, sampler.epoch(0)[0][0]));
  // error: give pad and pack one batch first
  static_cast<void>(sb::pad(sampler.epoch(0)[0], cuts, &cut::id));
  // error: give pad and pack the data set
  static_cast<void>(sb::pack(sampler.epoch(0)[0][0], cuts));
  // error: give pad and pack the data set
  static_cast<void>(sb::pad(sampler.epoch(0)[0][0], cuts, &cut::duration));
  // error: prefetch takes a range of batches
  sampler | sb::views::prefetch(of_text);
  // error: views::for_rank comes first
  sampler.epochs(2) | sb::views::prefetch([](const sb::batch& batch) { return batch.size(); });
  // error: the function of prefetch must
  sampler.epoch(0) | sb::views::for_rank(0) | sb::views::prefetch(ignore);
  // error: expected a range of steps
  gpus.run(seconds, std::identity{}, ignore);
  // error: load must take
  gpus.run(sampler.epoch(0), of_length, of_length);
  // error: train must take
  gpus.run(sampler.epoch(0), std::identity{}, of_text);
  // error: after_step must take
  gpus.run(sampler.epoch(0), std::identity{}, ignore, of_length);
}
