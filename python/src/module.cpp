// The extension module, quadrille._core.
#include "graph.hpp"

#ifdef _OPENMP
#include <omp.h>
#endif

namespace quadrille::python {
namespace {

void raise_as(const char* name, const Error& error) {
  PyErr_SetObject(nb::module_::import_("quadrille.errors").attr(name).ptr(), to_text(error.what()).ptr());
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown ? thrown : caught_exception());  // It is null for the end of a daemon thread.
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

/// An object that never changes is its own copy, as a tuple is.
void bind_copies(const nb::module_& module) {
  for (const char* name : {"Candidates", "Deviations", "EnergyTerm", "FourierPotential", "GaussianKernel", "Grid",
                           "LabelCost", "Mixture", "Patterns", "PnPotts", "Potts", "Simplified", "Stencil", "Table",
                           "TexturePrior", "TruncatedLinear", "TruncatedQuadratic", "WeightedEnergy"}) {
    const nb::object type = module.attr(name);
    nb::cpp_function_def([](nb::object self) { return self; }, nb::scope(type), nb::name("__copy__"), nb::is_method());
    nb::cpp_function_def([](nb::object self, nb::handle /*memo*/) { return self; }, nb::scope(type),
                         nb::name("__deepcopy__"), nb::is_method());
  }
}

/// A forked child, as of `multiprocessing`, has none of OpenMP's idle threads, and would wait for them for ever.
void end_idle_threads_before_fork() {
#ifdef _OPENMP
  const nb::object at_fork = nb::getattr(nb::module_::import_("os"), "register_at_fork", nb::none());
  if (!at_fork.is_none()) at_fork("before"_a = nb::cpp_function([] { omp_pause_resource_all(omp_pause_soft); }));
#endif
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
  bind_copies(module);
  end_idle_threads_before_fork();
}

}  // namespace quadrille::python
