// The definitions of `NarrowTrwsKernels`, for the one width that this file is compiled for.
#pragma once

#include "quadrille/passing/detail/narrow_trws/certificate.hpp"
#include "quadrille/passing/detail/narrow_trws/sweep.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

template <std::size_t Bytes>
RoundedRows NarrowTrwsKernels<Bytes>::round_unaries(NarrowState& state, Variable begin, Variable end) {
  if (state.plan.byte_factor > 0) return round_narrow_unaries<std::uint8_t>(state, begin, end);
  return round_narrow_unaries<std::int16_t>(state, begin, end);
}

template <std::size_t Bytes>
void NarrowTrwsKernels<Bytes>::update(NarrowState& state, const Tile& tile, bool forward, NarrowScratch& scratch) {
  const std::size_t blocks = state.plan.pitch / NarrowTrwsPlan::block;
  const bool shifts = !state.layout->offsets.empty();
  auto* kernel = blocks == 1 && !shifts ? update_narrow_graph<1, false> : update_narrow_graph<0, true>;
  if (state.layout->planes.size() == 2 && shifts) {
    kernel = blocks == 2 ? update_narrow_grid<2, true> : update_narrow_grid<0, true>;
  } else if (state.layout->planes.size() == 2) {
    kernel = update_narrow_grid<0, false>;
    if (blocks == 1) kernel = update_narrow_grid<1, false>;
    if (blocks == 2) kernel = update_narrow_grid<2, false>;
    if (blocks == 4) kernel = update_narrow_grid<4, false>;
  }
  kernel(state, tile, forward, scratch);
}

template <std::size_t Bytes>
void NarrowTrwsKernels<Bytes>::choose(NarrowState& state, const Tile& tile, Label* labels, NarrowScratch& scratch) {
  (state.plan.pitch == NarrowTrwsPlan::block ? choose_narrow<1, true> : choose_narrow<0, true>)(state, tile, labels,
                                                                                                scratch);
}

template <std::size_t Bytes>
double NarrowTrwsKernels<Bytes>::certificate(const NarrowState& state, Run& run) {
  return NarrowCertificate<>(state).bound(run);
}

}  // namespace quadrille::detail::QUADRILLE_ISA
