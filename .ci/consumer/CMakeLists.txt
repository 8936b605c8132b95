# A user's project. WAY says how it gets snugbatch.
cmake_minimum_required(VERSION 3.22)
project(consumer CXX)

if(WAY STREQUAL "find_package")
  find_package(snugbatch 0.1 REQUIRED COMPONENTS io ${MORE_COMPONENTS})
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
function(add_program name library)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE snugbatch::${library})
  add_test(NAME ${name} COMMAND ${name})
endfunction()

add_program(links snugbatch links.cpp)
# The planner is slow to compile, and only the installed copy could lack a header.
if(TARGET snugbatch::compiled AND WAY STREQUAL "find_package")
  add_program(header_only io plans.cpp reads.cpp)
  add_program(compiled compiled plans.cpp reads.cpp)
elseif(NOT TARGET snugbatch::compiled AND NOT WAY STREQUAL "find_package")
  message(FATAL_ERROR "a subproject must offer snugbatch::compiled")
endif()
