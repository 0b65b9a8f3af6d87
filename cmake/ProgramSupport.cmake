# What the programs and the benchmarks need beyond the library: examples/common, flags, JSON and images.
find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
add_library(program_support INTERFACE)
target_include_directories(program_support INTERFACE ${PROJECT_SOURCE_DIR}/examples)
target_link_libraries(program_support INTERFACE quadrille::quadrille CLI11::CLI11 nlohmann_json::nlohmann_json)

# Debian's packages of single OpenCV modules come with no CMake configuration.
add_library(image_support STATIC examples/common/images.cpp)
target_link_libraries(image_support PRIVATE program_support)
find_path(OPENCV_INCLUDE_DIR opencv2/imgcodecs.hpp PATH_SUFFIXES opencv4 opencv5 REQUIRED)
find_path(MAGICK_INCLUDE_DIR Magick++.h PATH_SUFFIXES GraphicsMagick REQUIRED)
target_include_directories(image_support SYSTEM PUBLIC ${OPENCV_INCLUDE_DIR} PRIVATE ${MAGICK_INCLUDE_DIR})
foreach(name opencv_core opencv_imgproc opencv_imgcodecs GraphicsMagick++ GraphicsMagick)
  string(MAKE_C_IDENTIFIER ${name}_LIBRARY found)
  find_library(${found} ${name} REQUIRED)
  target_link_libraries(image_support PUBLIC ${${found}})
endforeach()
