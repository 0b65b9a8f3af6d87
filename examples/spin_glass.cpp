// log Z of a spin glass that is too wide for exact elimination: more terms, and the estimate settles.
#include <iomanip>
#include <iostream>
#include <random>

#include "quadrille/elimination/fourier.hpp"
#include "quadrille/potentials/fourier.hpp"

namespace qd = quadrille;

int main() {
  constexpr int side = 36;  // An exact message would have 2^36 entries.
  qd::FactorGraph<double> glass(side * side, 2);
  const auto attract = glass.add_potential(qd::FourierPotential(2, {{-1, {0, 1}}}));  // The cost is -x y.
  const auto repel = glass.add_potential(qd::FourierPotential(2, {{+1, {0, 1}}}));
  std::mt19937 random(1);
  for (qd::Variable v = 0; v < side * side; ++v) {
    if (v % side > 0) glass.add_factor(random() % 2 == 0 ? attract : repel, {v - 1, v}, 0.25);
    if (v >= side) glass.add_factor(random() % 2 == 0 ? attract : repel, {v - side, v}, 0.25);
  }

  qd::Partition z;
  for (const int terms : {64, 256, 1024}) {
    z = qd::fourier_elimination(glass, {.max_terms = terms});
    std::cout << std::setw(5) << terms << " terms: ln Z = " << std::setprecision(9) << z.log_z << ", give or take "
              << std::setprecision(2) << z.indicative_error.value_or(0) << '\n';
  }
  return z.status == qd::Status::approximate && z.indicative_error < 0.05 ? 0 : 1;
}
