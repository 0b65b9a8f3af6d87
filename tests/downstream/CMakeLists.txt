# A user's project: the README's program, with each of the two targets. WAY says how it gets quadrille from FROM.
cmake_minimum_required(VERSION 3.21)
project(downstream LANGUAGES CXX)

if(WAY STREQUAL "find_package")
  find_package(quadrille 1.0 REQUIRED PATHS ${FROM} NO_DEFAULT_PATH)
elseif(WAY STREQUAL "add_subdirectory")
  add_subdirectory(${FROM} quadrille)
elseif(WAY STREQUAL "FetchContent")
  include(FetchContent)
  FetchContent_Declare(quadrille GIT_REPOSITORY file://${FROM} GIT_TAG HEAD)
  FetchContent_MakeAvailable(quadrille)
endif()

get_target_property(flags quadrille::quadrille INTERFACE_COMPILE_OPTIONS)
if(flags OR DEFINED QUADRILLE_TESTS OR TARGET test_all OR TARGET quadrille-solve)
  message(FATAL_ERROR "quadrille has passed on its own flags, options or targets")
endif()

add_compile_options(-Wall -Wextra -Werror)
add_executable(stripes stripes.cpp)
target_link_libraries(stripes PRIVATE quadrille::quadrille)

add_executable(compiled compiled.cpp)
target_link_libraries(compiled PRIVATE quadrille::compiled)

# The wider file comes first, where the linker would take its code for both.
add_executable(mixed wide.cpp mixed.cpp)
target_link_libraries(mixed PRIVATE quadrille::quadrille)
set_source_files_properties(wide.cpp PROPERTIES COMPILE_OPTIONS -march=native)
