# `cmake --install`, the config for `find_package(expander)`, and CPack's archive and .deb.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

get_property(installed_targets GLOBAL PROPERTY EXPANDER_INSTALLED_TARGETS)
# The tree may be moved as a whole.
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set(origin $<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>)
set_target_properties(${installed_targets} PROPERTIES
                      INSTALL_RPATH "${origin};${origin}/${bin_to_lib}")

set(config_dir ${CMAKE_INSTALL_LIBDIR}/cmake/expander)
install(TARGETS ${installed_targets} EXPORT expander)
install(EXPORT expander NAMESPACE expander:: FILE expanderTargets.cmake DESTINATION ${config_dir})
install(DIRECTORY include/expander DESTINATION include)
install(DIRECTORY docs/ DESTINATION ${CMAKE_INSTALL_DOCDIR} OPTIONAL)

if(NOT BUILD_SHARED_LIBS)
  get_property(private_dependencies GLOBAL PROPERTY EXPANDER_PRIVATE_DEPENDENCIES)
endif()
configure_package_config_file(cmake/expanderConfig.cmake.in package/expanderConfig.cmake
                              INSTALL_DESTINATION ${config_dir})
write_basic_package_version_file(package/expanderConfigVersion.cmake
                                 COMPATIBILITY SameMinorVersion)
install(DIRECTORY ${PROJECT_BINARY_DIR}/package/ DESTINATION ${config_dir})

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ DEB)
  set(CPACK_PACKAGE_CONTACT "The expander project")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "gcc | c-compiler")
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libabsl-dev, libvulkan1")
  include(CPack)
endif()
