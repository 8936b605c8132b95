# snugbatch::compiled. It holds the readers if snugbatch::io is provided.
add_library(snugbatch_compiled STATIC engine.cpp models.cpp dispatcher.cpp loop.cpp)
add_library(snugbatch::compiled ALIAS snugbatch_compiled)
set_target_properties(snugbatch_compiled PROPERTIES EXPORT_NAME compiled POSITION_INDEPENDENT_CODE ON UNITY_BUILD OFF
                                                    CXX_VISIBILITY_PRESET hidden)
target_compile_definitions(snugbatch_compiled PUBLIC SNUGBATCH_COMPILED)
target_link_libraries(snugbatch_compiled PUBLIC snugbatch PRIVATE $<BUILD_INTERFACE:snugbatch_warnings>)
if(TARGET snugbatch_io)
  target_sources(snugbatch_compiled PRIVATE readers.cpp)
  target_link_libraries(snugbatch_compiled PUBLIC snugbatch_io)
endif()
if(NOT SNUGBATCH_BUILD_COMPILED)
  set_target_properties(snugbatch_compiled PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
