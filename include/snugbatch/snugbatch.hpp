#pragma once

#include <snugbatch/core/hide_macros.inc>

// All of snugbatch but the opt-in parts, io/ and adapters/.
#include <snugbatch/analysis/figures.hpp>
#include <snugbatch/analysis/printing.hpp>
#include <snugbatch/analysis/promises.hpp>
#include <snugbatch/analysis/score.hpp>
#include <snugbatch/checkpoint/state_file.hpp>
#include <snugbatch/cluster/cluster.hpp>
#include <snugbatch/collating/collate.hpp>
#include <snugbatch/constraints/check.hpp>
#include <snugbatch/constraints/limits.hpp>
#include <snugbatch/constraints/runtime_limits.hpp>
#include <snugbatch/dispatch/dispatcher.hpp>
#include <snugbatch/dispatch/for_rank.hpp>
#include <snugbatch/dispatch/input_order.hpp>
#include <snugbatch/dispatch/prefetch.hpp>
#include <snugbatch/numerics/sums.hpp>
#include <snugbatch/samplers/cut_long.hpp>
#include <snugbatch/samplers/sampler.hpp>
#include <snugbatch/samplers/split_batch.hpp>
#include <snugbatch/samplers/streaming_sampler.hpp>
#include <snugbatch/streams/interleave.hpp>
#include <snugbatch/tuning/devices.hpp>
#include <snugbatch/tuning/fit.hpp>
#include <snugbatch/tuning/probe.hpp>
#include <snugbatch/tuning/tuned_limits.hpp>
#include <snugbatch/version.hpp>

#include <snugbatch/core/restore_macros.inc>
