# Refuses a compiler that is known to be too old, which would otherwise give pages of errors from deep in the headers.
function(snugbatch_check_compiler)
  set(oldest_GNU 11)
  set(oldest_Clang 16)
  set(oldest ${oldest_${CMAKE_CXX_COMPILER_ID}})
  if(oldest AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS oldest)
    message(FATAL_ERROR "snugbatch needs ${CMAKE_CXX_COMPILER_ID} ${oldest} or later for C++20, but "
                        "${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}. Name a newer "
                        "one with -DCMAKE_CXX_COMPILER=..., in an empty build folder, or for pip and the scripts with "
                        "CXX=...")
  endif()
endfunction()
snugbatch_check_compiler()
