#pragma once

// An analytical model of training time on a GPU cluster, in namespace snugbatch::cluster.

#include <snugbatch/analysis/cluster/batch_load.hpp>
#include <snugbatch/analysis/cluster/compare_samplers.hpp>
#include <snugbatch/analysis/cluster/configuration.hpp>
#include <snugbatch/analysis/cluster/data_parallel.hpp>
#include <snugbatch/analysis/cluster/fields.hpp>
#include <snugbatch/analysis/cluster/pipeline.hpp>
#include <snugbatch/analysis/cluster/predict_epoch.hpp>
#include <snugbatch/analysis/cluster/predict_step.hpp>
#include <snugbatch/analysis/cluster/profiles.hpp>
#include <snugbatch/analysis/cluster/sweep.hpp>
