// The front doors for sums, and the solvers that only they share code with.
#include "quadrille/elimination/detail/low_rank_impl.hpp"
#include "quadrille/solve/detail/sums_impl.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

extern template Partition run_sum_product(const FactorGraph<float>&, const SumProductOptions&, Run&);
extern template Partition run_sum_product(const FactorGraph<double>&, const SumProductOptions&, Run&);

template Partition run_weighted_mini_bucket(const FactorGraph<float>&, const MiniBucketOptions&, Run&);
template Partition run_weighted_mini_bucket(const FactorGraph<double>&, const MiniBucketOptions&, Run&);
template Partition run_fourier(const FactorGraph<float>&, const FourierOptions&, Run&);
template Partition run_fourier(const FactorGraph<double>&, const FourierOptions&, Run&);
template Partition run_low_rank(const FactorGraph<float>&, const LowRankOptions&, Run&);
template Partition run_low_rank(const FactorGraph<double>&, const LowRankOptions&, Run&);
template Partition run_log_partition(const FactorGraph<float>&, const SumOptions&, Run&);
template Partition run_log_partition(const FactorGraph<double>&, const SumOptions&, Run&);
template Partition run_marginals(const FactorGraph<float>&, const SumOptions&, Run&);
template Partition run_marginals(const FactorGraph<double>&, const SumOptions&, Run&);

}  // namespace quadrille::detail::QUADRILLE_ISA
