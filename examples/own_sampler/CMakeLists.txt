# Each half is built where its library is at hand.
if(SNUGBATCH_BUILD_TESTS)
  snugbatch_add_program(example_own_sampler_test test.cpp)
  target_link_libraries(example_own_sampler_test PRIVATE snugbatch_test_main)
  add_test(NAME example_own_sampler_test COMMAND example_own_sampler_test)
endif()
if(SNUGBATCH_BUILD_BENCH)
  snugbatch_require(benchmark)
  snugbatch_add_program(example_own_sampler_benchmark benchmark.cpp)
  target_link_libraries(example_own_sampler_benchmark PRIVATE benchmark::benchmark)
  add_test(NAME example_own_sampler_benchmark COMMAND example_own_sampler_benchmark --benchmark_min_time=0.001)
  set_tests_properties(example_own_sampler_benchmark PROPERTIES FAIL_REGULAR_EXPRESSION "ERROR"
                       PASS_REGULAR_EXPRESSION "noisy_sort[^\n]* waste=.*alternated_sort[^\n]* waste=.*bucketing[^\n]* waste=")
endif()
# scripts/test need not optimise them.
get_directory_property(programs BUILDSYSTEM_TARGETS)
foreach(program IN LISTS programs)
  target_compile_options(${program} PRIVATE $<$<CONFIG:Test>:-O0>)
endforeach()
