// The queries beyond log Z and marginals, and the learning of weights.
#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>

#include "quadrille/learn/weights.hpp"
#include "quadrille/solve/exact_samples.hpp"
#include "quadrille/solve/factor_marginals.hpp"
#include "quadrille/solve/joint_marginals.hpp"
#include "quadrille/solve/marginal_map.hpp"
#include "solver.hpp"

namespace quadrille::python {

template <>
inline constexpr auto choices<Loss> = std::to_array<std::string_view>({"likelihood", "margin"});

template <>
struct Option<Evidence> : OptionalArray<Evidence, std::map<Variable, Label>> {
  static Evidence read(const Given& given, const char* /*name*/) { return given ? evidence_from(*given) : Evidence(); }
};

template <>
struct Option<std::vector<double>> : OptionalArray<std::vector<double>> {
  static std::vector<double> read(const Given& given, const char* name) {
    return given ? Numbers<double>(*given, name).vector() : std::vector<double>();
  }
};

namespace {

using QueryCall = Call<QueryOptions>;

/// A table with an axis for each variable of a scope, or an empty array.
template <Cost T>
AnyArray table_over(const FactorGraph<T>& graph, Scope scope, const std::vector<double>& table) {
  std::vector<std::int64_t> shape;
  for (const Variable v : table.empty() ? Scope() : scope) shape.push_back(graph.label_count(v));
  return to_array(table, shape);
}

auto joints_of(const QueryCall& call, const AnyGraph& graph, const std::vector<ArrayLike>& given) {
  std::vector<std::vector<Variable>> sets;
  sets.reserve(given.size());
  for (const ArrayLike& set : given) {
    const Numbers<Variable> variables = indices_from(set, "a set");
    if (variables.dimensions() == 0) throw nb::type_error("sets must be a list of sets, such as [(3, 7)]");
    sets.push_back(variables.vector());
  }
  const Users::Hold hold(graph.users);
  const JointMarginals found =
      call.run(graph, [&](const auto& own, const auto& options) { return joint_marginals(own, sets, options); });
  nb::list tables;
  for (std::size_t k = 0; k < found.joints.size(); ++k)
    tables.append(graph.read([&](const auto& own) { return table_over(own, sets[k], found.joints[k]); }));
  return partition_as<const_name("JointMarginals")>(found, tables);
}

auto factors_of(const QueryCall& call, const AnyGraph& graph) {
  const Users::Hold hold(graph.users);
  const FactorMarginals found =
      call.run(graph, [](const auto& own, const auto& options) { return factor_marginals(own, options); });
  nb::list tables;
  graph.read([&](const auto& own) {
    std::vector<Variable> buffer;
    for (std::size_t b = 0; b < own.batch_count() && !found.factors.empty(); ++b) {
      const auto batch = own.batch(b);
      for (std::size_t k = 0; k < batch.size; ++k)
        tables.append(table_over(own, batch.scope(k, buffer), found.factors[batch.first_factor + k]));
    }
  });
  return partition_as<const_name("FactorMarginals")>(found, tables, to_array(found.expected_costs));
}

auto most_probable_of(const QueryCall& call, const AnyGraph& graph, const ArrayLike& given) {
  const std::vector<Variable> query = indices_from(given, "the query").vector();
  const MarginalMap found =
      call.run(graph, [&](const auto& own, const auto& options) { return marginal_map(own, query, options); });
  return partition_as<const_name("MarginalMap")>(found, to_array(found.labels));
}

auto samples_of(const QueryCall& call, const AnyGraph& graph, const Whole<int>& count) {
  const ExactSamples found =
      call.run(graph, [&](const auto& own, const auto& options) { return exact_samples(own, count, options); });
  return partition_as<const_name("ExactSamples")>(found, rows_to_array(found.labellings));
}

using Examples = std::vector<std::pair<WeightedEnergy, ArrayLike>>;

auto weights_of(const Call<WeightOptions>& call, const Examples& given) {
  std::vector<LabelledExample> examples;
  examples.reserve(given.size());
  for (const auto& [energy, labels] : given) examples.push_back({energy, labels_from(labels)});
  const LearnedWeights learned =
      call.run([&](const WeightOptions& options) { return learn_weights(examples, options); });
  return report_as<const_name("LearnedWeights")>(learned, to_array(learned.weights), learned.objective);
}

void bind_weights(nb::module_& module) {
  nb::class_<EnergyTerm>(module, "EnergyTerm", "What one learned weight multiplies.")
      .def(
          "__init__",
          [](EnergyTerm* self, const ArrayLike& batches, const std::optional<ArrayLike>& unaries) {
            EnergyTerm term{.batches = indices_from<std::size_t>(batches, "batches").vector()};
            if (unaries) term.unaries = Numbers<double>(*unaries, "unaries").rows();
            new (self) EnergyTerm(std::move(term));
          },
          "batches"_a = nb::tuple(), "unaries"_a = nb::none(),
          "Batches of a graph, by their numbers; and a finite cost for each label of each variable.");
  nb::class_<WeightedEnergy>(module, "WeightedEnergy", "The rest of a graph, plus a weight times each of some terms.")
      .def(
          "__init__",
          [](WeightedEnergy* self, const AnyGraph& graph, const std::vector<EnergyTerm>& terms) {
            graph.read([&](const auto& own) { new (self) WeightedEnergy(own, terms); });
          },
          "graph"_a, "terms"_a, "It keeps a copy of the graph.")
      .def(
          "at",
          [](const WeightedEnergy& self, const ArrayLike& weights) {
            return AnyGraph(self.at(Numbers<double>(weights, "weights").vector()));
          },
          "weights"_a, "The graph at these weights, for any solver.");
  constexpr Keywords keywords(QUADRILLE_KEYWORD(WeightOptions, loss), QUADRILLE_KEYWORD(WeightOptions, regularization),
                              QUADRILLE_KEYWORD(WeightOptions, initial_weights),
                              QUADRILLE_KEYWORD(WeightOptions, max_iterations), QUADRILLE_KEYWORD(WeightOptions, seed));
  keywords.define<const Examples&>(
      module, "learn_weights",
      "Fits the weights of the terms to examples, each a WeightedEnergy and its true labels.\n\n"
      "The loss is 'likelihood', for marginals, or 'margin', for minimize.",
      weights_of, "examples"_a);
}

}  // namespace

void bind_queries(nb::module_& module) {
  constexpr Keywords keywords(QUADRILLE_KEYWORD(QueryOptions, evidence), QUADRILLE_KEYWORD(QueryOptions, only_exact),
                              QUADRILLE_KEYWORD(QueryOptions, max_terms), QUADRILLE_KEYWORD(QueryOptions, seed));
  keywords.define<const AnyGraph&, const ArrayLike&>(
      module, "marginal_map", "The most probable labels of the `query` variables, with all others summed out.",
      most_probable_of, "graph"_a, "query"_a);
  keywords.define<const AnyGraph&, const std::vector<ArrayLike>&>(
      module, "joint_marginals", "The joint distribution of each of some sets of variables, neighbours or not.",
      joints_of, "graph"_a, "sets"_a);
  keywords.define<const AnyGraph&>(module, "factor_marginals",
                                   "The distribution over each factor's variables, and the mean cost of each batch.",
                                   factors_of, "graph"_a);
  keywords.define<const AnyGraph&, const Whole<int>&>(
      module, "exact_samples", "Independent samples, where exact elimination fits.", samples_of, "graph"_a, "count"_a);
  bind_weights(module);
}

}  // namespace quadrille::python
