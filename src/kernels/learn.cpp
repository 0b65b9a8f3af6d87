// The vector code of learning and restoring textures.
#include "quadrille/core/detail/dispatch.hpp"

#if QUADRILLE_BUILDS_KERNELS
#include "quadrille/learn/detail/vector_kernels.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

template struct LearnKernels<vector_bytes>;

}  // namespace quadrille::detail::QUADRILLE_ISA
#endif
