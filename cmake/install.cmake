include(CMakePackageConfigHelpers)

set(config_folder ${CMAKE_INSTALL_DATADIR}/cmake/snugbatch)

install(DIRECTORY include/snugbatch TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
install(TARGETS snugbatch EXPORT snugbatch-targets)
install(EXPORT snugbatch-targets NAMESPACE snugbatch:: DESTINATION ${config_folder})
if(TARGET snugbatch_io)
  install(TARGETS snugbatch_io EXPORT snugbatch-io-targets)
  install(EXPORT snugbatch-io-targets NAMESPACE snugbatch:: DESTINATION ${config_folder})
endif()
if(SNUGBATCH_BUILD_COMPILED)
  install(TARGETS snugbatch_compiled EXPORT snugbatch-compiled-targets)
  install(EXPORT snugbatch-compiled-targets NAMESPACE snugbatch:: DESTINATION ${config_folder})
endif()

write_basic_package_version_file(snugbatch-config-version.cmake COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)
install(FILES cmake/snugbatch-config.cmake cmake/snugbatch-compilers.cmake
              ${PROJECT_BINARY_DIR}/snugbatch-config-version.cmake DESTINATION ${config_folder})
