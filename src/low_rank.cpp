// The sweeps of low-rank elimination, and with them all of Eigen's linear algebra that the library uses.
#include "quadrille/elimination/detail/low_rank/sweep_impl.hpp"

namespace quadrille::detail::trains::QUADRILLE_ISA {

template Sweep sweep_once<double>(const Schedule<>&, Direction, int, WorkMeter&, int);
template SweepPair sweep_for_marginals<double>(const Schedule<>&, std::span<const int>, std::size_t, int, WorkMeter&);

}  // namespace quadrille::detail::trains::QUADRILLE_ISA
