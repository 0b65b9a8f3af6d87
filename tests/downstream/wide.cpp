// The half of `mixed.cpp` that is built for this machine. With every header, it also shows that none defines a name
// twice.
#include <quadrille/quadrille.hpp>

using Solver = quadrille::Solution (*)(const quadrille::FactorGraph<float>&, const quadrille::TrwsOptions&);

Solver wide_solver() { return quadrille::trws<quadrille::FactorGraph<float>>; }

bool is_wider() {
#ifdef __AVX__
  return true;
#else
  return false;
#endif
}
