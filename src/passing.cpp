// Belief propagation and TRW-S.
#include "quadrille/passing/detail/bp_impl.hpp"
#include "quadrille/passing/detail/sum_product_impl.hpp"
#include "quadrille/passing/detail/trws_impl.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

template std::unique_ptr<BpState> make_bp(const FactorGraph<float>&);
template std::unique_ptr<BpState> make_bp(const FactorGraph<double>&);
template std::unique_ptr<TrwsState> make_trws(const FactorGraph<float>&);
template std::unique_ptr<TrwsState> make_trws(const FactorGraph<double>&);
template Partition run_sum_product(const FactorGraph<float>&, const SumProductOptions&, Run&);
template Partition run_sum_product(const FactorGraph<double>&, const SumProductOptions&, Run&);

}  // namespace quadrille::detail::QUADRILLE_ISA
