// Linked beside the README's program, this shows that no header defines a name twice.
#include <quadrille/quadrille.hpp>

double energy_of_zeros(const quadrille::FactorGraph<float>& graph) {
  return graph.energy(quadrille::Labels::Zero(graph.variable_count()));
}
