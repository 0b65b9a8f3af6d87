// --precision float: messages in float, with the energy, the bound and any proof about the model as it was read.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <vector>

#include "quadrille/graph/convert.hpp"
#include "quadrille/potentials/fourier.hpp"
#include "solve/solve.hpp"

namespace solve {

/// No cost of the potential is below this. Requires one that TRW-S accepts.
[[nodiscard]] inline double least_cost(const qd::PotentialView<double>& potential) {
  if (potential.is_table() || potential.arity() == 0) return std::ranges::min(potential.tabulate());
  if (const auto* polynomial = potential.as<qd::FourierPotential>()) {
    double least = 0;
    for (const qd::Monomial& term : polynomial->terms()) least -= std::abs(term.coefficient);
    return least;
  }
  const std::vector<double> silence(qd::detail::check_shape(potential.shape()));
  std::vector<double> messages(silence.size());
  potential.min_messages(1, silence, messages);
  return std::ranges::min(messages);
}

/// What a lower bound on the rounded model proves of the original. Rounding moves each term by a small share of its
/// size, and the sizes add up to the energy plus twice the negative terms.
[[nodiscard]] inline double bound_before_rounding(const Model& model, double bound) {
  if (std::isinf(bound)) return bound;
  double negative = std::max(0.0, -model.constant());
  for (qd::Variable v = 0; v < model.variable_count(); ++v)
    negative += std::max(0.0, -std::ranges::min(model.unaries(v)));
  for (std::size_t b = 0; b < model.batch_count(); ++b) {
    const qd::Batch<double> batch = model.batch(b);
    const double depth = batch.switched_off() ? 0 : std::max(0.0, -least_cost(batch.potential));
    for (std::size_t k = 0; k < batch.size; ++k) negative += batch.weight(k) * depth;
  }
  return bound - 2 * std::numeric_limits<float>::epsilon() * std::abs(bound + 2 * negative);
}

[[nodiscard]] inline bool fits_float(const Model& model) {
  const auto fit = [](std::span<const double> numbers) {
    return std::ranges::all_of(numbers, [](double number) { return static_cast<float>(number) == number; });
  };
  for (std::size_t b = 0; b < model.batch_count(); ++b) {
    if (!fit(model.batch(b).weights) || !fit(model.batch(b).potential.table())) return false;
  }
  return fit(model.unaries());
}

/// Calls `solver(graph, options)` in the precision of the settings.
template <class Options, class Solver>
[[nodiscard]] Answer in_precision(const Model& model, const Settings& settings, Options options, Solver solver) {
  if (settings.precision != "float") return {solver(model, options)};
  auto result = solver(qd::to_factor_graph<float>(model), options);
  if (fits_float(model)) return {std::move(result)};
  if (result.status == qd::Status::exact) {
    options.time_limit = std::max(0.0, options.time_limit - result.seconds);
    return {solver(model, options)};
  }
  if constexpr (std::same_as<decltype(result), qd::Solution>) {
    if (result.status == qd::Status::approximate) result.energy = model.energy(result.labels);
    result.lower_bound = bound_before_rounding(model, result.lower_bound);
    qd::detail::judge(result);
  }
  return {std::move(result)};
}

}  // namespace solve
