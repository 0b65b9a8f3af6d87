// One property suite over every solver: none claims anything false, and those that promise a proof give it.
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
