# Follows docs/tutorial-cpp.md against this build, installed in a scratch folder.
find_package(Python COMPONENTS Interpreter QUIET)
find_package(doctest QUIET)
find_package(benchmark QUIET)
if(NOT (Python_FOUND AND doctest_FOUND AND benchmark_FOUND AND SNUGBATCH_INSTALL AND SNUGBATCH_BUILD_COMPILED))
  message(STATUS "Skipping the C++ tutorial: it needs Python, an installed doctest and benchmark, and SNUGBATCH_INSTALL")
  return()
endif()
add_test(NAME tutorial_cpp COMMAND ${Python_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/follow.py
                                   ${PROJECT_SOURCE_DIR}/docs/tutorial-cpp.md ${PROJECT_BINARY_DIR})
set_tests_properties(tutorial_cpp PROPERTIES LABELS example TIMEOUT 900 ENVIRONMENT CXX=${CMAKE_CXX_COMPILER})
