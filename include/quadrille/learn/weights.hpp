// Fits the weights of an energy's terms to labelled examples.
#pragma once

#include <vector>

#include "quadrille/core/detail/budget.hpp"
#include "quadrille/learn/weighted_energy.hpp"

namespace quadrille {

/// An energy and its true labels. Examples that hold copies of one energy share its inference, where the loss allows.
struct LabelledExample {
  WeightedEnergy energy;
  Labels labels;
};

/// What `learn_weights` charges for one example.
enum class Loss : std::uint8_t {
  likelihood,  ///< -ln of the probability of the true labels. For marginals, and for samples.
  margin       ///< The most by which a labelling's energy falls short of the truth's plus its count of wrong labels.
};

/// For `learn_weights`.
struct WeightOptions {
  Loss loss = Loss::likelihood;
  /// It minimises the sum of the examples' losses, plus half of this times the sum of the squared weights.
  double regularization = 0.01;
  std::vector<double> initial_weights = {};  ///< One for each term. Without them all start at 0.
  int max_iterations = 200;                  ///< Each is one inference on every example.
  std::uint64_t seed = 0;
  int threads = 0;
  double time_limit = infinity;
  ProgressCallback progress = {};         ///< Its `energy` is the least `objective` so far.
  double memory_limit = 4.0 * (1 << 30);  ///< Bytes, beyond the examples.
};

/// The status is `approximate`; or `unreliable`, with the initial weights, if it was stopped in its first iteration.
struct LearnedWeights : Report {
  /// For `WeightedEnergy::at`. None is below 1e-12, so that what a term forbids stays forbidden.
  std::vector<double> weights;
  double objective = infinity;  ///< The losses and the regularisation at those weights, as the inference found them.
};

namespace detail::QUADRILLE_ISA {

QUADRILLE_ON_DEMAND
[[nodiscard]] LearnedWeights run_learn_weights(std::span<const LabelledExample> examples, const WeightOptions& options,
                                               Run& whole);

}  // namespace detail::QUADRILLE_ISA

/// Weight k multiplies term k of every example. The likelihood is climbed by a quasi-Newton method, on the marginals of
/// factors: exact where elimination is quick, and from BP elsewhere. The margin is widened by a bundle method, on
/// `minimize` with a reward for each wrong label. Stopped early, it returns the best weights so far.
///
/// Throws `InvalidInput` for bad options or no examples, and for an example whose labels are forbidden or do not fit
/// its graph, or whose count of terms differs. Throws `LimitExceeded` or `Unsupported` for one that the inference
/// cannot take. Each names the example, from 0.
QUADRILLE_ON_DEMAND
[[nodiscard, QUADRILLE_ENTRY]] LearnedWeights learn_weights(const std::vector<LabelledExample>& examples,
                                                            const WeightOptions& options = {}) {
  detail::Run run(options);
  return detail::run_learn_weights(examples, options, run);
}

}  // namespace quadrille

#ifndef QUADRILLE_COMPILED
#include "quadrille/learn/detail/weights_impl.hpp"
#endif
