# TorchConfig.cmake of a CUDA build demands the CUDA toolkit even for CPU code, so this finds the files itself:
# under CMAKE_PREFIX_PATH, or beside Torch_DIR (libtorch's share/cmake/Torch, which Python's torch package has too).
if(Torch_DIR)
  get_filename_component(torch_root ${Torch_DIR}/../../.. ABSOLUTE)
endif()
find_path(SNUGBATCH_TORCH_INCLUDE torch/csrc/api/include/torch/torch.h HINTS ${torch_root} PATH_SUFFIXES include)
find_library(SNUGBATCH_TORCH_CPU torch_cpu HINTS ${torch_root} PATH_SUFFIXES lib)
find_library(SNUGBATCH_TORCH_C10 c10 HINTS ${torch_root} PATH_SUFFIXES lib)
mark_as_advanced(SNUGBATCH_TORCH_INCLUDE SNUGBATCH_TORCH_CPU SNUGBATCH_TORCH_C10)
if(CMAKE_DISABLE_FIND_PACKAGE_Torch OR NOT (SNUGBATCH_TORCH_INCLUDE AND SNUGBATCH_TORCH_CPU AND SNUGBATCH_TORCH_C10))
  if(CMAKE_REQUIRE_FIND_PACKAGE_Torch)
    message(FATAL_ERROR "The libtorch example found no libtorch; Torch_DIR is '${Torch_DIR}'")
  endif()
  message(STATUS "Skipping the libtorch example: set Torch_DIR to share/cmake/Torch in libtorch or Python's torch")
  return()
endif()

add_library(snugbatch_libtorch INTERFACE)
target_include_directories(snugbatch_libtorch SYSTEM INTERFACE ${SNUGBATCH_TORCH_INCLUDE}
                                                               ${SNUGBATCH_TORCH_INCLUDE}/torch/csrc/api/include)
target_link_libraries(snugbatch_libtorch INTERFACE ${SNUGBATCH_TORCH_CPU} ${SNUGBATCH_TORCH_C10})

if(SNUGBATCH_BUILD_BENCH)
  snugbatch_add_program(bench_padding ${PROJECT_SOURCE_DIR}/bench/libtorch/padding.cpp)
  target_link_libraries(bench_padding PRIVATE snugbatch_libtorch)
  set_target_properties(bench_padding PROPERTIES EXCLUDE_FROM_ALL $<CONFIG:Test>
                                                 RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
endif()

snugbatch_add_program(example_libtorch data_loader.cpp)
target_link_libraries(example_libtorch PRIVATE snugbatch_libtorch)
# The arithmetic is in the library, so optimising this file would only make a slow build slower.
target_compile_options(example_libtorch PRIVATE $<$<CXX_COMPILER_ID:GNU,Clang>:-O0>)
add_test(NAME example_libtorch COMMAND example_libtorch)
add_test(NAME libtorch_sampler COMMAND example_libtorch --test-adapter)
set_tests_properties(example_libtorch libtorch_sampler PROPERTIES LABELS example TIMEOUT 300 ENVIRONMENT OMP_NUM_THREADS=1)
