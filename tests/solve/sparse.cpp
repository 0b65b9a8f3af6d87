// Tables that list a few rows over many labels.
#include <set>

#include "quadrille/elimination/detail/sparse_pass.hpp"
#include "support/budgets.hpp"
#include "support/solvers.hpp"

namespace quadrille::test::sparse {

/// Allows `rows` labellings of the scope, among them that of all zeros, and forbids all others.
void allow_rows(Model& model, const std::vector<Variable>& scope, int rows, double default_cost, Dice& dice) {
  std::set<std::vector<Label>> listed = {std::vector<Label>(scope.size())};
  Shape shape;
  for (const Variable v : scope) shape.push_back(model.label_count(v));
  for (std::vector<Label> row; rows-- > 0; listed.insert(std::exchange(row, {}))) {
    for (const Label labels : shape) row.push_back(dice.between(0, labels - 1));
  }
  std::vector<Label> labels;
  for (const std::vector<Label>& row : listed) labels.insert(labels.end(), row.begin(), row.end());
  model.add_factor(model.add_potential(Patterns(shape, labels, dice.costs(listed.size()), default_cost)), scope, 2);
}

TEST_CASE("elimination on rows agrees with enumeration") {
  for (unsigned seed = 0; seed < 300; ++seed) {
    CAPTURE(seed);
    Model model = varied_model(seed);
    Dice dice(seed);
    std::vector<Variable> scope = dice.permutation(model.variable_count());
    scope.resize(std::min<std::size_t>(scope.size(), 3));
    allow_rows(model, scope, 12, infinity, dice);
    const Truth truth = enumerate(model);
    detail::Run run;
    const detail::SparsePass least(model, Query::minimum, run);
    const detail::SparsePass sum(model, Query::marginals, run);
    CHECK_CLOSE(least.cost(), truth.energy);
    CHECK_CLOSE(-sum.cost(), truth.log_z);
    if (truth.energy == infinity) continue;
    CHECK_CLOSE(model.energy(detail::first_labels(least.labels().data(), model.variable_count())), truth.energy);
    check_marginals(sum.marginals(), truth.marginals);
  }
}

TEST_CASE("rows whose costs overflow leave the marginals numbers") {
  Model model(2, 2);
  model.set_unaries({0, 1e308, 0, 0});
  model.add_factor(model.add_potential(Patterns({2, 2}, {0, 0, 1, 1}, {0, 1e308}, infinity)), {0, 1});
  detail::Run run;
  CHECK(detail::SparsePass(model, Query::marginals, run).marginals() == detail::Distributions{{1, 0}, {1, 0}});
}

TEST_CASE("a huge cost that all rows share leaves the marginals as they are") {
  Model model(2, 2);
  model.set_unaries({1e17, 1e17, 0, std::log(3)});
  model.add_factor(model.add_potential(Patterns({2, 2}, {0, 0, 1, 1}, {0, 0}, infinity)), {0, 1});
  detail::Run run;
  check_marginals(detail::SparsePass(model, Query::marginals, run).marginals(), {{0.75, 0.25}, {0.75, 0.25}});
}

TEST_CASE("a list on thousands of variables is not eliminated on rows") {
  for (const int arity : {10, 2000}) {
    Model model(arity, 64);
    Dice dice(1);
    allow_rows(model, dice.permutation(arity), 40, infinity, dice);
    CHECK(detail::has_sparse_tables(model) == (arity == 10));
  }
}

TEST_CASE("the front doors take thousands of labels at the cost of the listed rows") {
  for (const bool cycle : {true, false}) {
    Model model(3, 3000);
    Dice dice(1);
    const double others = cycle ? infinity : 20;
    allow_rows(model, {0, 1}, 9000, others, dice);
    allow_rows(model, {2, 1}, 9000, others, dice);
    if (cycle) allow_rows(model, {0, 2}, 9000, others, dice);
    Solution least;
    Partition sum;
    const double bytes = peak_bytes([&] {
      least = minimize(model);
      sum = marginals(model, {.memory_limit = 2e7});
    });
    CHECK(bytes < 2e7);  // One table would take 7e7.
    CHECK((least.status == Status::exact && sum.status == Status::exact));
    CHECK((sum.log_z > -least.energy &&
           sum.marginals[0][least.labels[0]] >= std::exp(-least.energy - sum.log_z) - 1e-12));
  }
}

}  // namespace quadrille::test::sparse
