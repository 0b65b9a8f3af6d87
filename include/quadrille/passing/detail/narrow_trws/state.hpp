// The numbers that narrow TRW-S holds, and what it asks of its vector code.
#pragma once

#include <optional>
#include <vector>

#include "quadrille/core/detail/buffer.hpp"
#include "quadrille/core/detail/large_pages.hpp"
#include "quadrille/passing/detail/narrow_trws/layout.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

using UnsetBytes = std::vector<std::uint8_t, UnsetAllocator<std::uint8_t>>;

struct NarrowState {
  NarrowTrwsPlan plan;
  std::optional<NarrowLayout> layout;
  /// A row for each edge: its message to the end that a pass reaches next.
  UnsetBytes messages;
  /// Rows of unaries, as bytes or words, for the variables from `first_copied` on. The others are read from
  /// `plan.cells`, where a row runs on into the next.
  UnsetBytes copied;
  Variable first_copied = 0;

  [[nodiscard]] std::size_t copied_row_bytes() const { return plan.pitch * (plan.byte_factor > 0 ? 1 : 2); }

  /// Makes room for the unaries. Of a volume of bytes, it copies the rows whose padding would lie past its end.
  void place_unaries() {
    const std::size_t labels = plan.model.labels;
    const std::size_t variables = plan.model.variables;
    const std::size_t rows = plan.cells != nullptr ? std::min(variables, (plan.pitch - 1) / labels) : variables;
    first_copied = static_cast<Variable>(variables - rows);
    resize_in_large_pages(copied, rows * copied_row_bytes());
    for (std::size_t row = 0; plan.cells != nullptr && row < rows; ++row) {
      std::fill_n(&copied[row * plan.pitch], plan.pitch, 0);
      std::copy_n(plan.cells + (first_copied + row) * labels, labels, &copied[row * plan.pitch]);
    }
  }
};

/// An edge as one of its ends sees it.
struct NarrowLink {
  std::uint8_t* message;
  const std::uint8_t* term;  ///< Its record in `NarrowTerms`.
  Variable other;
  int shift;  ///< See `NarrowLayout::shift`, from this end to the other.
};

/// The memory of one thread.
struct alignas(cache_line) NarrowScratch {
  explicit NarrowScratch(const NarrowTrwsPlan& plan)
      : margin((plan.stages.reach + NarrowTrwsPlan::block - 1) / NarrowTrwsPlan::block * NarrowTrwsPlan::block),
        belief(plan.pitch),
        shares(2 * plan.pitch),
        padding(plan.pitch, NarrowTrwsPlan::dominated + UINT8_MAX),
        silence(plan.pitch, 0),
        twins(2 * (plan.pitch + 2 * margin)),
        line(3 * plan.pitch + 2 * margin, UINT8_MAX),
        links(2 * static_cast<std::size_t>(plan.degree) + 4) {
    std::fill_n(padding.begin(), plan.model.labels, 0);
  }

  std::size_t margin;  ///< The reach of the terms, in labels of whole blocks.
  Buffer<std::int16_t> belief, shares;
  Buffer<std::int16_t> padding;  ///< The least unary of each place in a row.
  Buffer<std::uint8_t> silence;  ///< The message of an edge that is not there. It is always 0.
  Buffer<std::uint8_t> twins, line;
  Buffer<NarrowLink> links;
  std::int64_t bound = 0;
};

/// Of some rows of unaries: the sum of their least costs, and in units that of their greatest rounding errors.
struct RoundedRows {
  double floor = 0, error = 0;
};

/// The vector code for one width. It is defined in kernels.hpp.
template <std::size_t Bytes>
struct NarrowTrwsKernels {
  /// Fills the rows of `copied` from `begin` to `end`, each less its least cost.
  static RoundedRows round_unaries(NarrowState& state, Variable begin, Variable end);
  /// Sends the messages of a tile's variables to those ahead, and adds their part of the pass's bound to the scratch's.
  static void update(NarrowState& state, const Tile& tile, bool forward, NarrowScratch& scratch);
  /// Gives each variable its best label, given the labels of the earlier ones and the messages of the later ones.
  static void choose(NarrowState& state, const Tile& tile, Label* labels, NarrowScratch& scratch);
  /// A bound on the model's own costs; -inf if the run has too little memory. Throws `Stopped` when it ends.
  static double certificate(const NarrowState& state, Run& run);
};

}  // namespace quadrille::detail::QUADRILLE_ISA
