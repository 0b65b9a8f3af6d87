// Min-convolution with |d| and d^2 in linear time: Felzenszwalb and Huttenlocher, "Distance transforms of sampled
// functions".
#pragma once

#include <algorithm>
#include <vector>

#include "quadrille/core/types.hpp"

namespace quadrille::detail {

template <Cost T>
void lower_envelope_of_parabolas(const T* in, T* out, Label labels, double weight) {
  struct Piece {
    Label centre;
    double from;
  };
  std::vector<Piece> pieces;
  pieces.reserve(labels);
  for (Label l = 0; l < labels; ++l) {
    if (in[l] == infinity) continue;
    double from = -infinity;
    for (; !pieces.empty(); pieces.pop_back()) {
      const Label last = pieces.back().centre;
      from = ((static_cast<double>(in[l]) - in[last]) / weight / (l - last) + l + last) / 2;
      if (from > pieces.back().from) break;
    }
    pieces.push_back({l, from});
  }
  std::fill_n(out, labels, static_cast<T>(infinity));
  std::size_t k = 0;
  for (Label l = 0; l < labels && !pieces.empty(); ++l) {
    while (k + 1 < pieces.size() && pieces[k + 1].from < l) ++k;
    const double distance = l - pieces[k].centre;
    out[l] = static_cast<T>(in[pieces[k].centre] + weight * distance * distance);
  }
}

/// `out[b] = min over a of in[a] + weight * min(|a - b|^Power, limit)`. The weight is positive; `in` may hold +inf.
template <int Power, Cost T>
[[gnu::noinline]] void distance_transform(const T* in, T* out, Label labels, T weight, T limit) {
  if constexpr (Power == 1) {
    out[0] = in[0];
    for (Label l = 1; l < labels; ++l) out[l] = std::min(in[l], out[l - 1] + weight);
    for (Label l = labels - 1; l-- > 0;) out[l] = std::min(out[l], out[l + 1] + weight);
  } else {
    lower_envelope_of_parabolas(in, out, labels, weight);
  }
  const T ceiling = *std::min_element(in, in + labels) + weight * limit;
  for (Label l = 0; l < labels; ++l) out[l] = std::min(out[l], ceiling);
}

}  // namespace quadrille::detail
