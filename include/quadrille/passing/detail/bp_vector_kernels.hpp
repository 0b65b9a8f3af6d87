// The definitions of `BpKernels`, for the one width that this file is compiled for.
#pragma once

#include "quadrille/passing/detail/bp_distance_sums.hpp"
#include "quadrille/passing/detail/bp_mixture.hpp"
#include "quadrille/passing/detail/bp_narrow.hpp"
#include "quadrille/passing/detail/bp_pairs.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

template <std::size_t Bytes, Cost T>
auto BpKernels<Bytes, T>::binary_stencil(const Batch<T>& batch, bool halved) -> Kernel {
  if (halved) return Kernel(new BinaryStencilKernel<T, true>(batch));
  return Kernel(new BinaryStencilKernel<T, false>(batch));
}

template <std::size_t Bytes, Cost T>
auto BpKernels<Bytes, T>::pairs(const FactorGraph<T>& graph, std::span<const std::size_t> batches, Run& run) -> Kernel {
  return Kernel(new PairKernel<T>(graph, batches, run));
}

template <std::size_t Bytes, Cost T>
auto BpKernels<Bytes, T>::distance_sums(const FactorGraph<T>& graph, std::span<const std::size_t> batches, Run& run)
    -> Kernel {
  return Kernel(new DistanceSumKernel<T>(graph, batches, run));
}

template <Cost T, PatchRule<T> Rule>
[[nodiscard, gnu::cold]] std::unique_ptr<BpKernel<T>> patch_kernel(Rule rule, std::vector<Batch<T>> batches,
                                                                   bool binary) {
  return std::unique_ptr<BpKernel<T>>(new PatchKernel<T, Rule>(std::move(rule), std::move(batches), binary));
}

template <std::size_t Bytes, Cost T>
auto BpKernels<Bytes, T>::envelope(const PatchFunctions& functions, std::vector<Batch<T>> batches, bool binary)
    -> Kernel {
  if (binary) return patch_kernel<T>(EnvelopeRule<T, true>(functions), std::move(batches), true);
  return patch_kernel<T>(EnvelopeRule<T, false>(functions), std::move(batches), false);
}

template <std::size_t Bytes, Cost T>
auto BpKernels<Bytes, T>::narrow_envelope(const NarrowFunctions& functions, const Window* window,
                                          std::vector<Batch<T>> batches, bool binary) -> Kernel {
  if (window != nullptr) return Kernel(new NarrowWindowKernel<T>(functions, *window, batches[0], binary));
  return Kernel(new NarrowPatchKernel<T>(functions, std::move(batches), binary));
}

template <std::size_t Bytes, Cost T>
auto BpKernels<Bytes, T>::mixture(const PatchFunctions& functions, std::vector<Batch<T>> batches, bool binary)
    -> Kernel {
  constexpr double negligible = 1e-18;
  if (binary) return patch_kernel<T>(MixtureRule<T, true>(functions, negligible), std::move(batches), true);
  return patch_kernel<T>(MixtureRule<T, false>(functions, negligible), std::move(batches), false);
}

}  // namespace quadrille::detail::QUADRILLE_ISA
