# What the programs and the benchmarks need beyond the library: examples/common, flags, JSON and images.
find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
add_library(program_support INTERFACE)
target_include_directories(program_support INTERFACE ${PROJECT_SOURCE_DIR}/examples)
target_link_libraries(program_support INTERFACE quadrille::quadrille CLI11::CLI11 nlohmann_json::nlohmann_json)

# Debian's packages of single OpenCV modules come with no CMake configuration.
add_library(image_support INTERFACE)
find_path(OPENCV_INCLUDE_DIR opencv2/imgcodecs.hpp PATH_SUFFIXES opencv4 opencv5 REQUIRED)
target_include_directories(image_support SYSTEM INTERFACE ${OPENCV_INCLUDE_DIR})
foreach(module core imgproc imgcodecs)
  find_library(OPENCV_${module}_LIBRARY opencv_${module} REQUIRED)
  target_link_libraries(image_support INTERFACE ${OPENCV_${module}_LIBRARY})
endforeach()
