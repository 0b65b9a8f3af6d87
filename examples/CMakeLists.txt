# Each folder with a main.cpp is a program, quadrille-<folder>.
find_package(Boost REQUIRED CONFIG COMPONENTS iostreams)
find_package(ZLIB REQUIRED)
file(GLOB mains CONFIGURE_DEPENDS */main.cpp)
foreach(main ${mains})
  cmake_path(GET main PARENT_PATH folder)
  cmake_path(GET folder FILENAME name)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(quadrille-${name} ${sources})
  target_link_libraries(quadrille-${name} PRIVATE program_support)
  if(name STREQUAL "solve")
    target_link_libraries(quadrille-${name} PRIVATE Boost::iostreams ZLIB::ZLIB)
  else()
    target_link_libraries(quadrille-${name} PRIVATE image_support)
  endif()
  install(TARGETS quadrille-${name})
endforeach()
set_source_files_properties(solve/main.cpp PROPERTIES COMPILE_OPTIONS -O1)  # JSON: slow to compile, quick to run.

# GCC 12 sees an overlap in std::string::insert that is not there (its bug 105329), inside Boost's gzip filter.
set_source_files_properties(solve/formats.cpp PROPERTIES COMPILE_OPTIONS "-O1;$<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>")

# Each single file is an example, example_<name>. It checks its own answer, and the tests run it.
file(GLOB examples CONFIGURE_DEPENDS *.cpp)
foreach(example ${examples})
  cmake_path(GET example STEM name)
  add_executable(example_${name} EXCLUDE_FROM_ALL ${example})
  target_link_libraries(example_${name} PRIVATE quadrille::quadrille)
endforeach()
