#pragma once

// An analytical model of training time on a GPU cluster, in namespace snugbatch::cluster.

#include <snugbatch/cluster/batch_load.hpp>
#include <snugbatch/cluster/compare_samplers.hpp>
#include <snugbatch/cluster/configuration.hpp>
#include <snugbatch/cluster/data_parallel.hpp>
#include <snugbatch/cluster/fields.hpp>
#include <snugbatch/cluster/pipeline.hpp>
#include <snugbatch/cluster/predict_epoch.hpp>
#include <snugbatch/cluster/predict_step.hpp>
#include <snugbatch/cluster/profiles.hpp>
#include <snugbatch/cluster/sweep.hpp>
