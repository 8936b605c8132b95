# A user's project. WAY says how it gets snugbatch.
cmake_minimum_required(VERSION 3.22)
project(consumer CXX)

if(WAY STREQUAL "find_package")
  find_package(snugbatch 0.1 REQUIRED COMPONENTS io)
elseif(WAY STREQUAL "add_subdirectory")
  set(SNUGBATCH_BUILD_IO ON)
  add_subdirectory(${SOURCE} snugbatch)
else()
  include(FetchContent)
  FetchContent_Declare(snugbatch GIT_REPOSITORY ${REPOSITORY} GIT_TAG main)
  FetchContent_MakeAvailable(snugbatch)
endif()

if(CMAKE_BUILD_TYPE OR TARGET snugbatch_cli OR TARGET snugbatch_test_main OR TARGET bench_dispatcher)
  message(FATAL_ERROR "snugbatch changed the build type, or added targets that were not asked for")
endif()

enable_testing()
# The planner is slow to compile, and only the installed copy could lack a header.
if(WAY STREQUAL "find_package")
  add_executable(core plans.cpp)
else()
  add_executable(core links.cpp)
endif()
target_link_libraries(core PRIVATE snugbatch::snugbatch)
add_test(NAME core COMMAND core)

if(NOT WAY STREQUAL "FetchContent")
  add_executable(reads reads.cpp)
  target_link_libraries(reads PRIVATE snugbatch::io)
  add_test(NAME reads COMMAND reads)
endif()
