// One property suite over every solver: none claims anything false, and those that promise a proof give it.
#ifdef _OPENMP
#include <omp.h>
#endif

#include "support/solvers.hpp"

namespace quadrille::test {
namespace {

TEST_CASE("no solver claims anything false on random models", "[properties]") {
  for (unsigned seed = 0; seed < model_count(500); ++seed) {
    CAPTURE(seed);
    const Model model = varied_model(seed);
    check_every_solver(model, enumerate(model));
  }
}

TEST_CASE("no solver claims anything false in float", "[properties]") {
  for (unsigned seed = 0; seed < model_count(750) / 3; ++seed) {
    CAPTURE(seed);
    const FactorGraph<float> model = to_factor_graph<float>(varied_model(seed));
    check_every_solver(model, enumerate(model));
  }
}

TEST_CASE("no solver claims anything false with more labels than a vector has lanes", "[properties]") {
  for (unsigned seed = 0; seed < model_count(480) / 20; ++seed) {
    CAPTURE(seed);
    const Label most = std::array{9, 17, 33}[seed % 3];
    const ModelRecipe recipe{.variables = 3, .min_labels = most - 4, .max_labels = most, .factors = 4, .max_arity = 3};
    const auto check = [](const auto& model) { check_every_solver(model, enumerate(model)); };
    seed % 4 < 2 ? check(random_model<float>(seed, recipe)) : check(random_model<double>(seed, recipe));
  }
}

TEST_CASE("no solver claims anything false on labels with values", "[properties]") {
  for (unsigned seed = 0; seed < model_count(600) / 3; ++seed) {
    CAPTURE(seed);
    const ModelRecipe recipe{.variables = 5, .max_labels = seed % 5 == 0 ? 2 : 4};
    const auto check = [](const auto& model) { check_every_solver(model, enumerate(model)); };
    seed % 4 < 2 ? check(candidate_model<float>(seed, recipe)) : check(candidate_model<double>(seed, recipe));
  }
}

TEST_CASE("no solver claims anything false on a cost volume", "[properties]") {
  for (unsigned seed = 0; seed < model_count(600) / 10; ++seed) {
    CAPTURE(seed);
    const auto labels = static_cast<Label>(2 + seed / 2 % 2);
    Model model = random_model(seed, {.min_labels = labels, .max_labels = labels});
    Dice dice(seed);
    std::vector<std::uint8_t> bytes(model.total_labels());
    for (std::uint8_t& cell : bytes) cell = static_cast<std::uint8_t>(dice.between(0, 4));
    const auto formula = [stored = model](Variable v, Label l) { return stored.unary(v, l); };
    model.set_unaries(seed % 2 == 0 ? CostVolume(bytes, labels)
                                    : CostVolume::computed(model.variable_count(), labels, formula));
    check_every_solver(model, enumerate(model));
  }
}

#ifdef _OPENMP
std::vector<double> answer_of(const Solution& found) {
  std::vector<double> numbers(found.labels.begin(), found.labels.end());
  numbers.push_back(found.lower_bound);
  return numbers;
}
std::vector<double> answer_of(const Partition& found) { return {found.log_z, found.log_z_lower, found.log_z_upper}; }

TEST_CASE("every solver gives the same answer on more threads than there are cores") {
  const int usual = omp_get_max_threads();
  const int many = 2 * omp_get_num_procs() + 1;
  omp_set_num_threads(many);
  CHECK(detail::usable_threads(many) == many);
  Model patches = random_grid(2, 100, 3, 2);
  patches.add_factors(patches.add_potential(Dice(1).deviations(Shape(6, 2), 3)), Grid(100, 3).windows(2, 3));
  for (const Model& model : {random_grid(1, 13, 13, 2), random_grid(3, 60, 3, 3), patches}) {
    for_each_solver(model, [&](const auto& solver) {
      CHECK((answer_of(solver.run(model, {many})) == answer_of(solver.run(model, {1}))));
    });
  }
  omp_set_num_threads(usual);
}
#endif

TEST_CASE("no solver claims anything false with 1e12 beside 0.25", "[properties]") {
  for (unsigned seed = 0; seed < model_count(1000) / 5; ++seed) {
    CAPTURE(seed);
    Model model = varied_model(seed);
    Dice dice(seed);
    for (int k = 0; k < 2 && model.variable_count() > 1; ++k) {
      const std::vector<int> order = dice.permutation(model.variable_count());
      const Shape shape = {model.label_count(order[0]), model.label_count(order[1])};
      std::vector<double> costs(shape[0] * shape[1]);
      for (double& cost : costs) cost = dice.chance(0.3) ? 1e12 : 0.25 * dice.between(0, 2);
      model.add_factor(model.add_table(shape, costs), {order[0], order[1]});
      if (dice.chance(0.3)) model.add_unary(order[0], 0, 1e12);
    }
    Truth truth = enumerate(model);
    if (truth.energy < 1e11 || truth.energy == infinity) check_every_solver(model, truth);
  }
}

}  // namespace
}  // namespace quadrille::test
