# The headers and the package configuration. The programs install themselves.
include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_DATADIR}/cmake/quadrille)

install(DIRECTORY include/ TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
install(TARGETS quadrille EXPORT quadrille-targets)
install(EXPORT quadrille-targets NAMESPACE quadrille:: DESTINATION ${package_dir})
write_basic_package_version_file(quadrille-config-version.cmake COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
install(FILES cmake/quadrille-config.cmake ${PROJECT_BINARY_DIR}/quadrille-config-version.cmake
        DESTINATION ${package_dir})

set(CPACK_GENERATOR TGZ)
include(CPack)
