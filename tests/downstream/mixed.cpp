// Files with different -march flags each keep their own solver, and share graphs and results.
#include <quadrille/quadrille.hpp>

using Solver = quadrille::Solution (*)(const quadrille::FactorGraph<float>&, const quadrille::TrwsOptions&);

Solver wide_solver();
bool is_wider();

int main() {
  quadrille::FactorGraph<float> graph(3, 20);
  graph.set_unary(0, 0, 5);
  graph.add_factors(graph.add_potential(quadrille::Potts(20)), {0, 1, 1, 2, 2, 0});
  const Solver own = quadrille::trws<quadrille::FactorGraph<float>>;
  const bool apart = own != wide_solver() || !is_wider();
  return apart && own(graph, {}).energy == 0 && wide_solver()(graph, {}).energy == 0 ? 0 : 1;
}
