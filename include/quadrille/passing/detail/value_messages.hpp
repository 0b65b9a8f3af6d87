// Min-sum messages between lists of values, with no table and no vector code:
//
//   out[b] = min over a of  in[a] + weight * min(distance(a, b), limit),  not normalised.
//
// The limit becomes a `ceiling`, which is the least of `in` plus `weight * limit`. What is left is a distance transform
// (Felzenszwalb and Huttenlocher) from one set of points to another. `in` may hold +inf, and does not overlap `out`.
#pragma once

#include <algorithm>
#include <vector>

#include "quadrille/core/detail/buffer.hpp"
#include "quadrille/passing/detail/value_lists.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// The working memory of one thread.
template <Cost Real>
struct ValueScratch {
  /// A piece of a lower envelope, which is the lowest from `begin` on.
  struct Parabola {
    double centre, cost, begin;
  };

  std::vector<Parabola> parabolas;
  std::vector<double> numbers;
  Buffer<Real> planes, strip;
};

/// The costs of one line of a box, which lie `step` apart.
template <Cost Real>
struct StridedCosts {
  const Real* first;
  std::size_t step;

  [[nodiscard]] double operator[](Label label) const { return first[label * step]; }
};

/// Lowers `out` to the cones of the values that lie below each target or, going `down`, above it.
template <Cost Real>
void lower_to_cones(const ValueList& from, const ValueList& to, double weight, bool down, StridedCosts<Real> in,
                    Real* out) {
  const double sign = down ? -1 : 1;
  double cost = infinity;
  double centre = 0;
  for (Label i = 0, j = 0; j < to.size; ++j) {
    const Label b = to.label(down ? to.size - 1 - j : j);
    const double target = sign * to.value(b);
    for (; i < from.size; ++i) {
      const Label a = from.label(down ? from.size - 1 - i : i);
      const double source = sign * from.value(a);
      if (source > target) break;
      cost = std::min(in[a], cost + weight * std::abs(source - centre));
      centre = source;
    }
    out[b] = std::min(out[b], static_cast<Real>(cost + weight * std::abs(target - centre)));
  }
}

/// Lowers `out` to the lower envelope of the parabolas that dip under the ceiling.
template <Cost Real>
void lower_to_parabolas(const ValueList& from, const ValueList& to, double weight, Real ceiling, StridedCosts<Real> in,
                        Real* out, ValueScratch<Real>& scratch) {
  auto& pieces = scratch.parabolas;
  pieces.clear();
  const double origin = from.value(from.label(from.size / 2));  // Keeps the digits of crossings far from 0.
  for (Label i = 0; i < from.size; ++i) {
    const Label a = from.label(i);
    if (!(in[a] < ceiling)) continue;
    const double centre = from.value(a);
    double begin = -infinity;
    for (; !pieces.empty(); pieces.pop_back()) {
      const auto& last = pieces.back();
      begin = ((in[a] - last.cost) / weight / (centre - last.centre) + (centre - origin) + (last.centre - origin)) / 2;
      if (begin > last.begin) break;
    }
    pieces.push_back({centre, in[a], begin});
  }
  std::size_t k = 0;
  for (Label j = 0; j < to.size && !pieces.empty(); ++j) {
    const Label b = to.label(j);
    while (k + 1 < pieces.size() && pieces[k + 1].begin < to.value(b) - origin) ++k;
    const double gap = to.value(b) - pieces[k].centre;
    out[b] = std::min(out[b], static_cast<Real>(pieces[k].cost + weight * (gap * gap)));
  }
}

/// The message between two lists of numbers.
template <Cost Real>
[[gnu::noinline]] void line_message(const ValueEdge& edge, const ValueList& from, const ValueList& to, Real ceiling,
                                    StridedCosts<Real> in, Real* out, ValueScratch<Real>& scratch) {
  std::fill_n(out, to.size, ceiling);
  if (edge.power == 2) return lower_to_parabolas(from, to, edge.weight, ceiling, in, out, scratch);
  for (const bool down : {false, true}) lower_to_cones(from, to, edge.weight, down, in, out);
}

/// `step(axis, lines, in, out)` may do one step of `box_message`, and says whether it has.
template <Cost Real>
using AxisShortcut = FunctionRef<bool(int, Label, const Real*, Real*)>;

/// A sum over the coordinates is transformed axis by axis. Each step takes the slowest axis and makes it the fastest,
/// so that the last one restores their order.
template <Cost Real>
[[gnu::noinline]] void box_message(const ValueEdge& edge, Real ceiling, const Real* in, Real* out,
                                   ValueScratch<Real>& scratch, const AxisShortcut<Real>* shortcut = nullptr) {
  const std::size_t plane = 2 * (static_cast<std::size_t>(edge.from.size) + edge.to.size);
  if (scratch.planes.size() < 2 * plane) scratch.planes.resize(2 * plane);
  Label cells = edge.from.size;
  for (int axis = 0; axis < edge.from.dimensions; ++axis) {
    const ValueList from = edge.from.axis(axis);
    const ValueList to = edge.to.axis(axis);
    const Label lines = cells / from.size;
    Real* const next = axis + 1 == edge.from.dimensions ? out : &scratch.planes[axis % 2 * plane];
    if (shortcut == nullptr || !(*shortcut)(axis, lines, in, next)) {
      for (Label k = 0; k < lines; ++k)
        line_message(edge, from, to, ceiling, {in + k, static_cast<std::size_t>(lines)}, next + k * to.size, scratch);
    }
    in = next;
    cells = lines * to.size;
  }
}

/// Tries each source that is under the ceiling on all targets at once.
template <Cost Real>
[[gnu::noinline]] void direct_message(const ValueEdge& edge, Real ceiling, const Real* in, Real* out,
                                      std::vector<double>& numbers) {
  const auto size = static_cast<std::size_t>(edge.to.size);
  const double weight = edge.weight;
  numbers.resize((edge.to.dimensions + 1) * size);
  double* const distances = &numbers[edge.to.dimensions * size];
  for (int d = 0; d < edge.to.dimensions; ++d) {
    for (Label b = 0; b < edge.to.size; ++b) numbers[d * size + b] = edge.to.value(b, d);
  }
  std::fill_n(out, size, ceiling);
  for (Label a = 0; a < edge.from.size; ++a) {
    const double cost = in[a];
    if (!(cost < ceiling)) continue;
    std::fill_n(distances, size, 0.0);
    for (int d = edge.to.dimensions; d-- > 0;) {
      const double source = edge.from.value(a, d);
      const double* const targets = &numbers[d * size];
      if (edge.power == 2) {
        for (std::size_t b = 0; b < size; ++b) distances[b] += (targets[b] - source) * (targets[b] - source);
      } else {
        for (std::size_t b = 0; b < size; ++b) distances[b] += std::abs(targets[b] - source);
      }
    }
    if (edge.method == ValueEdge::Method::rounded) {
      for (std::size_t b = 0; b < size; ++b) distances[b] = static_cast<float>(distances[b]);
    }
    for (std::size_t b = 0; b < size; ++b) {
      const auto total = static_cast<Real>(cost + weight * distances[b]);
      out[b] = total < out[b] ? total : out[b];
    }
  }
}

/// `least` is the least of `in`.
template <Cost Real>
[[gnu::noinline]] void value_message(const ValueEdge& edge, const Real* in, Real least, Real* out,
                                     ValueScratch<Real>& scratch) {
  using Method = ValueEdge::Method;
  const auto ceiling = static_cast<Real>(least + edge.weight * edge.limit);
  if (edge.power == 0) {
    std::fill_n(out, edge.to.size, ceiling);
    return for_each_match(edge.from, edge.to, [&](Label a, Label b) { out[b] = std::min(in[a], ceiling); });
  }
  if (edge.method == Method::box) return box_message(edge, ceiling, in, out, scratch);
  if (edge.method >= Method::direct) return direct_message(edge, ceiling, in, out, scratch.numbers);
  line_message(edge, edge.from, edge.to, ceiling, {in, 1}, out, scratch);
}

/// `PotentialView::min_messages` for a factor that compares values. Returns about the nanoseconds that it took.
template <Cost T>
double value_messages(const FactorGraph<T>& graph, const ValueLists& lists, const Factor<T>& factor,
                      DistanceRounding rounding, std::span<const double> in, std::span<double> out) {
  const auto split = static_cast<std::size_t>(graph.label_count(factor.scope[0]));
  ValueScratch<double> scratch;
  double work = 0;
  for (const int end : {0, 1}) {
    const ValueEdge edge = lists.edge(graph, description(factor.potential), factor.weight, factor.scope[end],
                                      factor.scope[1 - end], rounding);
    const double* const costs = &in[end == 0 ? 0 : split];
    value_message(edge, costs, *std::min_element(costs, costs + edge.from.size), &out[end == 0 ? split : 0], scratch);
    work += 8 * edge.work();
  }
  return work;
}

}  // namespace quadrille::detail::QUADRILLE_ISA
