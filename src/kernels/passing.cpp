// The vector code of belief propagation and TRW-S.
#include "quadrille/core/detail/dispatch.hpp"

#if QUADRILLE_BUILDS_KERNELS
#include "quadrille/passing/detail/bp_vector_kernels.hpp"
#include "quadrille/passing/detail/trws_sweep.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

template struct BpKernels<vector_bytes, float>;
template struct BpKernels<vector_bytes, double>;
template struct TrwsKernels<vector_bytes, float>;
template struct TrwsKernels<vector_bytes, double>;

}  // namespace quadrille::detail::QUADRILLE_ISA
#endif
