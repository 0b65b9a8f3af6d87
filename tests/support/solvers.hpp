// Every solver behind one signature, and what each of them promises. A new solver joins by one line here.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "quadrille/quadrille.hpp"
#include "support/table_models.hpp"

namespace quadrille::test {

using Model = FactorGraph<double>;

/// The members that the options of all solvers share.
struct Controls {
  int threads = 1;
  ProgressCallback progress = {};
  std::optional<double> memory_limit = {};

  template <class Options>
  [[nodiscard]] Options applied_to(Options options) const {
    options.threads = threads;
    options.progress = progress;
    options.memory_limit = memory_limit.value_or(options.memory_limit);
    return options;
  }
};

enum class Takes : std::uint8_t { all, binary, binary_pairs };

template <Cost T, class Result>
struct Solver {
  std::string name;
  std::function<Result(const FactorGraph<T>&, const Controls&)> run;
  bool proves = false;  // Whether its answer on a small model is always `exact` or `infeasible`.
  Takes takes = Takes::all;

  [[nodiscard]] bool applies_to(const FactorGraph<T>& model) const {
    bool fits = true;
    for (Variable v = 0; v < model.variable_count(); ++v) fits &= takes == Takes::all || model.label_count(v) <= 2;
    model.for_each_factor([&](const Factor<T>& f) { fits &= takes != Takes::binary_pairs || f.scope.size() <= 2; });
    return fits;
  }
};

template <Cost T, class Result, class Options>
[[nodiscard]] auto with_options(Result (*solver)(const FactorGraph<T>&, const Options&), const Options& options = {}) {
  return [=](const FactorGraph<T>& model, const Controls& controls) {
    return solver(model, controls.applied_to(options));
  };
}

/// A solution of a transformed graph, as one of the original.
template <Cost T>
[[nodiscard]] Solution on_original(const FactorGraph<T>& model, Solution found, const Labels& labels, double bound) {
  found.labels = labels;
  found.energy = found.energy < infinity ? model.energy(labels) : infinity;
  found.lower_bound = bound;
  detail::judge(found);
  return found;
}

template <Cost T>
[[nodiscard]] Solution through_multilabel(const FactorGraph<T>& model, const Controls& controls) {
  const MultilabelGraph pairs = to_multilabel(model);
  const Solution found = trws(pairs.graph, controls.applied_to(TrwsOptions{.max_iterations = 20}));
  return on_original(model, found, pairs.decode(found.labels), found.lower_bound);
}

template <Cost T>
[[nodiscard]] auto through_qpbf(Reduction form) {
  return [=](const FactorGraph<T>& model, const Controls& controls) {
    const BinaryGraph reduced = to_qpbf(model, form);
    const QpboSolution found = qpbo(reduced.graph, controls.applied_to(QpboOptions{}));
    return on_original(model, found, reduced.decode(found.labels), reduced.decode_bound(found.lower_bound));
  };
}

/// With no variable in the query, marginal MAP is the sum.
template <Cost T>
[[nodiscard]] Partition through_marginal_map(const FactorGraph<T>& model, const Controls& controls) {
  return marginal_map(model, {}, controls.applied_to(QueryOptions{.only_exact = true}));
}

template <Cost T>
[[nodiscard]] Partition through_joint(const FactorGraph<T>& model, const Controls& controls) {
  std::vector<std::vector<Variable>> sets;
  if (model.variable_count() > 1) sets.push_back({model.variable_count() - 1, 0});
  return joint_marginals(model, sets, controls.applied_to(QueryOptions{}));
}

template <Cost T>
[[nodiscard]] Partition through_samples(const FactorGraph<T>& model, const Controls& controls) {
  return exact_samples(model, 2, controls.applied_to(QueryOptions{}));
}

template <Cost T>
[[nodiscard]] std::vector<Solver<T, Solution>> minimum_solvers() {
  using G = FactorGraph<T>;
  return {{"minimize", with_options(minimize<G>), true},
          {"exact", with_options(exact_minimum<G>), true},
          {"exact as given", with_options(exact_minimum<G>, {.simplify = false}), true},
          {"minibucket", with_options(mini_bucket_minimum<G>, {.max_terms = 4, .simplify = false})},
          {"bp", with_options(belief_propagation<G>)},
          {"trws", with_options(trws<G>)},
          {"narrow trws", with_options(trws<G>, {.precision = Precision::narrow})},
          {"expansion", with_options(expansion<G>)},
          {"local search", with_options(local_search<G>, {.region_labellings = 16})},
          {"anneal", with_options(anneal<G>, {.max_iterations = 0})},
          {"qpbo", with_options(qpbo<G>), false, Takes::binary_pairs},
          {"qpbop", with_options(qpbo<G>, {.probe = true}), false, Takes::binary_pairs},
          {"qpboi", with_options(qpbo<G>, {.improve = true}), false, Takes::binary_pairs},
          {"multilabel", through_multilabel<T>},
          {"type1", through_qpbf<T>(Reduction::type1), false, Takes::binary},
          {"type2", through_qpbf<T>(Reduction::type2), false, Takes::binary},
          {"selector", through_qpbf<T>(Reduction::selector), false, Takes::binary}};
}

template <Cost T>
[[nodiscard]] std::vector<Solver<T, Partition>> sum_solvers() {
  using G = FactorGraph<T>;
  const auto fourier = [](std::int64_t terms, Basis basis) {
    return with_options(fourier_elimination<G>,
                        {.max_terms = terms, .basis = basis, .marginals = true, .simplify = false});
  };
  return {
      {"log_partition", with_options(log_partition<G>), true},
      {"marginals", with_options(marginals<G>), true},
      {"marginal map", through_marginal_map<T>, true},
      {"joint marginals", through_joint<T>, true},
      {"factor marginals", with_options(factor_marginals<G>), true},
      {"exact samples", through_samples<T>, true},
      {"exact", with_options(exact_partition<G>, {.marginals = true, .simplify = false}), true},
      {"minibucket", with_options(mini_bucket<G>, {.max_terms = 4, .simplify = false})},
      {"wmb", with_options(weighted_mini_bucket<G>, {.max_terms = 4, .simplify = false})},
      {"bp", with_options(sum_product<G>, {.marginals = true})},
      {"mean-field", with_options(mean_field<G>, {.marginals = true})},
      {"fourier", with_options(fourier_elimination<G>, {.marginals = true})},
      {"fourier, uniform", fourier(6, Basis::uniform)},
      {"fourier, adapted", fourier(6, Basis::adapted)},
      {"fourier, indicator", fourier(6, Basis::indicator)},
      {"low-rank", with_options(low_rank_elimination<G>, {.rank = 8, .marginals = true})},
      {"low-rank, rank 2", with_options(low_rank_elimination<G>, {.rank = 2, .simplify = false})},
      {"ais", with_options(annealed_importance_sampling<G>, {.chains = 8, .max_iterations = 20, .marginals = true})}};
}

[[nodiscard]] inline bool at_most(double a, double b) { return a <= b || close(a, b); }
[[nodiscard]] inline bool usable(Status status) { return status == Status::exact || status == Status::approximate; }

/// No false energy, bound or proof.
template <Cost T>
void check_claims(const FactorGraph<T>& model, const Solution& found, const Truth& truth) {
  CAPTURE(to_string(found.status), found.energy, found.lower_bound, truth.energy);
  CHECK(at_most(found.lower_bound, truth.energy));
  CHECK(found.labels.size() == (usable(found.status) ? model.variable_count() : 0));
  CHECK((found.energy < infinity) == usable(found.status));
  if (usable(found.status)) CHECK_CLOSE(found.energy, model.energy(found.labels));
  if (found.status == Status::exact || found.status == Status::infeasible) CHECK_CLOSE(found.energy, truth.energy);
}

/// No false bound or proof, an estimate between the bounds, and marginals that are distributions.
template <Cost T>
void check_claims(const FactorGraph<T>& /*model*/, const Partition& found, const Truth& truth) {
  CAPTURE(to_string(found.status), found.log_z, found.log_z_lower, found.log_z_upper, truth.log_z);
  CHECK(at_most(found.log_z_lower, truth.log_z));
  CHECK(at_most(truth.log_z, found.log_z_upper));
  CHECK(!std::isnan(found.log_z));
  CHECK((usable(found.status) ? at_most(found.log_z_lower, found.log_z) && at_most(found.log_z, found.log_z_upper)
                              : found.marginals.empty()));
  if (found.status == Status::exact || found.status == Status::infeasible) CHECK_CLOSE(found.log_z, truth.log_z);
  if (found.status == Status::exact && !found.marginals.empty())
    check_marginals(found.marginals, truth.marginals, 1e-7);
  for (const std::vector<double>& marginal : found.marginals) {
    CHECK((std::ranges::min(marginal) >= 0 && close(std::reduce(marginal.begin(), marginal.end()), 1)));
  }
}

/// Calls `visit(solver)` for each solver, of minima or of sums, that takes the model.
template <Cost T, class Visit>
void for_each_solver(const FactorGraph<T>& model, Visit visit) {
  const auto each = [&](const auto& solvers) {
    for (const auto& solver : solvers) {
      CAPTURE(solver.name);
      if (solver.applies_to(model)) visit(solver);
    }
  };
  each(minimum_solvers<T>());
  each(sum_solvers<T>());
}

template <Cost T>
void check_every_solver(const FactorGraph<T>& model, const Truth& truth) {
  for_each_solver(model, [&](const auto& solver) {
    const auto found = solver.run(model, {});
    check_claims(model, found, truth);
    CHECK(!found.methods.empty());
    if (solver.proves) CHECK(found.status == (truth.energy < infinity ? Status::exact : Status::infeasible));
  });
}

}  // namespace quadrille::test
