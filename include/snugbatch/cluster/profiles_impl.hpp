#pragma once

#include <cstddef>
#include <vector>

#include <snugbatch/cluster/profiles.hpp>
#include <snugbatch/core/linkage.hpp>

namespace snugbatch::cluster {

namespace detail {

[[nodiscard]] inline std::vector<pipeline_stage> equal_stages(std::size_t count, double time_ms, double gradient_mb) {
  return std::vector<pipeline_stage>(count, {time_ms, 1, gradient_mb});
}

[[nodiscard]] inline std::vector<pipeline_stage> with_end_gradients(std::vector<pipeline_stage> stages, double first_mb,
                                                                    double last_mb) {
  stages.front().gradient_mb = first_mb;
  stages.back().gradient_mb = last_mb;
  return stages;
}

}  // namespace detail

SNUGBATCH_INLINE const std::vector<server_profile>& servers() {
  static const std::vector<server_profile> known{
      {"pipe-torch", 2, 1.25, 1.25, 1.25, 1.25, 1.25},  //
      {"p3.2xlarge", 1, 1.25, 1.25, 1.25, 1.25, 1.25},  //
      {"p3.8xlarge", 4, 0.32, 1.2, 130, 80, 40},        //
      {"p3.16xlarge", 8, 0.8, 3, 130, 80, 40},          //
      {"dgx-2h", 16, 2.5, 10, 130, 80, 40},
  };
  return known;
}

SNUGBATCH_INLINE const std::vector<model_profile>& models() {
  using detail::equal_stages;
  using detail::with_end_gradients;
  // clang-format off
  static const std::vector<model_profile> known{
      {"vgg19", 548, 65, 32, 150, 100, 8, 190, {
          {.name = "default", .stages = {{12.5, 2, 8.7}, {12.5, 1, 539.3}}, .activation_mb = 6.4},
          {.name = "split15", .stages = {{9.8, 15, 76}, {3, 1, 471.6}}, .activation_mb = 1.6, .test_only = true},
          {.name = "split7", .stages = {{6, 7, 76}, {6, 1, 471.6}}, .activation_mb = 1.6, .test_only = true}}},
      {"xlnet", 1460, 52, 1, 220, 140, 1, 2, {
          {.name = "default", .stages = {{110, 1, 690}, {110, 1, 770}}, .activation_mb = 10, .scaled = true},
          {.name = "straight", .stages = with_end_gradients(equal_stages(16, 13.75, 88), 131, 88),
           .activation_mb = 10}}},
      {"bert", 1360, 48, 2, 206, 129, 2, 6, {
          {.name = "default", .stages = {{103, 1, 660}, {103, 1, 700}}, .activation_mb = 3, .scaled = true}}},
      {"gnmt16", 1179, 150, 32, 175, 110, 32, 1024, {
          {.name = "default", .stages = {{88.67, 1, 677}, {81.33, 1, 502}}, .activation_mb = 3},
          {.name = "straight", .stages = with_end_gradients(equal_stages(16, 10.6, 52), 300, 150),
           .activation_mb = 3}}},
      {"amoeba", 700, 33, 8, 210, 150, 8, 32, {
          {.name = "default", .stages = {{120, 1, 160}, {90, 1, 540}}, .activation_mb = 25.6},
          {.name = "four", .stages = {{53, 1, 80}, {53, 1, 270}, {53, 1, 80}, {53, 1, 270}}, .activation_mb = 25.6}}},
      {"resnet50", 100, 0, 32, 100, 0, 32, 128, {
          {.name = "default", .stages = equal_stages(2, 100, 50), .activation_mb = 12.8, .scaled = true,
           .test_only = true},
          {.name = "straight", .stages = equal_stages(16, 6.25, 6.25), .activation_mb = 12.8}}},
      {"toy", 1280, 0, 1, 160, 0, 2, 6, {
          {.name = "default", .stages = equal_stages(2, 160, 640), .activation_mb = 3},
          {.name = "straight", .stages = equal_stages(16, 20, 80), .activation_mb = 3}}},
      {"megatron", 32000, 0, 1, 3296, 0, 1, 8, {
          {.name = "default", .stages = equal_stages(64, 28.9, 500), .activation_mb = 4.5, .test_only = true},
          {.name = "deep32", .stages = equal_stages(32, 58, 1000), .activation_mb = 4.5, .test_only = true}}},
  };
  // clang-format on
  return known;
}

}  // namespace snugbatch::cluster
