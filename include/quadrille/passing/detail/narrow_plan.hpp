// Which batches of a model suit narrow messages.
#pragma once

#include <array>
#include <bit>
#include <numeric>

#include "quadrille/passing/detail/bp_routes.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// The coarsest unit in which a patch still sees the unaries: about an eighth of the median difference between the
/// first label of a variable and another, where that is finite and not 0. Without such unaries it is 0.
template <Cost T>
[[nodiscard, gnu::noinline]] double coarsest_unit(const FactorGraph<T>& graph) {
  std::array<std::size_t, 2048> by_exponent{};
  std::vector<T> buffer;
  for (Variable v = 0; v < graph.variable_count(); ++v) {
    const std::span<const T> costs = graph.unaries(v, buffer);
    for (const T cost : costs.subspan(1)) ++by_exponent[std::bit_cast<std::uint64_t>(1.0 * cost - costs[0]) << 1 >> 53];
  }
  const std::size_t finite = std::accumulate(by_exponent.begin() + 1, by_exponent.end() - 1, std::size_t{0});
  int exponent = 0;
  for (std::size_t below = 0; 2 * below < finite;) below += by_exponent[++exponent];
  return finite > 0 ? std::ldexp(1.0, exponent - 1023) / 8 : 0;
}

/// Whether a stencil of binary pairs keeps its effect with messages in halves of a `float`: no cost is so large that it
/// drowns the unaries.
template <Cost T>
[[nodiscard]] bool suits_halves(const Batch<T>& batch, double coarsest) {
  const double heaviest = *std::max_element(batch.weights.begin(), batch.weights.end());
  double largest = 0;
  for (const Label k : {1, 2, 3})
    largest =
        std::max(largest, std::abs(batch.potential(std::array{k / 2, k % 2}) - batch.potential(std::array{0, 0})));
  return std::max(heaviest, largest) < 1e15 && heaviest * largest < 1e5 * coarsest;
}

/// Patches are narrow if a unit is fine enough for their weights and for the unaries. Stencils of binary pairs then
/// halve their messages too. Throws `Stopped` when the run ends.
template <Cost T>
[[nodiscard, gnu::cold]] NarrowPlan plan_narrow(const FactorGraph<T>& graph, Run& run) {
  const std::vector<Route> routes = routes_of<MinSum>(graph);
  const std::vector<std::vector<std::size_t>> groups = patch_groups(graph, routes);
  const double coarsest = groups.empty() ? 0 : coarsest_unit(graph);
  if (coarsest < 1e-15 || coarsest > 1e15) return {};
  NarrowPlan plan{std::vector<bool>(routes.size())};
  for (const std::vector<std::size_t>& group : groups) {
    const Batch<T> first = graph.batch(group[0]);
    const auto arity = static_cast<std::size_t>(first.potential.arity());
    const std::size_t labels = first.potential.label_count(0);
    const std::size_t rows = graph.common_label_count() == 2 ? 1 : labels;
    const auto count = static_cast<std::size_t>(description(first.potential).functions) + 1;
    // The functions rounded and not, and in the two layouts of a kernel; and for each thread, the totals of a group.
    const double prepared = static_cast<double>(count + 16) * (20.0 * arity * labels + 128.0 * rows + 1024);
    // Beyond these sizes the sums are not exact in `float`, or a tile takes too long.
    if (arity > 1 << 14 || count * arity * labels > 1 << 22 || plan.bytes + prepared > run.memory_left()) continue;
    run.tick(prepared);
    double heaviest = 0;
    double factors = 0;
    for (const std::size_t b : group) {
      for (const T weight : graph.batch(b).weights) heaviest = std::max<double>(heaviest, weight);
      factors += static_cast<double>(graph.batch(b).size);
    }
    const std::optional<PatchFunctions> exact = group_functions<MinSum>(graph, group);
    if (!exact) continue;
    std::optional<Window> window = Window::of(first, rows, exact->weights.size());
    std::optional<NarrowFunctions> rounded =
        narrow_functions(*exact, window ? window->range() : NarrowFunctions::widest_range, coarsest / heaviest);
    if (!rounded) continue;
    // A window has a signature for each patch and a sum for each belief; any other kernel a reference and a signature.
    plan.bytes += prepared + 128.0 * group.size() +
                  (window ? window->bytes() + 4 * factors + 2.0 * rows * first.stencil->grid().size()
                          : factors * static_cast<double>(rows * arity + 24));
    plan.unit = std::max(plan.unit, heaviest * rounded->unit);
    plan.patches.push_back({std::move(*rounded), std::move(window)});
    for (const std::size_t b : group) plan.taken[b] = true;
  }
  for (std::size_t b = 0; b < routes.size() && !plan.patches.empty(); ++b) {
    if (routes[b] != Route::binary_stencil || !suits_halves(graph.batch(b), coarsest)) continue;
    plan.taken[b] = true;
    plan.bytes += static_cast<double>(graph.batch(b).size) * sizeof(float);
  }
  return plan;
}

}  // namespace quadrille::detail::QUADRILLE_ISA
