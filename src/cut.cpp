// QPBO, the moves and local search, for both types of cost.
#include "quadrille/cut/detail/local_search_impl.hpp"
#include "quadrille/cut/detail/moves_impl.hpp"
#include "quadrille/cut/detail/qpbo_impl.hpp"

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types
#define QUADRILLE_QPBO(G)                                             \
  template QpboSolution run_qpbo(const G&, const QpboOptions&, Run&); \
  template std::function<QpboSolution(const QpboOptions&, Run&)> qpbo_engine(const G&);

#define QUADRILLE_CUTS(T)                                                                     \
  QUADRILLE_QPBO(FactorGraph<T>)                                                              \
  QUADRILLE_QPBO(Qpbf<T>)                                                                     \
  template double qpbo_bytes(const FactorGraph<T>&);                                          \
  template double expansion_bytes(const FactorGraph<T>&);                                     \
  template double fusion_bytes(const FactorGraph<T>&);                                        \
  template double local_search_bytes(const FactorGraph<T>&);                                  \
  template Solution run_expansion(const FactorGraph<T>&, const ExpansionOptions&, Run&);      \
  template Solution run_fusion(const FactorGraph<T>&, const Labels&, const Labels&, Run&);    \
  template Solution run_local_search(const FactorGraph<T>&, const LocalSearchOptions&, Run&); \
  template std::function<Solution(const ExpansionOptions&, Run&)> expansion_engine(const FactorGraph<T>&);
// NOLINTEND(bugprone-macro-parentheses)

namespace quadrille::detail::QUADRILLE_ISA {

QUADRILLE_CUTS(float)
QUADRILLE_CUTS(double)

}  // namespace quadrille::detail::QUADRILLE_ISA
