// A potential of your own needs an arity, label counts and a call operator. This one asks three labels in a row to lie
// on a straight line, so a ramp with a gap in it is filled in.
#include <cstdlib>
#include <iostream>
#include <quadrille/passing/bp.hpp>

namespace qd = quadrille;

struct Curvature {
  qd::Label labels;

  [[nodiscard]] static int arity() { return 3; }
  [[nodiscard]] qd::Label label_count(int /*position*/) const { return labels; }
  [[nodiscard]] double operator()(std::span<const qd::Label> x) const { return std::abs(x[0] - 2 * x[1] + x[2]); }
};
static_assert(qd::Potential<Curvature>);

int main() {
  const qd::Grid line(1, 8);
  qd::FactorGraph<float> graph(line.size(), /*labels=*/8);
  for (const qd::Variable seen : {0, 1, 6, 7}) graph.set_unary(seen, /*label=*/seen, -10);
  graph.add_factors(graph.add_potential(Curvature{8}), line.windows(1, 3));

  const qd::Solution best = qd::belief_propagation(graph);
  std::cout << best.labels.transpose() << '\n';
  return (best.labels == qd::Labels::LinSpaced(8, 0, 7)).all() ? 0 : 1;
}
