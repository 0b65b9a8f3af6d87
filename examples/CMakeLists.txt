# Each folder with a main.cpp is a program, quadrille-<folder>. Its other sources are a library, which quadrille-mpi shares.
find_package(Boost REQUIRED CONFIG COMPONENTS iostreams)
find_package(ZLIB REQUIRED)
file(GLOB names CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */main.cpp)
list(TRANSFORM names REPLACE "/.*" "")
list(REMOVE_ITEM names mpi)
foreach(name ${names})
  if(name STREQUAL "solve")
    set(support program_support Boost::iostreams ZLIB::ZLIB)
  else()
    set(support image_support)
  endif()
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  if(sources)
    add_library(${name}_command STATIC ${sources})
    target_link_libraries(${name}_command PUBLIC ${support})
    set(support ${name}_command)
  endif()
  add_executable(quadrille-${name} ${name}/main.cpp)
  target_link_libraries(quadrille-${name} PRIVATE ${support})
  install(TARGETS quadrille-${name})
endforeach()
# JSON, and calls of the library: slow to compile, quick to run.
set_source_files_properties(solve/command.cpp solve/queries.cpp solve/ranks.cpp PROPERTIES COMPILE_OPTIONS -O1)

if(QUADRILLE_MPI)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI REQUIRED COMPONENTS CXX)
  add_executable(quadrille-mpi mpi/main.cpp)
  target_link_libraries(quadrille-mpi PRIVATE restore_command solve_command stereo_command MPI::MPI_CXX)
  install(TARGETS quadrille-mpi OPTIONAL)  # If it has been built.
endif()

# GCC 12 sees an overlap in std::string::insert that is not there (its bug 105329), inside Boost's gzip filter.
set_source_files_properties(solve/formats.cpp PROPERTIES COMPILE_OPTIONS "-O1;$<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>")

# Each single file is an example, example_<name>. It checks its own answer, and the tests run it.
file(GLOB examples CONFIGURE_DEPENDS *.cpp)
foreach(example ${examples})
  cmake_path(GET example STEM name)
  add_executable(example_${name} EXCLUDE_FROM_ALL ${example})
  target_link_libraries(example_${name} PRIVATE quadrille::quadrille)
endforeach()
