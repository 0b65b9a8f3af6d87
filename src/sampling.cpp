// The samplers, for both types of cost.
#include "quadrille/sampling/detail/ais_impl.hpp"
#include "quadrille/sampling/detail/gibbs_impl.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

template Samples run_gibbs(const FactorGraph<float>&, const GibbsOptions&, Run&);
template Samples run_gibbs(const FactorGraph<double>&, const GibbsOptions&, Run&);
template Partition run_ais(const FactorGraph<float>&, const AisOptions&, Run&);
template Partition run_ais(const FactorGraph<double>&, const AisOptions&, Run&);
template double ais_bytes(const FactorGraph<float>&, const AisOptions&);
template double ais_bytes(const FactorGraph<double>&, const AisOptions&);

}  // namespace quadrille::detail::QUADRILLE_ISA
