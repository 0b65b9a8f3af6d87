# What the programs and the benchmarks need beyond the library: examples/common, flags, JSON and images.
set(common ${PROJECT_SOURCE_DIR}/examples/common)
find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Threads REQUIRED)
add_library(program_support STATIC ${common}/files.cpp ${common}/program.cpp)
target_include_directories(program_support PUBLIC ${PROJECT_SOURCE_DIR}/examples)
target_link_libraries(program_support PUBLIC quadrille::compiled CLI11::CLI11 nlohmann_json::nlohmann_json Threads::Threads)
target_compile_options(program_support PRIVATE -O1)  # Slow to compile, quick to run.

# Little CMS, on which ImageMagick itself builds, supplies the sRGB profile.
find_package(PkgConfig REQUIRED)
pkg_check_modules(Magick REQUIRED QUIET IMPORTED_TARGET Magick++ lcms2)
get_target_property(magick_options PkgConfig::Magick INTERFACE_COMPILE_OPTIONS)
list(FILTER magick_options EXCLUDE REGEX "^-fopenmp$|NOTFOUND$")  # Debian's lists it, but that is the library's choice.
set_target_properties(PkgConfig::Magick PROPERTIES INTERFACE_COMPILE_OPTIONS "${magick_options}")
add_library(image_support STATIC ${common}/images.cpp ${common}/magick.cpp ${common}/texture.cpp)
target_link_libraries(image_support PUBLIC program_support PkgConfig::Magick)
target_compile_options(image_support PRIVATE -O1)
