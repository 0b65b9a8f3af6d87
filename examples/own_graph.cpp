// A graph of your own goes to any solver as it is. This one smooths a signal that it only points to.
#include <array>
#include <cmath>
#include <iostream>
#include <quadrille/passing/bp.hpp>

namespace qd = quadrille;

struct Signal {
  using Scalar = double;

  std::span<const double> samples;
  qd::Label levels;

  [[nodiscard]] qd::Variable variable_count() const { return static_cast<qd::Variable>(samples.size()); }
  [[nodiscard]] qd::Label label_count(qd::Variable /*variable*/) const { return levels; }
  [[nodiscard]] double unary(qd::Variable v, qd::Label level) const { return std::abs(samples[v] - level); }
  [[nodiscard]] static double constant() { return 0; }

  /// One call for each batch of factors that share a potential. The scopes are a stencil here; a list would do too.
  template <class Visit>
  void visit_factors(Visit visit) const {
    visit(qd::TruncatedLinear(levels, 2), qd::Grid(1, variable_count()).pairs({0, 1}), /*weight=*/1.0);
  }
};
static_assert(qd::Graph<Signal>);

int main() {
  const std::array samples = {0.1, 0.0, 2.2, -0.2, 0.3, 4.1, 3.8, 2.9, 4.2, 4.0};
  const qd::Solution best = qd::belief_propagation(Signal{samples, 5});
  std::cout << best.labels.transpose() << " is " << to_string(best.status) << '\n';
  return (best.labels == qd::Labels{{0, 0, 0, 0, 0, 4, 4, 4, 4, 4}}).all() ? 0 : 1;
}
