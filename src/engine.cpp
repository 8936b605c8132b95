// The planner and the samplers, for compiled mode. They share most of their code, so they are one file.
#include <snugbatch/analysis/figures_impl.hpp>
#include <snugbatch/analysis/promises_impl.hpp>
#include <snugbatch/analysis/score_impl.hpp>
#include <snugbatch/checkpoint/checkpoint_impl.hpp>
#include <snugbatch/constraints/check_impl.hpp>
#include <snugbatch/constraints/limit_set_impl.hpp>
#include <snugbatch/core/plan_data_impl.hpp>
#include <snugbatch/core/warning_handler_impl.hpp>
#include <snugbatch/planning/settings_impl.hpp>
#include <snugbatch/samplers/epoch_view_impl.hpp>
#include <snugbatch/samplers/sampler_impl.hpp>
#include <snugbatch/samplers/split_batch_impl.hpp>
#include <snugbatch/streams/stream_planner_impl.hpp>
