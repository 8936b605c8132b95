# Each NAME.cpp is a program, bench_NAME, with its own main.
snugbatch_require(benchmark)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  snugbatch_add_program(bench_${name} ${source})
  target_link_libraries(bench_${name} PRIVATE benchmark::benchmark)
  # scripts/test has no use for them. The `tidy` stage of .ci/run checks that they compile.
  set_target_properties(bench_${name} PROPERTIES EXCLUDE_FROM_ALL $<CONFIG:Test>)
endforeach()
