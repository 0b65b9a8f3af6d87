# quadrille::compiled: the same interface, with the solvers built once. It is built only for a target that links it.
file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/*.cpp)
add_library(quadrille_compiled STATIC EXCLUDE_FROM_ALL ${sources})
add_library(quadrille::compiled ALIAS quadrille_compiled)
set_target_properties(quadrille_compiled PROPERTIES EXPORT_NAME compiled POSITION_INDEPENDENT_CODE ON)
target_link_libraries(quadrille_compiled PUBLIC quadrille)
target_compile_definitions(quadrille_compiled PUBLIC QUADRILLE_COMPILED)
