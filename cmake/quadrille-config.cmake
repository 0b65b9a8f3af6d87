include(CMakeFindDependencyMacro)
find_dependency(Eigen3 NO_MODULE)

if(NOT TARGET quadrille::quadrille)
  include(${CMAKE_CURRENT_LIST_DIR}/quadrille-targets.cmake)
  find_package(OpenMP QUIET COMPONENTS CXX)
  target_link_libraries(quadrille::quadrille INTERFACE $<TARGET_NAME_IF_EXISTS:OpenMP::OpenMP_CXX>)
endif()
