# A stand-in for zlib 1.3.1's build. It has the same targets and the same pitfalls: its install rules name whole paths,
# and its files clash in a unity build.
cmake_minimum_required(VERSION 3.22)
project(zlib C)

configure_file(zconf.h zconf.h COPYONLY)
set(sources ${PROJECT_BINARY_DIR}/first.c ${PROJECT_BINARY_DIR}/second.c)
foreach(source IN LISTS sources)
  file(WRITE ${source} "struct state { int mode; };\n")
endforeach()
add_library(zlib SHARED ${sources})
add_library(zlibstatic STATIC ${sources})
set_target_properties(zlib zlibstatic PROPERTIES OUTPUT_NAME z)

if(NOT SKIP_INSTALL_ALL)
  install(TARGETS zlib zlibstatic DESTINATION ${CMAKE_INSTALL_PREFIX}/lib)
  install(FILES zlib.h zconf.h DESTINATION ${CMAKE_INSTALL_PREFIX}/include)
endif()
