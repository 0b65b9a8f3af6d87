// The order in which belief propagation visits factors. It does not depend on the number of threads.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

#include "quadrille/core/detail/function_ref.hpp"
#include "quadrille/graph/grid.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// The blocks of variables that some factors read or write.
class TouchedBlocks {
 public:
  /// No vector is wider than this, so one that starts in a block ends in the next at the latest.
  static constexpr Variable block = 16;

  void add(Variable first, Variable last) {
    for (Variable b = first / block; b <= last / block; ++b) {
      if (blocks_.empty() || blocks_.back() != b) blocks_.push_back(b);
    }
  }

  void add(Scope scope) {
    for (const Variable variable : scope) add(variable, variable);
  }

  /// The sites from `begin` to `end`, and what a vector that starts at one of their variables can reach.
  [[gnu::noinline]] void add(const Stencil& stencil, std::size_t begin, std::size_t end) {
    const std::span<const Variable> deltas = stencil.deltas();
    for (std::size_t next = 0; begin < end; begin = next) {
      next = std::min(end, (begin / stencil.row_size() + 1) * stencil.row_size());
      const Variable first = stencil.origin(begin);
      const Variable last = stencil.origin(next - 1);
      for (std::size_t i = 0, j = 0; i < deltas.size(); i = ++j) {
        while (j + 1 < deltas.size() && deltas[j + 1] == deltas[j] + 1) ++j;
        add(first + deltas[i], last + deltas[j] + block - 1);
      }
    }
  }

  [[nodiscard]] std::span<const Variable> blocks() const { return blocks_; }
  void clear() { blocks_.clear(); }

 private:
  std::vector<Variable> blocks_;
};

/// Consecutive factors, which one thread updates one after another.
struct Chunk {
  std::size_t begin, end;
};

/// Phases run one after another. The chunks of one phase share no variable, so they may run at once.
using Phases = std::vector<std::vector<Chunk>>;

/// Gives each chunk the first phase that has none of its blocks.
[[nodiscard, gnu::cold]] inline Phases colour_chunks(std::size_t count, std::size_t chunk_size, Variable variables,
                                                     FunctionRef<void(Chunk, TouchedBlocks&)> trace) {
  // A bit for each of the last 64 phases that touches the block. When all 64 are taken, a fresh set begins.
  std::vector<std::uint64_t> taken(variables / TouchedBlocks::block + 2, 0);
  std::size_t first_phase = 0;
  Phases phases;
  TouchedBlocks touched;
  for (std::size_t begin = 0; begin < count; begin += chunk_size) {
    const Chunk chunk{begin, std::min(count, begin + chunk_size)};
    touched.clear();
    trace(chunk, touched);
    std::uint64_t clashes = 0;
    for (const Variable block : touched.blocks()) clashes |= taken[block];
    if (~clashes == 0) {
      std::fill(taken.begin(), taken.end(), 0);
      first_phase = phases.size();
      clashes = 0;
    }
    const int colour = std::countr_one(clashes);
    for (const Variable block : touched.blocks()) taken[block] |= std::uint64_t{1} << colour;
    if (first_phase + colour == phases.size()) phases.emplace_back();
    phases[first_phase + colour].push_back(chunk);
  }
  return phases;
}

/// Cuts `count` factors into chunks, and colours those greedily. `trace(chunk, touched)` says what a chunk touches.
[[nodiscard]] inline Phases make_phases(std::size_t count, std::size_t chunk_size, Variable variables,
                                        FunctionRef<void(Chunk, TouchedBlocks&)> trace) {
  if (count <= chunk_size) return Phases(1, std::vector<Chunk>(1, {0, count}));
  return colour_chunks(count, chunk_size, variables, trace);
}

}  // namespace quadrille::detail::QUADRILLE_ISA
