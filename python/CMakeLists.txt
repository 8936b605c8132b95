# The Python extension. pip builds it through pyproject.toml.
# The last component, and with it the stable ABI, comes only with `wheel.py-api`, which scripts/wheels sets.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
# Asked under pip too, where a CMAKE_PREFIX_PATH of the user's would replace the one that leads to nanobind.
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
                OUTPUT_STRIP_TRAILING_WHITESPACE OUTPUT_VARIABLE nanobind_ROOT)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS bindings/*.cpp)
# NOMINSIZE keeps the loops over samples optimised for speed.
nanobind_add_module(_core STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS ${sources})
target_link_libraries(_core PRIVATE snugbatch::compiled snugbatch_cli snugbatch_warnings)
# The files share most of their headers.
set_target_properties(_core PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
install(TARGETS _core LIBRARY DESTINATION snugbatch COMPONENT python)

# A fetched simdjson is linked statically. A system's may be shared only, and then travels in the wheel.
get_target_property(simdjson_type simdjson::simdjson TYPE)
if(simdjson_type STREQUAL "SHARED_LIBRARY")
  install(FILES "$<TARGET_FILE:simdjson::simdjson>" DESTINATION snugbatch/_libs
          RENAME "$<TARGET_SONAME_FILE_NAME:simdjson::simdjson>" COMPONENT python)
  set_target_properties(_core PROPERTIES INSTALL_RPATH "$<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>/_libs")
endif()
