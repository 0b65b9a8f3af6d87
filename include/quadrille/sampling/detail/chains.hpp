// A block of Gibbs chains, as its callers see it.
#pragma once

#include <array>
#include <memory>

#include "quadrille/core/detail/dispatch.hpp"
#include "quadrille/core/detail/random.hpp"
#include "quadrille/sampling/detail/chain_model.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// The distribution that a sweep leaves unchanged: exp(-unaries - beta x the factors' costs).
struct Target {
  double beta = 1;
  bool capped = false;  ///< Whether each factor's cost stops at its cap.
};

/// One value for each chain of a block.
template <class T>
using PerChain = std::array<T, block_chains>;

/// Members that do work throw `Stopped` when the run ends.
class Chains {
 public:
  virtual ~Chains() = default;

  virtual void start_from(const Label* labels) = 0;
  [[nodiscard]] virtual Labels labels(int chain) const = 0;

  /// Draws each variable in turn, given the others. With `tally`, each label's entry gains its conditional
  /// probabilities, weighted by `weights`; they vary less than the draws do.
  virtual void sweep(Target target, std::span<double> tally, const PerChain<double>& weights) = 0;

  /// The sum of the factors' costs in each chain.
  [[nodiscard]] virtual PerChain<double> factor_energy(bool capped) = 0;
  [[nodiscard]] virtual PerChain<double> energy() = 0;
};

/// The chains for vectors of so many bytes.
template <std::size_t Bytes>
struct ChainKernels {
  static std::unique_ptr<Chains> make(const ChainModel<>& model, Random random, Run& run, int worker);
};

/// Draws each variable from its unaries alone. `worker` is the thread that will use them.
QUADRILLE_ON_DEMAND
[[nodiscard]] std::unique_ptr<Chains> make_chains(const ChainModel<>& model, Random random, Run& run, int worker) {
  return with_kernels([&](auto bytes) { return ChainKernels<bytes()>::make(model, random, run, worker); });
}

}  // namespace quadrille::detail::QUADRILLE_ISA

#ifndef QUADRILLE_COMPILED
#include "quadrille/sampling/detail/vector_chains.hpp"
#endif
