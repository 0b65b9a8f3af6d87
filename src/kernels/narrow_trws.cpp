// The vector code of narrow TRW-S.
#include "quadrille/core/detail/dispatch.hpp"

#if QUADRILLE_BUILDS_KERNELS
#include "quadrille/passing/detail/narrow_trws/kernels.hpp"

template struct quadrille::detail::NarrowTrwsKernels<quadrille::detail::vector_bytes>;
#endif
