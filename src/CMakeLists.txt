# snugbatch::compiled. A project that does not link it never builds it, unless it is to be installed.
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
if(NOT TARGET snugbatch_io)
  list(REMOVE_ITEM sources readers.cpp)
endif()
add_library(snugbatch_compiled STATIC ${sources})
add_library(snugbatch::compiled ALIAS snugbatch_compiled)
set_target_properties(snugbatch_compiled PROPERTIES EXPORT_NAME compiled POSITION_INDEPENDENT_CODE ON UNITY_BUILD OFF
                                                    CXX_VISIBILITY_PRESET hidden EXCLUDE_FROM_ALL $<NOT:$<BOOL:${SNUGBATCH_INSTALL}>>)
target_compile_definitions(snugbatch_compiled PUBLIC SNUGBATCH_COMPILED)
target_link_libraries(snugbatch_compiled PUBLIC snugbatch $<TARGET_NAME_IF_EXISTS:snugbatch_io>
                                         PRIVATE $<BUILD_INTERFACE:snugbatch_warnings>)
