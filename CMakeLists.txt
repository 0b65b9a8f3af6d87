cmake_minimum_required(VERSION 3.21)

file(STRINGS include/quadrille/core/types.hpp version_line REGEX "string_view version")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version_number "${version_line}")
project(quadrille VERSION ${version_number} LANGUAGES CXX
        DESCRIPTION "Inference on discrete energies with very large, sparse factors")

# A version range would reject Debian's Eigen 3.4.0, whose version file does not understand ranges.
if(NOT TARGET Eigen3::Eigen)
  find_package(Eigen3 REQUIRED NO_MODULE)
  if(Eigen3_VERSION VERSION_LESS 3.4)
    message(FATAL_ERROR "quadrille needs Eigen 3.4 or newer, but found ${Eigen3_VERSION}")
  endif()
endif()
find_package(OpenMP QUIET COMPONENTS CXX)

include(GNUInstallDirs)
add_library(quadrille INTERFACE)
add_library(quadrille::quadrille ALIAS quadrille)
target_compile_features(quadrille INTERFACE cxx_std_20)
target_include_directories(quadrille INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                               $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(quadrille INTERFACE Eigen3::Eigen $<BUILD_INTERFACE:$<TARGET_NAME_IF_EXISTS:OpenMP::OpenMP_CXX>>)

include(cmake/Compiled.cmake)

# A project that adds this one gets the two targets above and nothing else.
if(PROJECT_IS_TOP_LEVEL AND SKBUILD)  # pip builds a wheel.
  add_subdirectory(python)
elseif(PROJECT_IS_TOP_LEVEL)
  include(cmake/Development.cmake)
  include(cmake/Install.cmake)
endif()
