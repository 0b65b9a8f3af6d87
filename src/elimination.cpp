// Orders, exact elimination and mini-buckets.
#include "quadrille/elimination/detail/exact_impl.hpp"
#include "quadrille/elimination/detail/mini_bucket_impl.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

template EliminationOrder run_order(const FactorGraph<float>&, const OrderOptions&);
template EliminationOrder run_order(const FactorGraph<double>&, const OrderOptions&);
template Partition run_exact_partition(const FactorGraph<float>&, const ExactOptions&, Run&);
template Partition run_exact_partition(const FactorGraph<double>&, const ExactOptions&, Run&);
template Solution run_exact_minimum(const FactorGraph<float>&, const ExactOptions&, Run&);
template Solution run_exact_minimum(const FactorGraph<double>&, const ExactOptions&, Run&);
template Partition run_mini_bucket(const FactorGraph<float>&, const MiniBucketOptions&, Run&);
template Partition run_mini_bucket(const FactorGraph<double>&, const MiniBucketOptions&, Run&);
template Solution run_mini_bucket_minimum(const FactorGraph<float>&, const MiniBucketOptions&, Run&);
template Solution run_mini_bucket_minimum(const FactorGraph<double>&, const MiniBucketOptions&, Run&);

}  // namespace quadrille::detail::QUADRILLE_ISA
