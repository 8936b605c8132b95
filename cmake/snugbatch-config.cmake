# find_package(snugbatch) provides snugbatch::snugbatch.
# find_package(snugbatch COMPONENTS io) adds snugbatch::io, which needs simdjson and zlib.
# The component `compiled` adds snugbatch::compiled, which needs them too if it holds the readers.
include(${CMAKE_CURRENT_LIST_DIR}/snugbatch-compilers.cmake)
include(CMakeFindDependencyMacro)
find_dependency(Threads)
# Libraries that the build fetched were installed beside snugbatch, so its prefix is the last place to look.
get_filename_component(snugbatch_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
list(APPEND CMAKE_SYSTEM_PREFIX_PATH "${snugbatch_prefix}")
find_dependency(range-v3)
include(${CMAKE_CURRENT_LIST_DIR}/snugbatch-targets.cmake)

# Both come along where they can, asked for or not.
if(EXISTS ${CMAKE_CURRENT_LIST_DIR}/snugbatch-io-targets.cmake)
  find_package(simdjson QUIET)
  find_package(ZLIB QUIET)
  find_package(Iconv QUIET)
  if(simdjson_FOUND AND ZLIB_FOUND AND Iconv_FOUND)
    include(${CMAKE_CURRENT_LIST_DIR}/snugbatch-io-targets.cmake RESULT_VARIABLE snugbatch_io_FOUND)
  endif()
endif()
if(TARGET snugbatch::io OR NOT EXISTS ${CMAKE_CURRENT_LIST_DIR}/snugbatch-io-targets.cmake)
  include(${CMAKE_CURRENT_LIST_DIR}/snugbatch-compiled-targets.cmake OPTIONAL RESULT_VARIABLE snugbatch_compiled_FOUND)
endif()
list(POP_BACK CMAKE_SYSTEM_PREFIX_PATH)

foreach(snugbatch_component IN LISTS snugbatch_FIND_COMPONENTS)
  if(snugbatch_FIND_REQUIRED_${snugbatch_component} AND NOT snugbatch_${snugbatch_component}_FOUND)
    set(snugbatch_FOUND FALSE)
    string(CONCAT snugbatch_NOT_FOUND_MESSAGE "The component '${snugbatch_component}' is not available. 'io' needs "
           "simdjson, zlib and a snugbatch built with SNUGBATCH_BUILD_IO=ON. 'compiled' needs one built with "
           "SNUGBATCH_BUILD_COMPILED=ON, and those libraries too if it has 'io'.")
  endif()
endforeach()
