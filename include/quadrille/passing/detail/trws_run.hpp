// The inner loops of TRW-S on the inside of a grid.
#pragma once

#include <array>

#include "quadrille/passing/detail/cost_row.hpp"
#include "quadrille/passing/detail/trws_layout.hpp"

QUADRILLE_BEGIN_KERNELS
namespace quadrille::detail::QUADRILLE_KERNELS {

/// Nodes of one level that `TrwsLayout` has joined in a run: all that they read lies at even strides. Their rows have
/// `Length` labels. They have `Degree` edges on either side, or any number if that is 0.
///
/// The steps for one node form a long chain, and a core does not look far enough ahead to overlap it with the next. So
/// three nodes are under way at once: one's belief is summed, one's messages are truncated, and one's are transformed.
template <Cost T, Label Length, int Degree>
struct RunOfNodes {
  using Link = typename TrwsLayout<T>::Link;
  using Messages = std::array<T*, Degree == 0 ? TrwsLayout<T>::max_run_degree : Degree>;

  std::ptrdiff_t count, edges;
  std::ptrdiff_t step;  ///< 1 in a forward pass, and -1 in a backward one. Pointers are those of the first node.
  const T* unaries;
  std::ptrdiff_t unary_stride;
  Label labels;
  T part, slope, limit;
  const Link* links;  ///< Those ahead.
  T* kept;
  Messages ahead = {}, behind = {};

  [[gnu::always_inline]] void update(PairForm::Kind kind) {
    const Row padding = Row::padding(labels);
    const T height = slope * limit;
    Row next = belief(padding, 0);
    auto next_least = Row::K::least_everywhere(next.folded());
    std::ptrdiff_t at = 0;
    for (; count > 0; --count, at += stride(), kept += step, links += step * degree()) {
      const Row own = next;
      const auto least = next_least;
      *kept = least[0];
      if (count > 1) [[likely]] {
        unaries += step * unary_stride;
        next = belief(padding, at + stride());
        next_least = Row::K::least_everywhere(next.folded());
      }
      __builtin_prefetch(links + lead * step * degree());
      for (int e = 0; e < degree(); ++e) {
        Row row = own.outgoing(least, part, ahead[e] + at);
        row.truncate(links[e].weight * height);
        row.put(ahead[e] + at);
      }
      if (at != 0) [[likely]]
        transform_previous(kind, at);
    }
    transform_previous(kind, at);
  }

 private:
  using Row = CostRow<T, Length>;
  static constexpr std::ptrdiff_t lead = 24;  // The nodes by which fetching memory runs ahead of the work.

  [[nodiscard, gnu::always_inline]] std::ptrdiff_t degree() const { return Degree > 0 ? Degree : edges; }
  [[nodiscard, gnu::always_inline]] std::ptrdiff_t stride() const { return step * degree() * Length; }

  /// Of the node whose messages lie `at` so many costs from those of the first.
  [[nodiscard, gnu::always_inline]] Row belief(const Row& padding, std::ptrdiff_t at) const {
    Row::prefetch(unaries + step * 48);  // Later levels have the variables next to this one.
    Row sum = Row::get(unaries);
    sum.raise_to(padding);
    for (int e = 0; e < degree(); ++e) {
      Row::prefetch(ahead[e] + at + lead * stride());
      sum.add(behind[e] + at);
      sum.add(ahead[e] + at);
    }
    return sum;
  }

  /// Turns the truncated messages of the node before into those of a distance.
  [[gnu::always_inline]] void transform_previous(PairForm::Kind kind, std::ptrdiff_t at) const {
    for (int e = 0; e < degree() && kind != PairForm::Kind::potts; ++e) {
      T* const message = ahead[e] + (at - stride());
      const T weight = links[e - step * degree()].weight * slope;
      Row row = Row::get(message);
      kind == PairForm::Kind::linear ? row.transform_linear(weight) : row.transform_quadratic(weight, limit);
      row.put(message);
    }
  }
};

}  // namespace quadrille::detail::QUADRILLE_KERNELS
QUADRILLE_END_KERNELS
