// The front door for minima.
#include "quadrille/solve/detail/minimize_impl.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

template Solution run_minimize(const FactorGraph<float>&, const MinimizeOptions&, Run&);
template Solution run_minimize(const FactorGraph<double>&, const MinimizeOptions&, Run&);

}  // namespace quadrille::detail::QUADRILLE_ISA
