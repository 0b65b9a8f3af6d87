// Low-rank elimination.
#include "quadrille/elimination/detail/low_rank/sweep_impl.hpp"
#include "quadrille/elimination/detail/low_rank_impl.hpp"

namespace quadrille::detail::trains::QUADRILLE_ISA {

template Sweep sweep_once<double>(const Schedule<>&, Direction, int, WorkMeter&, int);
template SweepPair sweep_for_marginals<double>(const Schedule<>&, std::span<const int>, std::size_t, int, WorkMeter&);

}  // namespace quadrille::detail::trains::QUADRILLE_ISA

namespace quadrille::detail::QUADRILLE_ISA {

template Partition run_low_rank(const FactorGraph<float>&, const LowRankOptions&, Run&);
template Partition run_low_rank(const FactorGraph<double>&, const LowRankOptions&, Run&);

}  // namespace quadrille::detail::QUADRILLE_ISA
