#include "quadrille/passing/trws.hpp"

#include <stdexcept>

#include "quadrille/core/detail/dispatch.hpp"
#include "quadrille/passing/detail/trws_passes.hpp"
#include "quadrille/transform/multilabel.hpp"
#include "support/catch.hpp"
#include "support/enumerate.hpp"
#include "support/random_models.hpp"

namespace quadrille::test {
namespace {

/// Every claim of a solution, against enumeration. Returns whether it claims a proof.
template <Cost T>
bool check_trws_claims(const FactorGraph<T>& graph, const Solution& solution) {
  const double least = enumerate(graph).energy;
  CHECK((solution.lower_bound <= least || close(solution.lower_bound, least)));
  if (solution.status == Status::infeasible) CHECK(least == infinity);
  if (solution.status == Status::exact) CHECK_CLOSE(solution.energy, least);
  if (solution.energy < infinity) CHECK(solution.energy == graph.energy(solution.labels));
  return solution.status == Status::exact || solution.status == Status::infeasible;
}

/// Random unaries, and one potential between all 4-neighbours.
template <Cost T, Potential P>
FactorGraph<T> trws_grid(unsigned seed, int rows, int columns, const P& potential, double weight) {
  Dice dice(seed);
  const Grid grid(rows, columns);
  FactorGraph<T> graph(grid.size(), potential.label_count(0));
  graph.set_unaries(dice.costs(graph.unaries().size()));
  const PotentialId id = graph.add_potential(potential);
  graph.add_factors(id, grid.pairs({0, 1}), weight);
  graph.add_factors(id, grid.pairs({1, 0}), weight);
  return graph;
}

template <Potential P>
Table trws_table_of(const P& potential) {
  FactorGraph<double> holder;
  const PotentialView<double> view = holder.potential(holder.add_potential(potential));
  return {Shape(view.shape().begin(), view.shape().end()), view.tabulate()};
}

struct FailingPotential {
  const std::atomic<bool>* fails;
  [[nodiscard]] static int arity() { return 3; }
  [[nodiscard]] static Label label_count(int /*position*/) { return 2; }
  [[nodiscard]] double operator()(std::span<const Label> /*labels*/) const { return 0; }
  void min_messages(double /*weight*/, std::span<const double> in, std::span<double> out) const {
    if (*fails) throw std::domain_error("from the potential");
    const auto least = [&](std::size_t i) { return std::min(in[i % 3 * 2], in[i % 3 * 2 + 1]); };
    for (std::size_t k = 0; k < 6; ++k) out[k] = least(k / 2 + 1) + least(k / 2 + 2);
  }
};

struct WideOpaquePotential {
  [[nodiscard]] static int arity() { return 40; }
  [[nodiscard]] static Label label_count(int /*position*/) { return 2; }
  [[nodiscard]] double operator()(std::span<const Label> labels) const { return labels[0]; }
};

/// A user's own graph: three variables that want to differ in pairs.
struct FrustratedTriangle {
  using Scalar = double;
  [[nodiscard]] static Variable variable_count() { return 3; }
  [[nodiscard]] static Label label_count(Variable /*variable*/) { return 2; }
  [[nodiscard]] static double unary(Variable /*variable*/, Label /*label*/) { return 0; }
  [[nodiscard]] static double constant() { return 0; }
  template <class Visit>
  void visit_factors(Visit&& visit) const {
    visit(Table({2, 2}, {1, 0, 0, 1}), std::vector<Variable>{0, 1, 1, 2, 2, 0});
  }
};

}  // namespace

TEST_CASE("TRW-S claims nothing false on random models, and proves most of them") {
  int proved = 0;
  for (unsigned seed = 0; seed < 600; ++seed) {
    INFO("seed " << seed);
    const ModelRecipe recipe{.variables = seed % 7 == 0 ? 3 : 6,
                             .max_labels = seed % 7 == 0 ? 20 : 3,
                             .max_arity = seed % 7 == 0 || seed % 5 == 0 ? 2 : 4};
    const auto wide = random_model<double>(seed, recipe);
    const auto narrow = random_model<float>(seed, recipe);
    proved += check_trws_claims(wide, trws(wide, {.max_iterations = 60}));
    proved += check_trws_claims(narrow, trws(narrow, {.max_iterations = static_cast<int>(seed % 60)}));
  }
  CHECK(proved > 900);
}

TEST_CASE("The bound of TRW-S reaches the optimum on forests, never falls, and is that of its certificate") {
  for (unsigned seed = 0; seed < 300; ++seed) {
    INFO("seed " << seed);
    const bool forest = seed % 4 != 0;
    const auto graph = random_model(seed, {.variables = 7, .factors = 8, .forest = forest});
    detail::Run run;
    const detail::TrwsLayout layout(graph, run);
    const std::unique_ptr<detail::TrwsPasses> sweep = detail::with_kernels(
        [&](auto bytes) { return detail::TrwsKernels<bytes(), double>::passes(layout, true, run); });
    sweep->read_unaries(graph.constant(), false, run);
    double bound = -infinity;
    bool rises = true;
    for (int pass = 0; pass < 200; ++pass) {
      const bool certifies = pass % 2 == 0 && pass < 10;
      const double certified = certifies ? sweep->certified_bound({}, run) : 0;
      sweep->pass(pass % 2 == 0, run);
      if (certifies) CHECK_CLOSE(certified, sweep->bound());
      rises = rises && (sweep->bound() >= bound || close(sweep->bound(), bound));
      bound = sweep->bound();
    }
    CHECK(rises);
    if (forest) CHECK_CLOSE(bound, enumerate(graph).energy, 1e-6);
  }
}

TEST_CASE("The tuned paths of TRW-S pass the messages that a table would") {
  const auto compare = [](const auto& potential) {
    const TrwsOptions options{.max_iterations = 5, .tolerance = 0};
    const Solution plain = trws(trws_grid<double>(1, 5, 6, trws_table_of(potential), 0.7), options);
    const Solution tuned = trws(trws_grid<double>(1, 5, 6, potential, 0.7), options);
    CHECK_CLOSE(tuned.lower_bound, plain.lower_bound);
    CHECK_CLOSE(tuned.energy, plain.energy);
    CHECK_CLOSE(trws(trws_grid<float>(1, 5, 6, potential, 0.7), options).lower_bound, plain.lower_bound, 0.05);
  };
  for (const Label labels : {2, 4, 5, 16, 17, 70}) {
    INFO(labels << " labels");
    compare(Potts(labels));
    for (const double limit : {3.5, infinity}) {
      compare(TruncatedLinear(labels, limit));
      compare(TruncatedQuadratic(labels, limit));
    }
  }
}

TEST_CASE("TRW-S passes the same messages through sparse cliques as through their tables") {
  const auto compare = [](unsigned seed, const auto& potential) {
    const auto bound = [&](const auto& form) {
      FactorGraph<double> graph = trws_grid<double>(seed, 4, 5, Potts(3), 0.3);
      graph.add_factors(graph.add_potential(form), Grid(4, 5).windows(2, 2), 1.5);
      return trws(graph, {.max_iterations = 4, .tolerance = 0}).lower_bound;
    };
    CHECK_CLOSE(bound(potential), bound(trws_table_of(potential)));
  };
  for (unsigned seed = 1; seed < 40; seed += 2) {
    INFO("seed " << seed);
    Dice dice(seed, 0.1);
    compare(seed, dice.deviations(Shape(4, 3), 1 + static_cast<int>(seed)));
    compare(seed, dice.patterns(Shape(4, 3)));
    compare(seed, PnPotts(4, dice.costs(3), 5, seed % 4 == 1 ? 1.25 : infinity));
  }
}

TEST_CASE("TRW-S gives the same result on any number of threads") {
  FactorGraph<float> graph = trws_grid<float>(3, 90, 100, TruncatedLinear(5, 2), 1);
  graph.add_factors(graph.add_potential(Dice(5).deviations(Shape(4, 5), 3)), Grid(90, 100).windows(2, 2), 0.2);
  graph.add_factors(graph.add_potential(Dice(7).table(Shape(3, 5))), Grid(90, 100).windows({3, 1}, 4));
  for (const auto& model : {graph, trws_grid<float>(3, 90, 100, TruncatedLinear(13, 3), 1)}) {
    Trws alone(model);
    Trws team(model);
    const Solution one = alone.run({.max_iterations = 3, .threads = 1});
    const Solution many = team.run({.max_iterations = 3, .threads = 4});
    CHECK(one.lower_bound == many.lower_bound);
    CHECK((one.labels == many.labels).all());
    CHECK((alone.label_bounds(1) == team.label_bounds(4)));
  }
}

TEST_CASE("The tuned paths of TRW-S follow each edge's weight and forbidden labels, with any neighbourhood") {
  const auto compare = [](const auto& potential, bool diagonals) {
    const auto bound = [&]<Cost T>(const auto& form, T /*precision*/) {
      Dice dice(1, 0.1);
      const Grid grid(7, 9);
      FactorGraph<T> graph(grid.size(), form.label_count(0));
      graph.set_unaries(dice.costs(graph.total_labels()));
      const PotentialId id = graph.add_potential(form);
      for (const auto [dy, dx] : {std::array{0, 1}, {1, 0}, {1, 1}, {1, -1}}) {
        std::vector<double> weights(grid.pairs({dy, dx}).size());
        for (double& weight : weights) weight = dice.uniform(0.1, 2);
        if (diagonals || dy * dx == 0) graph.add_factors(id, grid.pairs({dy, dx}), weights);
      }
      return trws(graph, {.max_iterations = 2, .tolerance = 0}).lower_bound;
    };
    CHECK_CLOSE(bound(potential, 0.0), bound(trws_table_of(potential), 0.0));
    CHECK_CLOSE(bound(potential, 0.0F), bound(trws_table_of(potential), 0.0F), 1e-4);
  };
  for (const Label labels : {4, 11, 16}) {
    for (const bool diagonals : {false, true}) {
      CAPTURE(labels, diagonals);
      compare(Potts(labels), diagonals);
      compare(TruncatedLinear(labels, 9.5), diagonals);
      compare(TruncatedQuadratic(labels, 30), diagonals);
    }
  }
}

TEST_CASE("TRW-S goes on after unaries change, also where labels were forbidden") {
  for (unsigned seed = 0; seed < 200; ++seed) {
    INFO("seed " << seed);
    auto graph = random_model(seed, {.forbidden = 0.15, .forest = true});
    Trws solver(graph);
    Dice dice(seed + 1, 0.4);
    for (int round = 0; round < 3; ++round) {
      const Solution first = solver.run({.max_iterations = 1});
      const Solution second = solver.run({.tolerance = 1e-12});
      check_trws_claims(graph, second);
      CHECK_CLOSE(second.lower_bound, enumerate(graph).energy, 1e-6);
      CHECK(second.energy <= first.energy);
      for (Variable v = round; v < graph.variable_count(); v += 2) graph.set_unary(v, 0, dice.cost());
      graph.add_constant(-1);
    }
  }
}

TEST_CASE("The bound of TRW-S holds after a huge unary has come and gone") {
  for (unsigned seed = 0; seed < 20; ++seed) {
    INFO("seed " << seed);
    Dice dice(seed);
    FactorGraph<double> graph(4, 2);
    graph.add_factors(graph.add_potential(Table({2, 2}, {0, infinity, infinity, 0})), {0, 1, 1, 2});
    graph.add_factor(graph.add_potential(PnPotts(3, {0, 0}, infinity)), {1, 2, 3});
    graph.set_unary(static_cast<Variable>(seed % 4), 1, 1e20);
    Trws solver(graph);
    (void)solver.run();
    for (Variable v = 0; v < 4; ++v) graph.set_unary(v, 1, dice.uniform(-1, 1));
    CHECK_CLOSE(solver.run().lower_bound, enumerate(graph).energy);
    CHECK(std::ranges::min(solver.label_bounds()) <= enumerate(graph).energy + 1e-9);
  }
}

TEST_CASE("The certificate of TRW-S takes no overflow of float for a proof") {
  for (unsigned seed = 0; seed < 20; ++seed) {
    INFO("seed " << seed);
    const std::vector<Variable> path = Dice(seed).permutation(8);
    FactorGraph<float> graph(8, 2);
    const PotentialId equal = graph.add_potential(Table({2, 2}, {0, infinity, infinity, 0}));
    for (int k = 1; k < 8; ++k) graph.add_factor(equal, {path[k - 1], path[k]});
    graph.add_factor(graph.add_potential(Table({2}, {0, 3e38})), {path.front()}, 2);
    graph.set_unary(path.back(), 0, infinity);
    for (const int iterations : {1, 2, 20}) check_trws_claims(graph, trws(graph, {.max_iterations = iterations}));
  }
}

TEST_CASE("The label bounds of TRW-S hold, and rule out labels") {
  int ruled_out = 0;
  for (unsigned seed = 0; seed < 200; ++seed) {
    INFO("seed " << seed);
    auto graph = random_model<float>(seed, {.variables = 5, .max_labels = seed % 2 == 0 ? 3 : 5});
    std::vector<double> least(graph.unaries().size(), infinity);
    for_each_labelling(graph, [&](const Labels& labels) {
      const double energy = graph.energy(labels);
      for (Variable v = 0; v < graph.variable_count(); ++v) {
        least[graph.label_start(v) + labels[v]] = std::min(least[graph.label_start(v) + labels[v]], energy);
      }
    });
    Trws solver(graph);
    const double energy = solver.run({.max_iterations = 5}).energy;
    const std::vector<double> bounds = solver.label_bounds();
    CHECK(std::ranges::equal(bounds, least, [](double a, double b) { return a <= b || close(a, b); }));
    ruled_out += std::ranges::count_if(bounds, [&](double bound) { return bound > energy + 0.01; });
    graph.set_unary(0, 0, 17);
    CHECK_ERROR(InvalidInput, "finished run", solver.label_bounds());
  }
  CHECK(ruled_out > 500);
}

TEST_CASE("TRW-S stops for the gap, the clock and the callback, and keeps a good start") {
  auto graph = trws_grid<float>(1, 12, 12, Table({3, 3}, {3, 0, 1, 0, 3, 0, 1, 0, 3}), 2);
  graph.add_factors(PotentialId{0}, Grid(12, 12).pairs({1, 1}), 3);
  graph.add_factors(PotentialId{0}, Grid(12, 12).pairs({1, -1}), 3);
  const Solution full = trws(graph, {.max_iterations = 40, .tolerance = 0});
  REQUIRE(full.status == Status::approximate);
  CHECK(full.stop == Stop::iterations);
  CHECK(full.iterations == 40);

  const Solution rough = trws(graph, {.gap = 100});
  CHECK(rough.stop == Stop::converged);
  CHECK(rough.iterations == 1);
  CHECK(trws(graph, {.tolerance = 1e-2}).iterations < 40);

  const Solution late = trws(graph, {.time_limit = 0});
  CHECK(late.stop == Stop::time);
  CHECK(late.energy == graph.energy(late.labels));
  CHECK(late.lower_bound <= full.lower_bound);

  const Solution stopped = trws(graph, {.progress = [](const Progress& now) { return now.iteration < 3; }});
  CHECK(stopped.stop == Stop::interrupted);
  CHECK(stopped.iterations == 3);

  REQUIRE(late.energy > full.energy);
  CHECK(trws(graph, {.max_iterations = 0, .initial_labels = full.labels}).energy == full.energy);
}

TEST_CASE("TRW-S on the cases that broke other libraries") {
  SECTION("ties") {
    FactorGraph<float> graph(2, 2);
    graph.add_factor(graph.add_potential(Table({2, 2}, {1, 0, 0, 1})), {0, 1});
    CHECK(trws(graph).energy == 0);
  }
  SECTION("impossible evidence") {
    FactorGraph<float> graph(2, 2);
    graph.set_unaries({0, infinity, infinity, 0});
    graph.add_factor(graph.add_potential(Table({2, 2}, {0, infinity, infinity, 0})), {0, 1});
    CHECK(trws(graph).status == Status::infeasible);
  }
  SECTION("inf - inf") {
    for (const double huge : {infinity, 1e20}) {
      FactorGraph<float> graph(2, 2);
      graph.set_unaries({huge, 0, 0, 1});
      graph.add_factor(graph.add_potential(Potts(2)), {0, 1}, 3);
      CHECK(trws(graph).energy == 1);
      CHECK(trws(graph).status == Status::exact);
    }
  }
  SECTION("a sparse factor stays sparse") {
    FactorGraph<float> graph(40, 2);
    graph.add_factor(graph.add_potential(Patterns(Shape(40, 2), std::vector<Label>(40, 1), {0}, 1)),
                     Dice(1).permutation(40));
    CHECK((trws(graph).labels == 1).all());
    CHECK(trws(to_multilabel(graph).graph).energy == 0);
  }
  SECTION("frustration, on a user's own graph") {
    const Solution solution = trws(FrustratedTriangle{});
    CHECK(solution.energy == 1);
    CHECK(solution.lower_bound == 0);
    CHECK(solution.status == Status::approximate);
  }
  SECTION("zero times infinity") {
    FactorGraph<double> graph(2, 1);
    graph.add_factor(graph.add_potential(Table({1, 1}, {infinity})), {0, 1}, 0);
    CHECK(trws(graph).energy == 0);
  }
  SECTION("a wide polynomial") {
    FactorGraph<double> graph(40, 2);
    std::vector<Monomial> terms = {{2, {0}}};
    for (int i = 0; i + 3 < 40; i += 3) terms.push_back({1, {i, i + 1, i + 2, i + 3}});
    graph.add_factor(graph.add_potential(FourierPotential(40, terms)), Dice(1).permutation(40));
    CHECK_CLOSE(trws(graph).lower_bound, -15, 1e-5);
  }
  SECTION("no variables") {
    const FactorGraph<float> graph;
    Trws solver(graph);
    CHECK(solver.run().energy == 0);
    CHECK(solver.run().status == Status::exact);
  }
}

TEST_CASE("The bound of TRW-S holds with 1e12 beside 0.25") {
  for (unsigned seed = 0; seed < 400; ++seed) {
    INFO("seed " << seed);
    Dice dice(seed);
    const auto costs = [&](int count) {
      std::vector<double> drawn(count);
      for (double& cost : drawn) cost = dice.chance(0.25) ? 1e12 : 0.25 * dice.between(0, 8) + dice.uniform(0, 0.01);
      return drawn;
    };
    FactorGraph<double> graph(6, 2);
    graph.set_unaries(costs(12));
    for (int f = 0; f < 6; ++f) {
      std::vector<Variable> scope = dice.permutation(6);
      scope.resize(f < 3 ? 2 : 3);
      graph.add_factor(f < 3    ? graph.add_potential(Table({2, 2}, costs(4)))
                       : f == 3 ? graph.add_potential(Table({2, 2, 2}, costs(8)))
                                : graph.add_potential(Deviations({2, 2, 2}, costs(3), costs(18), 1e12)),
                       scope);
    }
    check_trws_claims(graph, trws(graph, {.max_iterations = 50}));
    const auto narrow = to_factor_graph<float>(graph);
    check_trws_claims(narrow, trws(narrow, {.max_iterations = 50}));
  }
}

TEST_CASE("TRW-S refuses bad input, and passes on a potential's exception") {
  FactorGraph<double> graph(6000, 2);
  CHECK_ERROR(InvalidInput, "max_iterations", trws(graph, {.max_iterations = -1}));
  CHECK_ERROR(InvalidInput, "gap", trws(graph, {.gap = -1}));
  CHECK_ERROR(InvalidInput, "tolerance", trws(graph, {.tolerance = std::nan("")}));
  CHECK_ERROR(InvalidInput, "expected 6000 labels", trws(graph, {.initial_labels = Labels::Zero(3)}));

  std::atomic<bool> fails = true;
  graph.add_factors(graph.add_potential(FailingPotential{&fails}), Dice(1).permutation(6000));
  Trws solver(graph);
  CHECK_ERROR(std::domain_error, "from the potential", solver.run({.threads = 2}));
  fails = false;
  CHECK(solver.run().status == Status::exact);

  graph.add_factor(graph.add_potential(WideOpaquePotential{}), Dice(1).permutation(40));
  CHECK_ERROR(InvalidInput, "has gained", solver.run());
  CHECK_ERROR(LimitExceeded, "factor 2000 (user-defined on 40 variables)", trws(graph));
}

}  // namespace quadrille::test
