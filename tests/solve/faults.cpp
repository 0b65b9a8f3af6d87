// What every solver does about exceptions, interruptions and other threads.
#include <atomic>
#include <thread>

#include "support/solvers.hpp"

namespace quadrille::test {
namespace {

struct UserError {};

/// A Potts term that throws once it has been asked some number of times.
struct Brittle {
  std::atomic<int>* calls_left;
  [[nodiscard]] static int arity() { return 2; }
  [[nodiscard]] static Label label_count(int /*position*/) { return 2; }
  [[nodiscard]] double operator()(std::span<const Label> x) const {
    if (calls_left->fetch_sub(1) <= 0) throw UserError();
    return x[0] != x[1] ? 1 : 0;
  }
};

double value_of(const Solution& solution) { return solution.energy; }
double value_of(const Partition& sum) { return sum.log_z; }

TEST_CASE("an exception from a user's potential reaches the caller of every solver") {
  const Model plain = random_grid(3, 4, 300, 2);
  for_each_solver(plain, [&](const auto& solver) {
    for (const int calls : {0, 700}) {
      std::atomic<int> calls_left = calls;
      Model model = plain;
      for (Variable v = 1; v < model.variable_count(); ++v)
        model.add_factor(model.add_potential(Brittle{&calls_left}), {v - 1, v});
      CHECK_THROWS_AS(solver.run(model, {.threads = 2}), UserError);
    }
  });
}

TEST_CASE("a callback can stop every solver, by its answer or by an exception") {
  const Model model = random_grid(5, 4, 4, 2, 3);
  const Truth truth = enumerate(model);
  int stopped = 0;
  for_each_solver(model, [&](const auto& solver) {
    for (const int calls : {1, 2, 4}) {
      int made = 0;
      const auto found = solver.run(model, {2, [&](const Progress&) { return ++made < calls; }});
      check_claims(model, found, truth);
      CHECK(made <= calls);
      if (made < calls) continue;
      ++stopped;
      CHECK((found.stop == Stop::interrupted || found.status == Status::exact));
      made = 0;
      CHECK_THROWS_AS(
          solver.run(model, {2, [&](const Progress&) { return ++made < calls ? true : throw UserError(); }}),
          UserError);
    }
  });
  CHECK(stopped >= 15);
}

TEST_CASE("several threads solve one const graph at once") {
  for (const Model& model :
       {random_grid(7, 4, 6, 2), random_model(9, {.variables = 8, .max_labels = 2, .factors = 12})}) {
    for_each_solver(model, [&](const auto& solver) {
      std::array<double, 3> values{};
      {
        std::vector<std::thread> threads;
        threads.reserve(values.size());
        for (double& value : values)
          threads.emplace_back([&, into = &value] { *into = value_of(solver.run(model, {.threads = 2})); });
        for (std::thread& thread : threads) thread.join();
      }
      CHECK(std::ranges::count(values, value_of(solver.run(model, {}))) == 3);
    });
  }
}

}  // namespace
}  // namespace quadrille::test
