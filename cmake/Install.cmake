# The headers and the package configuration. The programs install themselves.
include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_DATADIR}/cmake/quadrille)

install(DIRECTORY include/ TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
install(TARGETS quadrille EXPORT quadrille-targets)
install(EXPORT quadrille-targets NAMESPACE quadrille:: DESTINATION ${package_dir})

# The compiled target is installed if it has been built, so the headers alone still install with no build.
set_target_properties(quadrille_compiled PROPERTIES EXCLUDE_FROM_ALL OFF)
install(TARGETS quadrille_compiled EXPORT quadrille-compiled OPTIONAL)
install(EXPORT quadrille-compiled NAMESPACE quadrille:: DESTINATION ${package_dir})

set(archive ${CMAKE_INSTALL_LIBDIR}/${CMAKE_STATIC_LIBRARY_PREFIX}quadrille_compiled${CMAKE_STATIC_LIBRARY_SUFFIX})
configure_package_config_file(cmake/quadrille-config.cmake.in quadrille-config.cmake INSTALL_DESTINATION ${package_dir}
                              PATH_VARS archive NO_SET_AND_CHECK_MACRO NO_CHECK_REQUIRED_COMPONENTS_MACRO)
write_basic_package_version_file(quadrille-config-version.cmake COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
install(FILES ${PROJECT_BINARY_DIR}/quadrille-config.cmake ${PROJECT_BINARY_DIR}/quadrille-config-version.cmake
        DESTINATION ${package_dir})

set(CPACK_GENERATOR TGZ)
include(CPack)
