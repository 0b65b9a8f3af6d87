// The vector code of the Gibbs chains.
#include "quadrille/core/detail/dispatch.hpp"

#if QUADRILLE_BUILDS_KERNELS
#include "quadrille/sampling/detail/vector_chains.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

template struct ChainKernels<vector_bytes>;

}  // namespace quadrille::detail::QUADRILLE_ISA
#endif
