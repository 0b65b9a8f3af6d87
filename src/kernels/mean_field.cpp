// The vector code of Gaussian kernels.
#include "quadrille/core/detail/dispatch.hpp"

#if QUADRILLE_BUILDS_KERNELS
#include "quadrille/passing/detail/dense_field_kernels.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

template struct DenseFieldKernels<vector_bytes>;

}  // namespace quadrille::detail::QUADRILLE_ISA
#endif
