// Mean field.
#include "quadrille/passing/detail/mean_field_impl.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

template MeanFieldResult run_mean_field(const FactorGraph<float>&, const MeanFieldOptions&, Run&);
template MeanFieldResult run_mean_field(const FactorGraph<double>&, const MeanFieldOptions&, Run&);

}  // namespace quadrille::detail::QUADRILLE_ISA
