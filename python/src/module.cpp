// The extension module, quadrille._core.
#include "graph.hpp"

namespace quadrille::python {
namespace {

void raise_as(const char* name, const Error& error) {
  PyErr_SetObject(nb::module_::import_("quadrille.errors").attr(name).ptr(), to_text(error.what()).ptr());
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const ParseError& error) {
    raise_as("ParseError", error);
  } catch (const InvalidInput& error) {
    raise_as("InvalidInput", error);
  } catch (const Unsupported& error) {
    raise_as("Unsupported", error);
  } catch (const LimitExceeded& error) {
    raise_as("LimitExceeded", error);
  } catch (const InUse& error) {
    raise_as("InUse", error);
  } catch (const Error& error) {
    raise_as("Error", error);
  }
}

}  // namespace

NB_MODULE(_core, module) {  // NOLINT(performance-unnecessary-value-param)
  module.doc() = "The compiled part of quadrille. Use its names through the package.";
  module.attr("version") = version;
  nb::set_leak_warnings(false);  // A daemon thread may rightly hold a graph when the interpreter ends.
  nb::register_exception_translator(translate);
  for (const auto bind : {bind_grids, bind_potentials, bind_graph, bind_minima, bind_sums, bind_queries,
                          bind_mean_field, bind_transformations, bind_flows, bind_learning, bind_files})
    bind(module);
}

}  // namespace quadrille::python
