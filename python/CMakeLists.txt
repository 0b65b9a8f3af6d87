# The Python package. The target quadrille_python puts all of it into python/quadrille of the build tree.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)
set(package ${CMAKE_CURRENT_BINARY_DIR}/quadrille)
file(MAKE_DIRECTORY ${package})

# The solvers are built already, but for max-flow. All else is glue, which is slow to compile and quick to run.
file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
nanobind_add_module(_core NB_SUPPRESS_WARNINGS NOMINSIZE ${sources})
target_link_libraries(_core PRIVATE quadrille::compiled)
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package} UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(_core PRIVATE -O1)
target_compile_options(nanobind-static PRIVATE -w -O1)
set_source_files_properties(src/flows.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -O3)

nanobind_add_stub(quadrille_python MODULE quadrille._core OUTPUT ${package}/_core.pyi INCLUDE_PRIVATE
                  PYTHON_PATH ${CMAKE_CURRENT_BINARY_DIR} DEPENDS _core)
file(GLOB modules CONFIGURE_DEPENDS quadrille/*.py quadrille/py.typed)
foreach(module ${modules})
  configure_file(${module} ${package} COPYONLY)
endforeach()

if(SKBUILD)
  install(FILES $<TARGET_FILE:_core> ${package}/_core.pyi DESTINATION quadrille)
endif()
