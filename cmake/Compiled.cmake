# quadrille::compiled: the same interface, with the solvers built once. It is built only for a target that links it.
if(NOT DEFINED QUADRILLE_DISPATCH)
  set(QUADRILLE_DISPATCH ON)  # Off, it has only the kernels that the compiler's flags allow, and builds sooner.
endif()

file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/*.cpp)
file(GLOB kernels CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/kernels/*.cpp)
list(REVERSE sources)  # For a unity build: sums.cpp declares what sampling.cpp instantiates.
add_library(quadrille_compiled STATIC EXCLUDE_FROM_ALL ${sources} ${kernels})
add_library(quadrille::compiled ALIAS quadrille_compiled)
set_target_properties(quadrille_compiled PROPERTIES EXPORT_NAME compiled)
target_compile_definitions(quadrille_compiled PUBLIC QUADRILLE_COMPILED)
set(targets quadrille_compiled)

# The kernels again, for each wider vector. A width that the flags already give, or that is not for this kind of
# processor, compiles to nothing.
if(QUADRILLE_DISPATCH)
  target_compile_definitions(quadrille_compiled PUBLIC QUADRILLE_DISPATCH)
  foreach(bytes 32 64)
    add_library(quadrille_kernels_${bytes} OBJECT EXCLUDE_FROM_ALL ${kernels})
    target_compile_definitions(quadrille_kernels_${bytes} PRIVATE QUADRILLE_COMPILED QUADRILLE_DISPATCH
                                                                  QUADRILLE_KERNEL_BYTES=${bytes})
    target_sources(quadrille_compiled PRIVATE $<TARGET_OBJECTS:quadrille_kernels_${bytes}>)
    list(APPEND targets quadrille_kernels_${bytes})
  endforeach()
endif()

foreach(target ${targets})
  target_link_libraries(${target} PUBLIC quadrille)
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON VISIBILITY_INLINES_HIDDEN ON)
  target_compile_options(${target} PRIVATE -fno-semantic-interposition $<$<CONFIG:>:-O2>)
endforeach()
