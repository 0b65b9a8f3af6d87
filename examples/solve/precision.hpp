// --precision float: messages in float, with the energy, the bound and any proof about the model as it was read.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <optional>
#include <vector>

#include "common/program.hpp"
#include "quadrille/graph/convert.hpp"
#include "quadrille/potentials/fourier.hpp"
#include "quadrille/potentials/pairwise.hpp"
#include "solve/solve.hpp"

namespace solve {

/// No cost of the batch is below this, before its weights. Requires a potential that TRW-S accepts.
[[nodiscard]] inline double least_cost(const qd::Batch<double>& batch) {
  if (batch.compares_values()) return 0;
  const qd::PotentialView<double>& potential = batch.potential;
  if (potential.is_table() || potential.arity() == 0) return std::ranges::min(potential.tabulate());
  if (const auto* polynomial = potential.as<qd::FourierPotential>()) {
    double least = 0;
    for (const qd::Monomial& term : polynomial->terms()) least -= std::abs(term.coefficient);
    return least;
  }
  const std::vector<double> silence(std::reduce(potential.shape().begin(), potential.shape().end()));
  std::vector<double> messages(silence.size());
  potential.min_messages(1, silence, messages);
  return std::ranges::min(messages);
}

/// What a lower bound on the rounded model proves of the original. Rounding moves each term by a small share of its
/// size, and the sizes add up to the energy plus twice the negative terms. A distance between values may also
/// underflow.
[[nodiscard]] inline double bound_before_rounding(const Model& model, double bound) {
  if (std::isinf(bound)) return bound;
  double negative = std::max(0.0, -model.constant());
  double underflow = 0;
  for (qd::Variable v = 0; v < model.variable_count(); ++v)
    negative += std::max(0.0, -std::ranges::min(model.unaries(v)));
  for (std::size_t b = 0; b < model.batch_count(); ++b) {
    const qd::Batch<double> batch = model.batch(b);
    const double depth = batch.switched_off() ? 0 : std::max(0.0, -least_cost(batch));
    for (std::size_t k = 0; k < batch.size; ++k) {
      negative += batch.weight(k) * depth;
      if (batch.compares_values()) underflow += batch.weight(k) * std::numeric_limits<float>::denorm_min();
    }
  }
  return bound - 2 * std::numeric_limits<float>::epsilon() * std::abs(bound + 2 * negative) - underflow;
}

/// Whether every number that a copy in `float` would store passes the test.
[[nodiscard]] inline bool all_numbers(const Model& model, std::predicate<double> auto test) {
  const auto pass = [&](std::span<const double> numbers) { return std::all_of(numbers.begin(), numbers.end(), test); };
  for (std::size_t b = 0; b < model.batch_count(); ++b) {
    if (!pass(model.batch(b).weights)) return false;
  }
  for (std::size_t p = 0; p < model.potential_count(); ++p) {
    if (!pass(model.potential(static_cast<qd::PotentialId>(p)).table())) return false;
  }
  return pass(model.unaries());
}

/// Whether a copy in `float` has the same energies. It rounds each distance between values, but those of Potts.
[[nodiscard]] inline bool is_exact_in_float(const Model& model) {
  for (std::size_t b = 0; b < model.batch_count(); ++b) {
    if (model.batch(b).compares_values() && model.batch(b).potential.as<qd::Potts>() == nullptr) return false;
  }
  return all_numbers(model, [](double number) { return static_cast<float>(number) == number; });
}

/// Whether rounding moves it by a small share of its size: it neither overflows nor underflows.
[[nodiscard]] inline bool in_float_range(double number) {
  using Limits = std::numeric_limits<float>;
  const double size = std::abs(number);
  return size == 0 || size == qd::infinity || (size >= Limits::min() && size <= Limits::max());
}

/// About what a copy holds of the lists of candidates. It shares at least those of consecutive variables.
[[nodiscard]] inline double candidate_bytes(const Model& model) {
  std::size_t bytes = 0;
  std::optional<qd::Candidates> last;
  for (qd::Variable v = 0; v < model.variable_count(); ++v) {
    std::optional<qd::Candidates> list = model.candidates(v);
    if (list) bytes += sizeof(qd::Variable) + (list != last ? 32 + list->values().size_bytes() : 0);
    last = std::move(list);
  }
  return static_cast<double>(bytes);
}

/// Calls `solver(graph, settings)` in the precision of the settings.
template <class Solver>
[[nodiscard]] Answer in_precision(const Model& model, const Settings& settings, Solver solver) {
  const program::Stopwatch clock;
  if (settings.precision != "float" || !all_numbers(model, in_float_range)) return {solver(model, settings)};
  const Settings beside_copy = settings.after("the copy in float", 0, bytes_in<float>(model) + candidate_bytes(model));
  auto result = [&] {
    const qd::FactorGraph<float> copy = qd::to_factor_graph<float>(model);
    return solver(copy, beside_copy.after("", clock.seconds(), 0));
  }();
  if (is_exact_in_float(model)) return {std::move(result)};

  if (result.status == qd::Status::exact) {  // For the rounded model only.
    try {
      auto again = solver(model, settings.after("", clock.seconds(), 0));
      if (again.stop != qd::Stop::time && again.stop != qd::Stop::interrupted) return {std::move(again)};
      result.stop = again.stop;
    } catch (const qd::LimitExceeded& refusal) {
      result.skipped.push_back({"double", "memory", refusal.what()});
    }
    result.status = qd::Status::approximate;
  }
  if constexpr (std::same_as<decltype(result), qd::Solution>) {
    result.lower_bound = bound_before_rounding(model, result.lower_bound);
    qd::reassess(result, model);
  } else if (result.status == qd::Status::approximate) {
    result.log_z_lower = -qd::infinity;
    result.log_z_upper = qd::infinity;
  }
  return {std::move(result)};
}

}  // namespace solve
