// The definition of `learn_weights`.
#pragma once

#include "quadrille/learn/detail/example_losses.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Checks all but whether the labels are allowed, and returns the initial weights.
QUADRILLE_ON_DEMAND
std::vector<double> checked_initial_weights(std::span<const LabelledExample> examples, const WeightOptions& options) {
  require(!examples.empty(), "learning weights needs at least 1 example");
  require(options.regularization >= 0 && options.regularization < infinity,
          "regularization must be finite and at least 0, not ", options.regularization);
  check_iterations(options.max_iterations);
  const std::size_t terms = examples[0].energy.terms().size();
  require(terms > 0, "example 0: its energy has no terms, and so no weights to learn");
  for (std::size_t i = 0; i < examples.size(); ++i) {
    const WeightedEnergy& energy = examples[i].energy;
    about_example(i, [&] {
      require(energy.terms().size() == terms, "it has ", energy.terms().size(), " terms, but example 0 has ", terms);
      energy.graph().check_labels(examples[i].labels);
    });
  }
  std::vector<double> weights = options.initial_weights;
  if (weights.empty()) weights.resize(terms);
  require(weights.size() == terms, "expected ", terms, " initial weights, but got ", weights.size());
  for (double& weight : weights) {
    require(weight >= 0 && weight < infinity, "an initial weight must be finite and at least 0, not ", weight);
    weight = std::max(weight, least_learned_weight);
  }
  return weights;
}

/// Evaluates what `next` proposes, and keeps the best in `result`. Throws `Stopped` when the run ends.
QUADRILLE_ON_DEMAND
void descend_loss(ExampleLosses<>& losses, FunctionRef<std::vector<double>(LossAt)> next, const WeightOptions& options,
                  Run& run, LearnedWeights& result) {
  std::vector<double> weights = result.weights;
  result.stop = Stop::iterations;
  while (result.iterations < options.max_iterations) {
    LossAt loss = losses.at(weights);
    ++result.iterations;
    if (const double objective = loss.objective(options.regularization); objective < result.objective) {
      result.status = Status::approximate;
      result.objective = objective;
      result.weights = weights;
    }
    if (!is_usable(result) || !run.proceed({.stage = "weights"})) return;
    weights = next(std::move(loss));
    if (weights.empty()) break;
  }
  if (weights.empty()) result.stop = Stop::converged;
}

template <class>
LearnedWeights run_learn_weights(std::span<const LabelledExample> examples, const WeightOptions& options, Run& whole) {
  LearnedWeights result;
  result.weights = checked_initial_weights(examples, options);
  const auto terms = static_cast<double>(result.weights.size());
  const double rows = static_cast<double>(examples.size()) +
                      (options.loss == Loss::likelihood ? terms : std::min(options.max_iterations, 1000));
  const double bytes = charged(rows * (64 + sizeof(double) * terms));
  whole.require_memory(bytes, text("learning ", terms, " weights"));
  const Run::Reservation held(whole, bytes);
  // The callback hears of the learning, whatever inference is at work.
  Run run(whole, infinity, [&](const Progress& /*step*/) {
    return whole.proceed({"weights", result.iterations / std::max(1.0, 1.0 * options.max_iterations), result.iterations,
                          result.objective});
  });
  try {
    ExampleLosses losses(examples, options, run, result);
    if (options.loss == Loss::likelihood) {
      BoundedNewton method(losses.curvatures(), options.regularization, run);
      descend_loss(losses, [&](LossAt loss) { return method.next(std::move(loss)); }, options, run, result);
    } else {
      ProximalBundle method(losses.curvatures(), options.regularization, run);
      descend_loss(losses, [&](LossAt loss) { return method.next(std::move(loss)); }, options, run, result);
    }
  } catch (const Stopped&) {
    result.stop = Stop::time;
  }
  settle_skipped(result);
  whole.finish(result);
  return result;
}

}  // namespace quadrille::detail::QUADRILLE_ISA
