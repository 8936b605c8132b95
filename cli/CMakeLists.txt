# A library, because the Python wheel runs the same program.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
list(REMOVE_ITEM sources main.cpp)
add_library(snugbatch_cli STATIC ${sources})
set_target_properties(snugbatch_cli PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
target_include_directories(snugbatch_cli PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(snugbatch_cli PUBLIC snugbatch::compiled PRIVATE CLI11::CLI11 snugbatch_warnings)
# Most files include the planner, which one translation unit parses only once.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set_target_properties(snugbatch_cli PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endif()
# These hold CLI11 and the readers. Kept apart, they build beside the rest.
set_source_files_properties(cli.cpp input/input.cpp input/plan_reader.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

if(SNUGBATCH_BUILD_CLI)
  add_executable(snugbatch_command main.cpp)
  set_target_properties(snugbatch_command PROPERTIES OUTPUT_NAME snugbatch INSTALL_RPATH_USE_LINK_PATH ON
                                                     RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  target_link_libraries(snugbatch_command PRIVATE snugbatch_cli snugbatch_warnings)
  if(SNUGBATCH_INSTALL AND NOT SKBUILD)
    install(TARGETS snugbatch_command)
  endif()
endif()
