# What snugbatch's own programs share. None of it reaches a consumer.

add_library(snugbatch_warnings INTERFACE)
if(CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
  target_compile_options(snugbatch_warnings INTERFACE -Wall -Wextra -Wpedantic -Wshadow -Wconversion
                                                      $<$<BOOL:${SNUGBATCH_WERROR}>:-Werror>)
endif()

# A test, benchmark or example. It includes helpers by their path from the root, as in "bench/distributions.hpp".
function(snugbatch_add_program target)
  add_executable(${target} ${ARGN})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${target} PRIVATE snugbatch::compiled snugbatch_warnings)
endfunction()

# Adds each folder below the current one that has a CMakeLists.txt.
function(snugbatch_add_subdirectories)
  file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
  foreach(list IN LISTS lists)
    cmake_path(GET list PARENT_PATH folder)
    add_subdirectory(${folder})
  endforeach()
endfunction()
