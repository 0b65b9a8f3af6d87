// Which kernel of belief propagation takes which batch, and the memory that this comes to.
#pragma once

#include "quadrille/core/detail/dispatch.hpp"
#include "quadrille/graph/detail/solver.hpp"
#include "quadrille/passing/detail/bp_general.hpp"
#include "quadrille/passing/detail/pair_form.hpp"
#include "quadrille/passing/detail/patch_functions.hpp"
#include "quadrille/passing/detail/window.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

enum class Route : std::uint8_t { none, binary_stencil, pairs, distance_sums, patches, general };

/// The batches that have narrow messages. It is made by `plan_narrow`.
struct NarrowPlan {
  /// What one patch kernel starts from.
  struct Patches {
    NarrowFunctions functions;
    std::optional<Window> window;
  };

  [[nodiscard]] bool takes(std::size_t batch) const { return batch < taken.size() && taken[batch]; }

  std::vector<bool> taken = {};
  std::vector<Patches> patches = {};  ///< In the order of `patch_groups`.
  double unit = 0;                    ///< The largest cost that a unit of a message stands for.
  double bytes = 0;                   ///< Of those batches, with their messages.
};

/// The vector kernel takes Potts at any weight, and the other distances while weights in T span their costs.
template <Cost T>
[[nodiscard]] bool suits_distance_sums(const PotentialView<T>& potential, double weight) {
  const Description& known = description(potential);
  if (known.kind != Description::Kind::distance || !has_structured_sums(potential)) return false;
  const DistanceBand band(known, potential.label_count(0));
  return band.reach == 0 || weight * known.slope * band.cap <= WeightRange<T>::cap;
}

/// A batch for `patches` may still end in the general kernel: if it is short, or its functions are extreme.
template <Semiring S, Cost T>
[[nodiscard]] Route route_of(const Batch<T>& batch, bool binary) {
  const PotentialView<T>& potential = batch.potential;
  const double heaviest = *std::max_element(batch.weights.begin(), batch.weights.end());
  if (heaviest == 0) return Route::none;
  if (batch.compares_values()) return binary ? Route::general : Route::pairs;
  if (suits_patches<S>(potential)) {
    const bool moderate = std::same_as<S, MinSum> ? heaviest < std::sqrt(largest_message<T>) : has_unit_weights(batch);
    return moderate ? Route::patches : Route::general;
  }
  if constexpr (std::same_as<S, SumProduct>)
    return suits_distance_sums(potential, heaviest) ? Route::distance_sums : Route::general;
  if (potential.arity() != 2) return Route::general;
  // The pair kernels take finite costs whose sums cannot overflow.
  double largest = 0;
  for (const T cost : potential.table()) largest = std::max<double>(largest, std::abs(cost));
  if (binary) {
    for (const Label k : {0, 1, 2, 3}) largest = std::max(largest, std::abs(potential(std::array{k / 2, k % 2})));
  } else if (!potential.is_table()) {
    largest = PairForm(potential).is_distance() ? potential(std::array{0, potential.label_count(1) - 1}) : infinity;
  }
  if (std::max(1.0, heaviest) * largest >= largest_message<T>) return Route::general;
  return binary && batch.stencil != nullptr ? Route::binary_stencil : Route::pairs;
}

template <Semiring S, Cost T>
[[nodiscard]] std::vector<Route> routes_of(const FactorGraph<T>& graph) {
  std::vector<Route> routes(graph.batch_count());
  for (std::size_t b = 0; b < routes.size(); ++b)
    routes[b] = route_of<S>(graph.batch(b), graph.common_label_count() == 2);
  return routes;
}

[[nodiscard]] inline std::vector<std::size_t> batches_on(std::span<const Route> routes, Route route) {
  std::vector<std::size_t> batches;
  for (std::size_t b = 0; b < routes.size(); ++b) {
    if (routes[b] == route) batches.push_back(b);
  }
  return batches;
}

/// The batches of each patch kernel. Explicit batches of one potential share one, and each stencil has its own.
template <Cost T>
[[nodiscard, gnu::cold]] std::vector<std::vector<std::size_t>> patch_groups(const FactorGraph<T>& graph,
                                                                            std::span<const Route> routes) {
  std::vector<std::vector<std::size_t>> groups;
  std::vector<std::size_t> group_of(graph.potential_count(), 0);  // From 1.
  for (std::size_t b = 0; b < routes.size(); ++b) {
    if (routes[b] != Route::patches) continue;
    const Batch<T> batch = graph.batch(b);
    std::size_t alone = 0;
    std::size_t& group = batch.stencil != nullptr ? alone : group_of[static_cast<std::size_t>(batch.potential_id)];
    if (group == 0) groups.resize(group = groups.size() + 1);
    groups[group - 1].push_back(b);
  }
  return groups;
}

/// The functions of a group, if a patch kernel takes it. Laying them out costs about as much as a few plain updates.
template <Semiring S, Cost T>
[[nodiscard]] std::optional<PatchFunctions> group_functions(const FactorGraph<T>& graph,
                                                            std::span<const std::size_t> group) {
  const Batch<T> first = graph.batch(group[0]);
  return group.size() + first.size > 4 ? patch_functions<S>(first.potential) : std::nullopt;
}

/// What a batch takes in a patch kernel beside its messages: mostly their padding.
template <Cost T>
[[nodiscard]] double patch_overhead(const Batch<T>& batch, bool binary) {
  const std::size_t arity = batch.potential.shape().size();
  const double rows = binary ? 1 : batch.potential.label_count(0);
  return 128 +
         static_cast<double>(batch.size) * (8 + rows * static_cast<double>((padded<T>(arity) - arity) * sizeof(T)));
}

/// The same in the general kernel.
template <Semiring S, Cost T>
[[nodiscard]] double general_overhead(const Batch<T>& batch) {
  return static_cast<double>(batch.size) * (GeneralKernel<S, T>::bytes_per_factor + 4.0 * batch.potential.arity());
}

/// The functions of a potential in `double`, and in the two layouts of a patch kernel.
template <Cost T>
[[nodiscard]] double patch_function_bytes(const PotentialView<T>& potential) {
  const double columns = 1.0 * potential.arity() * potential.label_count(0);
  return (description(potential).functions + 16) * columns * (sizeof(double) + 2 * sizeof(T));
}

/// What a group takes beyond `bp_engine_bytes` if it ends in the general kernel.
template <Semiring S, Cost T>
[[nodiscard]] double rerouting_bytes(const FactorGraph<T>& graph, std::span<const std::size_t> group) {
  double bytes = -patch_function_bytes(graph.batch(group[0]).potential);
  for (const std::size_t b : group) {
    const Batch<T> batch = graph.batch(b);
    bytes += general_overhead<S>(batch) - patch_overhead(batch, graph.common_label_count() == 2);
  }
  return std::max(0.0, bytes);
}

/// What is prepared once for a potential without structured sums: its functions or its trie, and its table or the
/// weights of one.
template <Semiring S, Cost T>
[[nodiscard]] double prepared_bytes(const PotentialView<T>& potential, Route route) {
  constexpr bool sums = std::same_as<S, SumProduct>;
  const Description& known = description(potential);
  double bytes = route == Route::patches ? patch_function_bytes(potential) : 0;
  if (known.weights == nullptr && (known.kind != Description::Kind::agreement || route == Route::patches))
    bytes += 48 * known.terms;
  if (sums && known.own_sums)
    bytes += 48 * (known.terms + static_cast<double>(check_shape(potential.shape())));  // Scratch.
  const bool enumerated = sums ? !known.own_sums : known.kind == Description::Kind::opaque && !known.own_minima;
  if (enumerated) bytes += 24 + 2 * sizeof(double) * labelling_count(potential.shape());
  return bytes;
}

/// The bytes of a `BpEngine`. Throws `LimitExceeded` if its messages alone pass `limits::working_bytes`.
template <Semiring S, Cost T>
[[nodiscard]] double bp_engine_bytes(const FactorGraph<T>& graph, const NarrowPlan& narrow = {}) {
  const bool binary = graph.common_label_count() == 2;
  double messages = narrow.bytes;
  double rest = static_cast<double>(binary ? graph.variable_count() : graph.total_labels()) * sizeof(T);
  rest += ValueLists::bytes(graph);
  double pair_entries = 0;
  double scratch = 0;
  bool matched = false;
  std::vector<bool> seen(graph.potential_count());
  for (std::size_t b = 0; b < graph.batch_count(); ++b) {
    const Batch<T> batch = graph.batch(b);
    const Route route = route_of<S>(batch, binary);
    if (route == Route::none || narrow.takes(b)) continue;
    const auto size = static_cast<double>(batch.size);
    const auto entries = static_cast<double>(scope_labels(graph, batch));
    messages += (binary ? 0.5 : 1) * entries * sizeof(T);
    if (route == Route::pairs) {
      rest += 72 + 32 * size;
      pair_entries += entries;
      matched = matched || has_matched_pairs(graph, batch);
    }
    if (route == Route::distance_sums) {
      const std::size_t lanes = with_kernels([](auto bytes) { return bytes() / sizeof(T); });
      const std::size_t padding = (lanes - batch.potential.label_count(0) % lanes) % lanes;
      rest += 64 + size * static_cast<double>(32 + 2 * padding * sizeof(T));
    }
    if (route == Route::patches) rest += patch_overhead(batch, binary);
    if (route == Route::general) rest += general_overhead<S>(batch);
    if (seen[static_cast<std::size_t>(batch.potential_id)]) continue;
    seen[static_cast<std::size_t>(batch.potential_id)] = true;
    if constexpr (std::same_as<S, SumProduct>) {
      if (has_structured_sums(batch.potential)) {
        scratch = std::max(scratch, 4096 + StructuredCost(batch.potential).bytes);
        continue;
      }
    }
    rest += prepared_bytes<S>(batch.potential, route);
  }
  require_within(messages, limits::working_bytes, "bytes of messages for belief propagation");
  return messages + rest + scratch * usable_threads(0) + (matched ? pair_entries : 0);
}

}  // namespace quadrille::detail::QUADRILLE_ISA
