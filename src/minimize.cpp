// The front doors for minima, and the search that they use.
#include "quadrille/search/detail/anneal_impl.hpp"
#include "quadrille/solve/detail/best_impl.hpp"
#include "quadrille/solve/detail/minimize_impl.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

template Solution run_minimize(const FactorGraph<float>&, const MinimizeOptions&, Run&);
template Solution run_minimize(const FactorGraph<double>&, const MinimizeOptions&, Run&);
template Ranking run_best(const FactorGraph<float>&, int, const MinimizeOptions&, Run&);
template Ranking run_best(const FactorGraph<double>&, int, const MinimizeOptions&, Run&);
template Solution run_anneal(const FactorGraph<float>&, const AnnealOptions&, Run&);
template Solution run_anneal(const FactorGraph<double>&, const AnnealOptions&, Run&);
template double anneal_bytes(const FactorGraph<float>&, int);
template double anneal_bytes(const FactorGraph<double>&, int);

}  // namespace quadrille::detail::QUADRILLE_ISA
