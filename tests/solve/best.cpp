#include "quadrille/solve/best.hpp"

#include <set>

#include "support/hard_models.hpp"
#include "support/table_models.hpp"

namespace quadrille::test::best {

void check_list(const FactorGraph<double>& graph, const Ranking& found) {
  std::set<std::vector<Label>> distinct;
  REQUIRE(found.labellings.size() == found.energies.size());
  bool true_energies = true;
  for (std::size_t k = 0; k < found.energies.size(); ++k) {
    distinct.emplace(found.labellings[k].begin(), found.labellings[k].end());
    true_energies = true_energies && found.energies[k] == graph.energy(found.labellings[k]);
  }
  CHECK((true_energies && distinct.size() == found.energies.size() && std::ranges::is_sorted(found.energies)));
  if (!found.energies.empty())
    CHECK((found.energy == found.energies[0] && (found.labels == found.labellings[0]).all()));
}

void check_is_true_list(const FactorGraph<double>& graph, int count) {
  std::vector<double> energies;
  for_each_labelling(graph, [&](const Labels& labels) { energies.push_back(graph.energy(labels)); });
  std::erase(energies, infinity);
  std::ranges::sort(energies);
  energies.resize(std::min<std::size_t>(energies.size(), count));
  const Ranking found = best_labellings(graph, count, {.threads = 1});
  CHECK(found.status == (energies.empty() ? Status::infeasible : Status::exact));
  check_list(graph, found);
  CHECK(std::ranges::equal(found.energies, energies, [](double a, double b) { return close(a, b); }));
}

TEST_CASE("the best labellings are the true ones, with ties, infinities, and more wanted than there are") {
  for (unsigned seed = 0; seed < 400; ++seed) {
    CAPTURE(seed);
    check_is_true_list(varied_model(seed), std::array{1, 2, 7, 30, 10000}[seed / 2 % (seed < 100 ? 5 : 4)]);
  }
  check_is_true_list(dense_spin_glass(14), 50);
}

TEST_CASE("a labelling is listed once, however many functions of a wide potential it meets") {
  for (unsigned seed = 0; seed < 12; ++seed) {
    CAPTURE(seed);
    Dice dice(seed, 0.02);
    FactorGraph<double> graph(12, 2);
    graph.set_unaries(dice.costs(24));
    const Shape shape(12, 2);
    graph.add_factor(
        seed % 4 < 2 ? graph.add_potential(dice.deviations(shape, 3)) : graph.add_potential(dice.patterns(shape)),
        dice.permutation(12));
    check_is_true_list(graph, 25);
  }
}

TEST_CASE("a list that is not proved is approximate, and bad counts are refused") {
  const FactorGraph<double> graph = dense_spin_glass(16);
  const Ranking stopped =
      best_labellings(graph, 10, {.progress = [](const Progress& now) { return now.stage != "best-first"; }});
  CHECK((stopped.status == Status::approximate && stopped.stop == Stop::interrupted && stopped.energies.size() == 10));
  check_list(graph, stopped);
  CHECK_ERROR(InvalidInput, "at least 1", best_labellings(graph, 0));
  CHECK_ERROR(LimitExceeded, "a list of 50000", best_labellings(graph, 50000, {.memory_limit = 1e6}));
}

}  // namespace quadrille::test::best
