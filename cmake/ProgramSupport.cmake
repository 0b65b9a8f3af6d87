# What the programs and the benchmarks need beyond the library: examples/common, flags, JSON and images.
find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
add_library(program_support INTERFACE)
target_include_directories(program_support INTERFACE ${PROJECT_SOURCE_DIR}/examples)
target_link_libraries(program_support INTERFACE quadrille::compiled CLI11::CLI11 nlohmann_json::nlohmann_json)

find_package(PkgConfig REQUIRED)
pkg_check_modules(Magick REQUIRED QUIET IMPORTED_TARGET Magick++)
add_library(image_support STATIC examples/common/images.cpp)
target_link_libraries(image_support PRIVATE program_support PkgConfig::Magick)

# Debian's packages of single OpenCV modules come with no CMake configuration.
find_path(OPENCV_INCLUDE_DIR opencv2/imgcodecs.hpp PATH_SUFFIXES opencv4 opencv5 REQUIRED)
target_include_directories(image_support SYSTEM PUBLIC ${OPENCV_INCLUDE_DIR})
foreach(name opencv_core opencv_imgproc opencv_imgcodecs)
  find_library(${name}_LIBRARY ${name} REQUIRED)
  target_link_libraries(image_support PUBLIC ${${name}_LIBRARY})
endforeach()
