# Each NAME.cpp is a program, example_NAME, that ctest runs. A folder with a CMakeLists.txt builds itself.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  snugbatch_add_program(example_${name} ${source})
  # scripts/test need not optimise them.
  target_compile_options(example_${name} PRIVATE $<$<CONFIG:Test>:-O0>)
  add_test(NAME example_${name} COMMAND example_${name})
  set_tests_properties(example_${name} PROPERTIES LABELS example TIMEOUT 600)
endforeach()

snugbatch_add_subdirectories()
