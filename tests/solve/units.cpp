// A proof does not depend on units, on a constant, or on a variable that a huge cost pins.
#include "support/budgets.hpp"
#include "support/hard_models.hpp"
#include "support/solvers.hpp"

namespace quadrille::test::units {

/// The same labellings in the same order, with a last variable that is pinned to its label 1.
Model disguised(const Model& model, double scale, double constant, double pin) {
  Model other;
  for (Variable v = 0; v < model.variable_count(); ++v) {
    other.add_variable(model.label_count(v));
    for (Label l = 0; l < model.label_count(v); ++l) other.set_unary(v, l, scale * model.unary(v, l));
  }
  model.for_each_factor(
      [&](const Factor<double>& f) { other.add_factor(other.add_potential(f.potential), f.scope, scale * f.weight); });
  other.add_constant(constant);
  other.set_unary(other.add_variable(2), 1, -pin);
  return other;
}

TEST_CASE("no solver calls a worse labelling exact, whatever the units", "[properties]") {
  for (unsigned seed = 0; seed < model_count(600) / 5; ++seed) {
    CAPTURE(seed);
    const Model model = random_model(
        seed,
        {.min_labels = 2, .max_labels = seed % 3 == 1 ? 3 : 2, .factors = 10, .max_arity = seed % 5 == 0 ? 3 : 2});
    const double least = enumerate(model).energy;
    for (const Model& other :
         {disguised(model, 1e-12, 0, 0), disguised(model, 1, 1e11, 0), disguised(model, 1, 0, 1e11)}) {
      for (const auto& solver : minimum_solvers<double>()) {
        CAPTURE(solver.name, other.constant(), other.unaries().back());
        if (!solver.applies_to(other)) continue;
        const Solution found = solver.run(other, {});
        if (solver.proves) CHECK(found.status == (least < infinity ? Status::exact : Status::infeasible));
        // A sum near 1e11 is rounded to 2e-5.
        if (found.status == Status::exact)
          CHECK(model.energy(found.labels.head(model.variable_count())) <= least + 2e-4);
      }
    }
  }
}

TEST_CASE("whole costs are proved by a gap under 1, and others by 1e-9 of their excess") {
  Model model = all_different(2, 2);
  model.set_unaries({-1e11, 0, 3, 7});
  CHECK(detail::Proof(model).meets(-1e11 + 7, -1e11 + 6.1));
  CHECK(!detail::Proof(model).meets(-1e11 + 7, -1e11 + 6));
  model.set_unaries({0, 0, 3e-12, 7e-12});
  CHECK(detail::Proof(model).meets(7e-12, 7e-12 - 3e-21));
  CHECK(!detail::Proof(model).meets(7e-12, 7e-12 - 5e-21));
  model.set_unaries({0, 0, 0, 1e12});
  CHECK(!detail::Proof(model).meets(1e12, 1e12 - 1));
}

TEST_CASE("a proof knows whole values from others, and takes a wide clique of one label") {
  for (const double value : {4.0, 4.5}) {
    Model model;
    for (const Candidates& list : {Candidates{1, 2}, Candidates{3, value}}) model.add_variable(list);
    model.add_factor(model.add_potential(Potts(2)), {0, 1});
    CHECK(detail::Proof(model).is_whole(1));
    model.add_factor(model.add_potential(TruncatedLinear(2, 9)), {0, 1});
    CHECK(detail::Proof(model).is_whole(3) == (value == 4));
  }
  Model clique(2000, 1);
  clique.add_factor(clique.add_potential(PnPotts(2000, {3.0}, 5)), Dice(1).permutation(2000));
  CHECK(detail::Proof(clique).meets(3, 2.5));
}

TEST_CASE("a short time limit gives no worse labels than greedy flips") {
  const Model model = dense_spin_glass(120);
  const double greedy = local_search(model, {.region_labellings = 1}).energy;
  detail::Run run(1, 0.05, {}, 4e9, [] { return 1e-4 * ++clock_readings; });
  const Solution found = detail::run_minimize(model, {}, run);
  CHECK((found.energy <= greedy && found.stop == Stop::time));
}

}  // namespace quadrille::test::units
