# A library, because the Python wheel runs the same program.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
# These loop over the samples. The rest handle flags and reports, and are not worth the time to optimise fully.
set(loops input/histogram.cpp input/input.cpp output/output.cpp output/plan_file.cpp planning/planner.cpp
          planning/scoring.cpp)
list(REMOVE_ITEM sources main.cpp ${loops})
add_library(snugbatch_cli_loops OBJECT ${loops})
add_library(snugbatch_cli STATIC ${sources})
foreach(target snugbatch_cli snugbatch_cli_loops)
  # As one translation unit each, they compile CLI11, fmt and nlohmann/json only once.
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden
                                             UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(${target} PUBLIC snugbatch::compiled PRIVATE snugbatch_warnings)
endforeach()
target_link_libraries(snugbatch_cli PRIVATE CLI11::CLI11 fmt::fmt-header-only nlohmann_json::nlohmann_json)
if(CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
  target_compile_options(snugbatch_cli PRIVATE $<$<CONFIG:Release,RelWithDebInfo>:-O1>)
endif()
# Of an inline function, the linker keeps the first copy that it meets, so the optimised objects must come first.
target_link_libraries(snugbatch_cli INTERFACE snugbatch_cli_loops $<TARGET_OBJECTS:snugbatch_cli_loops>
                                              $<TARGET_OBJECTS:snugbatch_compiled>)

if(SNUGBATCH_BUILD_CLI)
  add_executable(snugbatch_command main.cpp)
  set_target_properties(snugbatch_command PROPERTIES OUTPUT_NAME snugbatch INSTALL_RPATH_USE_LINK_PATH ON
                                                     RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  target_link_libraries(snugbatch_command PRIVATE snugbatch_cli snugbatch_warnings)
  if(SNUGBATCH_INSTALL AND NOT SKBUILD)
    install(TARGETS snugbatch_command)
  endif()
endif()
