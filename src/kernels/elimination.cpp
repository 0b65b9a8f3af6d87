// The vector code of dense elimination.
#include "quadrille/core/detail/dispatch.hpp"

#if QUADRILLE_BUILDS_KERNELS
#include "quadrille/elimination/detail/dense/block_walk.hpp"

template struct quadrille::detail::DenseKernels<quadrille::detail::vector_bytes>;
#endif
