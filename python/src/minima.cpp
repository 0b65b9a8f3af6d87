// The solvers for the least energy.
#include "order.hpp"
#include "quadrille/solve/best.hpp"
#include "quadrille/solve/minimize.hpp"

namespace quadrille::python {

[[nodiscard]] inline auto to_python(const QpboSolution& found) {
  return solution_as<const_name("QpboSolution")>(found, to_array(found.persistent));
}

namespace {

/// A solver that keeps its state between runs. Python keeps its graph alive.
template <class InFloat, class InDouble>
struct Resumable {
  using Either = std::variant<InFloat, InDouble>;

  explicit Resumable(const AnyGraph& given)
      : graph(given), solver(given.read([]<Cost T>(const FactorGraph<T>& own) {
          return Either(std::in_place_index<std::same_as<T, double>>, own);
        })) {}

  const AnyGraph& graph;
  Either solver;
  Users users;
};

template <class InFloat, class InDouble, class Options, class... Members>
auto bind_resumable(nb::module_& module, const char* name, const char* doc,
                    const Keywords<Options, Members...>& keywords) {
  using Self = Resumable<InFloat, InDouble>;
  nb::class_<Self> type(module, name, doc);
  type.def(nb::init<const AnyGraph&>(), "graph"_a, nb::keep_alive<1, 2>());
  const auto resume = [](const Call<Options>& call, Self& self) {
    self.users.require_none("this solver");
    const Users::Hold own(self.users);
    const Users::Hold graph(self.graph.users);
    return to_python(call.run([&](const Options& options) {
      return std::visit([&](auto& solver) { return solver.run(options); }, self.solver);
    }));
  };
  keywords.template define<Self&>(
      type, "run", "Goes on from the last run. The graph's unaries and weights may have changed since.", resume);
  return type;
}

AnyArray label_bounds_of(const Resumable<Trws<float>, Trws<double>>& self, const Whole<int>& given) {
  const int threads = given.get("threads");
  self.users.require_none("this solver");
  const Users::Hold own(self.users);
  const Users::Hold graph(self.graph.users);
  const std::vector<double> bounds = [&] {
    const Unlocked unlocked;
    return std::visit([&](const auto& solver) { return solver.label_bounds(threads); }, self.solver);
  }();
  return to_array(bounds, self.graph.unaries_shape());
}

void bind_front_doors(nb::module_& module) {
  constexpr Keywords keywords(QUADRILLE_KEYWORD(MinimizeOptions, gap),
                              QUADRILLE_KEYWORD(MinimizeOptions, initial_labels),
                              QUADRILLE_KEYWORD(MinimizeOptions, seed));
  QUADRILLE_SOLVER(keywords, minimize,
                   "The best labels and the best lower bound that can be had within the budgets, for any graph.\n\n"
                   "It stops at a proof, or once energy - lower_bound <= gap * max(1, |energy|).");
  const auto best = [](const Call<MinimizeOptions>& call, const AnyGraph& graph, const Whole<int>& count) {
    const Ranking found =
        call.run(graph, [&](const auto& own, const auto& options) { return best_labellings(own, count, options); });
    return solution_as<const_name("Ranking")>(found, rows_to_array(found.labellings), to_array(found.energies));
  };
  keywords.define<const AnyGraph&, const Whole<int>&>(
      module, "best_labellings", "The `count` labellings of least energy, best first.", best, "graph"_a, "count"_a);
}

void bind_passing(nb::module_& module) {
  constexpr Keywords bp(QUADRILLE_KEYWORD(BpOptions, max_iterations), QUADRILLE_KEYWORD(BpOptions, damping),
                        QUADRILLE_KEYWORD(BpOptions, tolerance), QUADRILLE_KEYWORD(BpOptions, annealing),
                        QUADRILLE_KEYWORD(BpOptions, initial_labels), QUADRILLE_KEYWORD(BpOptions, precision));
  QUADRILLE_SOLVER(
      bp, belief_propagation,
      "Min-sum belief propagation, natively on patches. It is exact on a forest, and else has no bound.\n\n"
      "With precision='narrow' it keeps the messages of patches in bytes.");
  bind_resumable<BeliefPropagation<float>, BeliefPropagation<double>>(
      module, "BeliefPropagation", "belief_propagation that keeps its messages.", bp);

  constexpr Keywords tree(QUADRILLE_KEYWORD(TrwsOptions, max_iterations), QUADRILLE_KEYWORD(TrwsOptions, gap),
                          QUADRILLE_KEYWORD(TrwsOptions, tolerance), QUADRILLE_KEYWORD(TrwsOptions, initial_labels),
                          QUADRILLE_KEYWORD(TrwsOptions, precision));
  QUADRILLE_SOLVER(tree, trws,
                   "Labels and a lower bound by sequential tree-reweighted message passing.\n\n"
                   "With precision='narrow' it keeps the messages of Potts and truncated terms in bytes.");
  bind_resumable<Trws<float>, Trws<double>>(module, "Trws", "trws that keeps its messages.", tree)
      .def("label_bounds", label_bounds_of, nb::kw_only(), "threads"_a = 0,
           "For each label, a lower bound on the energy of the labellings that use it, laid out as the unaries.\n\n"
           "The last run must have finished on the graph as it is now, with messages that are not narrow.");
}

void bind_cuts(nb::module_& module) {
  constexpr Keywords roof(QUADRILLE_KEYWORD(QpboOptions, probe), QUADRILLE_KEYWORD(QpboOptions, improve),
                          QUADRILLE_KEYWORD(QpboOptions, max_iterations),
                          QUADRILLE_KEYWORD(QpboOptions, initial_labels), QUADRILLE_KEYWORD(QpboOptions, seed));
  QUADRILLE_SOLVER(roof, qpbo,
                   "Roof duality on a pairwise binary graph, by one cut. It solves a submodular one exactly.");
  bind_resumable<Qpbo<FactorGraph<float>>, Qpbo<FactorGraph<double>>>(module, "Qpbo", "qpbo that keeps its flow.",
                                                                      roof);

  constexpr Keywords moves(QUADRILLE_KEYWORD(ExpansionOptions, initial_labels),
                           QUADRILLE_KEYWORD(ExpansionOptions, max_iterations));
  QUADRILLE_SOLVER(moves, expansion, "Alpha-expansion: offers each label in turn to all variables, until none gains.");
  bind_resumable<Expansion<float>, Expansion<double>>(module, "Expansion",
                                                      "expansion that keeps its labels and its flows.", moves);

  const auto fusion = [](const Call<FusionOptions>& call, const AnyGraph& graph, const ArrayLike& first,
                         const ArrayLike& second) {
    const std::array both = {labels_from(first), labels_from(second)};
    return to_python(
        call.run(graph, [&](const auto& own, const auto& options) { return fuse(own, both[0], both[1], options); }));
  };
  Keywords<FusionOptions>().define<const AnyGraph&, const ArrayLike&, const ArrayLike&>(
      module, "fuse", "Lets each variable choose between two labellings, by one cut. It is no worse than either.",
      fusion, "graph"_a, "first"_a, "second"_a);
}

}  // namespace

void bind_minima(nb::module_& module) {
  bind_front_doors(module);
  bind_passing(module);
  bind_cuts(module);
  constexpr Keywords regions(
      QUADRILLE_KEYWORD(LocalSearchOptions, initial_labels), QUADRILLE_KEYWORD(LocalSearchOptions, region_labellings),
      QUADRILLE_KEYWORD(LocalSearchOptions, max_iterations), QUADRILLE_KEYWORD(LocalSearchOptions, seed));
  QUADRILLE_SOLVER(regions, local_search, "Solves small random regions exactly, until two sweeps gain nothing.");
  constexpr Keywords cooling(QUADRILLE_KEYWORD(AnnealOptions, initial_labels),
                             QUADRILLE_KEYWORD(AnnealOptions, max_iterations), QUADRILLE_KEYWORD(AnnealOptions, seed));
  QUADRILLE_SOLVER(cooling, anneal,
                   "Simulated annealing, for frustrated models. Each iteration is twice as long as the last.");
  QUADRILLE_SOLVER(exact_keywords, exact_minimum, "A labelling of least energy, by variable elimination.");
  QUADRILLE_SOLVER(mini_bucket_keywords, mini_bucket_minimum, "A lower bound and a labelling, by mini-buckets.");
}

}  // namespace quadrille::python
