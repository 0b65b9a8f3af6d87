// `minimize` within its time and its memory, and every solver within its memory.
#include <set>

#include "quadrille/transform/detail/simplification.hpp"
#include "support/budgets.hpp"
#include "support/shapes.hpp"
#include "support/solvers.hpp"

namespace quadrille::test::minimum_budgets {

std::string reason_for(const Report& report, const std::string& method) {
  const auto found = std::ranges::find(report.skipped, method, &Skipped::method);
  return found == report.skipped.end() ? "none" : found->reason;
}

void check_has_answer(const Model& model, const Solution& found) {
  REQUIRE(usable(found.status));
  CHECK_CLOSE(found.energy, model.energy(found.labels));
}

std::vector<Model> straining_models() {
  return {shapes::patterns(1500), shapes::chain(30000), shapes::glass(70),     shapes::wheel(4000),
          shapes::hubs(3000),     shapes::dense(100),   shapes::smooth(20, 32)};
}

TEST_CASE("minimize keeps to any memory limit that holds a labelling") {
  for (const Model& model : straining_models()) {
    for (const double limit : {2e5, 1e6, 6e6}) {
      CAPTURE(model.variable_count(), limit);
      Solution found;
      const auto until_search = [](const Progress& now) {
        return now.stage != "minibucket" && now.stage != "annealing";
      };
      CHECK(peak_bytes([&] {
              found = minimize(model, {.memory_limit = limit, .threads = 1, .progress = until_search});
            }) <= limit);
      check_has_answer(model, found);
    }
  }
  CHECK_ERROR(LimitExceeded, "a labelling needs", minimize(shapes::chain(1000), {.memory_limit = 100}));
}

TEST_CASE("every solver keeps to its memory limit, or refuses before it starts") {
  constexpr double allowance = 4 << 20;  // What elimination may hold beside its messages.
  int refused = 0;
  int answered = 0;
  for (const Model& model : {shapes::chain(30000), shapes::smooth(12, 32), random_grid(1, 2500, 6, 2)}) {
    for_each_solver(model, [&](const auto& solver) {
      if (std::set<std::string>{"multilabel", "type1", "type2", "selector"}.contains(solver.name)) return;
      for (const double limit : {5e5, 8e6}) {
        CAPTURE(model.variable_count(), limit);
        int reports = 0;
        const auto soon = [&](const Progress& /*now*/) { return ++reports < 20; };
        const double peak = peak_bytes([&] {
          try {
            (void)solver.run(model, {1, soon, limit});
            ++answered;
          } catch (const LimitExceeded&) {
            ++refused;
          }
        });
        CHECK(peak <= limit + allowance);
      }
    });
  }
  CHECK((refused > 20 && answered > 20));
}

TEST_CASE("minimize keeps its answer when the system's memory runs out") {
  const Model model = shapes::glass(40);
  const double start = model.energy(detail::starting_labels(model));
  for (const double heap : {2e4, 1e5, 4e5, 1e6}) {
    Solution found;
    const auto until_search = [](const Progress& now) { return now.stage != "minibucket" && now.stage != "annealing"; };
    with_heap_limit(heap, [&] { found = minimize(model, {.threads = 1, .progress = until_search}); });
    check_has_answer(model, found);
    CHECK((found.energy <= start && !found.skipped.empty()));
  }
}

TEST_CASE("minimize has a bound from narrow messages where full ones do not fit") {
  const Model model = shapes::smooth(40, 64);
  Solution found;
  CHECK(peak_bytes([&] { found = minimize(model, {.memory_limit = 1e6, .threads = 1}); }) <= 1e6);
  check_has_answer(model, found);
  CHECK(found.lower_bound > 0.98 * trws(model, {.max_iterations = 20}).lower_bound);
  CHECK(reason_for(found, "trws") == "none");
}

TEST_CASE("minimize names what it leaves out, and why") {
  Model model = shapes::smooth(60, 64);
  model.add_factor(model.batch(0).potential_id, {0, 1}, 1e6);  // Beside this, the others are too fine for bytes.
  const Solution cramped = minimize(model, {.memory_limit = 1.5e6});
  check_has_answer(model, cramped);
  CHECK(cramped.lower_bound == -infinity);
  CHECK(reason_for(cramped, "trws") == "memory");
  CHECK(std::ranges::count(cramped.methods, "expansion") == 1);
  CHECK(reason_for(cramped, "expansion") == "none");

  const Solution late = minimize(model, {.time_limit = 0});
  check_has_answer(model, late);
  CHECK((late.stop == Stop::time && reason_for(late, "trws") == "time"));
  CHECK(minimize(shapes::chain(100)).skipped.empty());
}

TEST_CASE("minimize reports the best energy so far, also from within a stage") {
  const Model model = shapes::smooth(60, 64);
  std::vector<double> energies;
  std::set<double> within_trws;
  const Solution found = minimize(model, {.gap = 0.002, .progress = [&](const Progress& now) {
                                            energies.push_back(now.energy);
                                            if (now.stage == "trws") within_trws.insert(now.energy);
                                            return true;
                                          }});
  CHECK(std::ranges::is_sorted(energies, std::greater()));
  CHECK(within_trws.size() > 1);
  CHECK(energies.back() >= found.energy);
}

TEST_CASE("minimize has an answer soon after any time limit") {
  for (const Model& model : straining_models()) {
    for (const double limit : {0.0, 0.03, 0.3}) {
      CAPTURE(model.variable_count(), limit);
      detail::Run run(1, limit, {}, 4e9, counting_clock);
      const Solution found = detail::run_minimize(model, {}, run);
      check_has_answer(model, found);
      CHECK(run.seconds() <= 1.1 * limit + 0.2);
      CHECK((found.stop == Stop::time || found.status == Status::exact));
    }
  }
}

TEST_CASE("ten times the arity, the degree or the repeats take at most fifteen times the memory and the work") {
  for (const auto make : {shapes::patterns, shapes::wheel, shapes::hubs, shapes::repeated}) {
    std::vector<double> bytes;
    std::vector<int> checks;
    for (const int size : {1000, 10000}) {
      const Model model = make(size);
      detail::Run run(1, 1e6, {}, infinity, counting_clock);  // It is read for each millisecond of counted work.
      const int before = clock_readings;
      bytes.push_back(
          peak_bytes([&] { detail::Simplification(detail::tabulate(model, Query::sum), Query::sum, true, &run); }));
      checks.push_back(clock_readings - before + 1);
    }
    CHECK(bytes[1] <= 15 * bytes[0]);
    CHECK(checks[1] <= 15 * checks[0]);
  }
}

TEST_CASE("sums of costs that overflow are refused by every solver") {
  for (const double cost : {1.5e308, -1.5e308}) {
    Model model(2, 2);
    model.set_unaries({cost, cost, cost, cost});
    for_each_solver(model, [&](const auto& solver) { CHECK_ERROR(LimitExceeded, "overflow", solver.run(model, {})); });
  }
}

}  // namespace quadrille::test::minimum_budgets
