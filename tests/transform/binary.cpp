#include "quadrille/transform/binary.hpp"

#include "support/catch.hpp"
#include "support/enumerate.hpp"
#include "support/random_models.hpp"

namespace quadrille::test {
namespace {

constexpr std::array all_reductions = {Reduction::type1, Reduction::type2, Reduction::selector};

/// The least energy over the new variables. They fall into small groups that no term joins, enumerated one by one.
double least_over_new_bits(const BinaryGraph& reduced, const Labels& original) {
  const Qpbf<double>& function = reduced.graph;
  Labels labels = Labels::Zero(function.variable_count());
  labels.head(original.size()) = original;
  std::vector<Variable> group_end(function.variable_count(), 0);
  function.for_each_term([&](Variable u, Variable v, const PairCosts&) {
    group_end[std::min(u, v)] = std::max(group_end[std::min(u, v)], std::max(u, v) + 1);
  });
  for (Variable first = reduced.original_variables, end = 0; first < function.variable_count(); first = end) {
    end = std::max(first + 1, group_end[first]);
    const auto set = [&](int bits) {
      for (Variable z = first; z < end; ++z) labels[z] = bits >> (z - first) & 1;
      return function.energy(labels);
    };
    int best = 0;
    for (int bits = 1; bits < 1 << (end - first); ++bits) best = set(bits) < set(best) ? bits : best;
    set(best);
  }
  return function.energy(labels);
}

template <Cost T>
bool check_reduction(const FactorGraph<T>& graph, Reduction form) {
  const BinaryGraph reduced = to_qpbf(graph, form);
  for_each_labelling(graph, [&](const Labels& labels) {
    const double energy = graph.energy(labels);
    const double least = least_over_new_bits(reduced, labels);
    CHECK((reduced.decode_bound(least) <= energy || close(least, energy)));
    if (reduced.exact) CHECK_CLOSE(reduced.decode_bound(least + reduced.rounding), energy);
  });
  return reduced.exact;
}

}  // namespace

TEST_CASE("a QPBF is a graph") {
  Dice dice(1, 0.1);
  Qpbf<float> function(4);
  function.add_constant(2);
  function.add_unary(1, 0.5, -1);
  function.add_pairwise(0, 1, {0, 2, 2, 0});
  function.add_pairwise(3, 1, {0, 0, 0, infinity});
  function.add_pairwise(2, 0, {-1, 0, 0, 0});
  function.add_pairwise(2, 3, {1, 2, 3, 4});
  CHECK(function.energy(Labels{{0, 1, 0, 0}}) == 3);
  const FactorGraph<double> copy = to_factor_graph<double>(function);
  for_each_labelling(function, [&](const Labels& labels) { CHECK(copy.energy(labels) == function.energy(labels)); });

  CHECK_ERROR(InvalidInput, "twice", function.add_pairwise(1, 1, {0, 0, 0, 1}));
  CHECK_ERROR(InvalidInput, "out of range", function.add_pairwise(1, 4, {0, 0, 0, 1}));
  CHECK_ERROR(InvalidInput, "NaN", function.add_pairwise(0, 1, {0, std::nan(""), 0, 1}));
  CHECK_ERROR(InvalidInput, "-inf", function.add_unary(1, 1, -infinity));
  CHECK(function.term_count() == 4);
  CHECK(function.unary(1, 0) == 0.5);
}

TEST_CASE("each binary transformation gives every labelling its energy, or says that it does not") {
  int inexact = 0;
  for (unsigned seed = 0; seed < 400; ++seed) {
    INFO("seed " << seed);
    const Label fewest = seed % 5 == 0 ? 1 : 2;
    const auto graph = random_model(seed, {.variables = 4, .min_labels = fewest, .max_labels = 2, .factors = 2});
    bool several_functions = false;
    graph.for_each_factor([&](const Factor<double>& factor) {
      const auto* deviations = factor.potential.as<Deviations>();
      several_functions = several_functions || (deviations != nullptr && deviations->function_count() > 1);
    });
    for (const Reduction form : all_reductions) {
      if (check_reduction(graph, form)) continue;
      CHECK((several_functions && form != Reduction::selector));
      ++inexact;
    }
  }
  CHECK(inexact > 0);
  CHECK(check_reduction(random_model<float>(1, {.variables = 4, .max_labels = 2}), Reduction::selector));
}

TEST_CASE("binary transformations on the cases that broke other libraries") {
  for (const Reduction form : all_reductions) {
    const auto optimum = [&](const FactorGraph<double>& graph) {
      const BinaryGraph reduced = to_qpbf(graph, form);
      Truth best;
      for_each_labelling(graph, [&](const Labels& labels) {
        const double energy = least_over_new_bits(reduced, labels);
        if (energy < best.energy) best = {.energy = energy, .labels = labels, .marginals = {}};
      });
      return best;
    };
    FactorGraph<double> weak(3, 2);
    weak.set_unaries({0, -4, 0, -3, 0, -4});
    weak.add_factor(weak.add_potential(Patterns({2, 2, 2}, {1, 1, 1}, {10}, 0)), {0, 1, 2});
    CHECK(optimum(weak).energy == -8);
    CHECK((optimum(weak).labels == Labels{{1, 0, 1}}).all());

    FactorGraph<double> listed(2, 2);
    listed.add_factor(listed.add_potential(Patterns({2, 2}, {0, 0}, {9}, 1)), {0, 1});
    CHECK(least_over_new_bits(to_qpbf(listed, form), Labels::Zero(2)) == 9);

    FactorGraph<double> overlap(2, 2);
    overlap.set_unaries({0, -1.5, 0, -1.5});
    overlap.add_factor(overlap.add_potential(Deviations({2, 2}, {2, 2}, {0, 4, 0, 4, 0, 4, 0, 4}, 4)), {0, 1});
    CHECK(to_qpbf(overlap, form).exact == (form == Reduction::selector));
    CHECK((optimum(overlap).labels == (form == Reduction::selector ? 1 : 0)).all());

    FactorGraph<double> uneven(3, 2);
    uneven.set_unaries({0, 0.25, 0, 0, 1e12, 0});
    uneven.add_factor(uneven.add_potential(Patterns({2, 2, 2}, {0, 1, 1, 1, 0, 1}, {0.75, 0.25}, infinity)), {0, 1, 2});
    CHECK(optimum(uneven).energy == 0.5);
    CHECK(check_reduction(uneven, form));
  }
}

TEST_CASE("sparse potentials on many variables get a few bits") {
  constexpr int arity = 3000;
  std::vector<Variable> scope(arity);
  std::iota(scope.begin(), scope.end(), 0);
  FactorGraph<double> graph(arity, 2);
  graph.add_factor(graph.add_potential(PnPotts(arity, {0, 1}, 5000, 1)), scope);
  graph.add_factor(graph.add_potential(Patterns(Shape(arity, 2), std::vector(arity, 1), {0}, 1)), scope, 2);
  for (const Reduction form : all_reductions) {
    const BinaryGraph reduced = to_qpbf(graph, form);
    CHECK(reduced.exact);
    CHECK(reduced.graph.variable_count() == arity + (form == Reduction::type1 ? 6 : 3));
    for (const int ones : {0, 1400, 1500, 2999, 3000}) {
      Labels labels = Labels::Zero(arity);
      labels.head(ones).setOnes();
      CHECK(least_over_new_bits(reduced, labels) == graph.energy(labels));
    }
  }
}

TEST_CASE("binary transformations refuse by name") {
  FactorGraph<double> grey(2, 3);
  grey.add_factor(grey.add_potential(Potts(3)), {1, 0});
  CHECK_ERROR(Unsupported, "factor 0 (potts on 2 variables) has 3 labels: use the multi-label", to_qpbf(grey));

  const Grid grid(1000, 1000);
  FactorGraph<double> large(grid.size(), 2);
  large.add_factors(large.add_potential(Dice(3).deviations(Shape(100, 2), 10)), grid.windows(10, 10));
  CHECK_ERROR(LimitExceeded, "factor 0 (deviations on 100 variables) takes the QPBF past", to_qpbf(large));
}

TEST_CASE("binary transformations do not let a finite cost overflow") {
  for (const double cost : {1e308, -1e308}) {
    for (int arity = 0; arity < 4; ++arity) {
      CAPTURE(cost, arity);
      std::vector<Variable> scope = {0, 1, 2};
      scope.resize(arity);
      FactorGraph<double> graph(3, 2);
      graph.add_factor(graph.add_potential(Table(Shape(arity, 2), std::vector(1 << arity, cost))), scope, 2);
      CHECK_ERROR(LimitExceeded, "overflows", to_qpbf(graph));
    }
  }
  FactorGraph<double> huge(3, 2);
  huge.set_unaries({0, 1e308, 0, 1e308, 0, 0});
  huge.add_factors(huge.add_potential(Potts(2)), {0, 1, 1, 2}, 1e308);
  CHECK(to_qpbf(huge).graph.energy(Labels{{0, 0, 1}}) == 1e308);
  huge.add_factor(huge.add_potential(Table({2}, {0, 1e308})), {0});
  CHECK_ERROR(LimitExceeded, "overflows", to_qpbf(huge));
}

}  // namespace quadrille::test
