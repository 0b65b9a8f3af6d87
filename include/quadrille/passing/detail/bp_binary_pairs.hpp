// Min-sum messages of binary pairs whose costs are all finite, and the kernel for a stencil of them.
#pragma once

#include <array>
#include <functional>
#include <vector>

#include "quadrille/core/detail/simd_bytes.hpp"
#include "quadrille/passing/detail/bp_kernel.hpp"

QUADRILLE_BEGIN_KERNELS
namespace quadrille::detail::QUADRILLE_KERNELS {

/// A binary pair, for the messages to either end. V is a number or a pack.
///
/// With costs less that of (0, 0), the message to the second end is `c01` where the first surely has label 0, and
/// `c11 - c10` where it surely has 1. Between them it moves with slope 1 or -1, by the coupling `c11 - c10 - c01`.
template <class V>
struct BinaryPair {
  V c01, c10;
  V low, high;  // The coupling and 0, in order.
  V slope;

  /// The new messages to both ends, from their cavities, which may be infinite.
  [[nodiscard, gnu::always_inline]] std::array<V, 2> messages(V first, V second) const {
    const auto shift = [&](V t) { return vmin(vmax(slope * t + low, low), high); };
    return {c10 + shift(second + c01), c01 + shift(first + c10)};
  }
};

/// The costs of a binary pair, less that of (0, 0).
template <Cost T>
struct BinaryCosts {
  BinaryCosts() = default;
  template <Cost Stored>
  explicit BinaryCosts(const PotentialView<Stored>& potential) {
    const auto cost = [&](Label a, Label b) {
      return static_cast<T>(potential(std::array{a, b}) - potential(std::array{0, 0}));
    };
    c01 = cost(0, 1), c10 = cost(1, 0), c11 = cost(1, 1);
    slope = c11 - c10 - c01 < 0 ? 1 : -1;
  }

  template <class V>
  [[nodiscard, gnu::always_inline]] BinaryPair<V> scaled(V weight) const {
    const V coupling = c11 * weight - c10 * weight - c01 * weight;
    return {c01 * weight, c10 * weight, vmin(coupling, V{}), vmax(coupling, V{}), V{} + slope};
  }

  T c01 = 0, c10 = 0, c11 = 0, slope = 1;
};

/// Replaces the messages of one pair, or of a pack of pairs, and returns the size of the change. The beliefs become
/// those with the new messages. `kept(fresh)` is what can be stored of a message.
template <class V, Cost T, class Round = std::identity>
[[gnu::always_inline]] inline V update_binary_pair(const BinaryPair<V>& pair, std::array<V, 2>& beliefs,
                                                   std::array<V, 2>& messages, T damping, Round kept = {}) {
  const std::array<V, 2> old = messages;
  const std::array<V, 2> cavity = {beliefs[0] - old[0], beliefs[1] - old[1]};
  const std::array<V, 2> target = pair.messages(cavity[0], cavity[1]);
  for (std::size_t end = 0; end < 2; ++end) {
    messages[end] = kept(damping == 0 ? target[end] : damping * old[end] + (1 - damping) * target[end]);
    beliefs[end] = cavity[end] + messages[end];
  }
  const std::array<V, 2> step = {messages[0] - old[0], messages[1] - old[1]};
  return vmax(vmax(step[0], step[1]), -vmin(step[0], step[1]));
}

/// One stencil in a binary graph. It takes a pack of sites at a time wherever their variables are distinct.
///
/// With `Halved` it computes in `float`, and the two messages of a site share one: each has eight significant bits.
template <Cost T, bool Halved>
class BinaryStencilKernel final : public BpKernel<T> {
 public:
  [[gnu::cold]] explicit BinaryStencilKernel(const Batch<T>& batch)
      : batch_(batch), pair_(batch.potential), messages_((Halved ? 1 : 2) * batch.size) {}

  [[nodiscard]] Phases plan(Variable variables) const override {
    return make_phases(batch_.size, 16384, variables, [&](Chunk chunk, TouchedBlocks& touched) {
      touched.add(*batch_.stencil, chunk.begin, chunk.end);
    });
  }

  T update(Chunk chunk, Sweep<T>& sweep) override {
    const Stencil& stencil = *batch_.stencil;
    const Variable gap = std::abs(stencil.deltas()[1] - stencil.deltas()[0]);
    if (stencil.step() > 1 || gap < Variable{width_of<Short>}) return update_rows<Real>(chunk, sweep, sweep.backward);
    return reduce_max(update_rows<Short>(chunk, sweep, sweep.backward && gap < TouchedBlocks::block));
  }

  void visit_messages(const MessageVisitor<T>& visit) const override {
    std::vector<Variable> scope;
    for (std::size_t k = 0; k < batch_.size; ++k) {
      const auto [first, second] = read<Real>(&messages_[k], batch_.size);
      if (batch_.weight(k) > 0) visit(batch_.factor(k, scope), std::array<T, 2>{first, second}.data());
    }
  }

 private:
  using Real = std::conditional_t<Halved, float, T>;
  /// Wider packs would leave the pairs of more stencils to single numbers.
  using Short = Pack<Real, std::min<std::size_t>(vector_bytes, 32)>;
  template <class V>
  static constexpr std::size_t width_of = std::same_as<V, Real> ? 1 : sizeof(Short) / sizeof(Real);
  template <class V>
  using Bits = std::conditional_t<width_of<V> == 1, std::uint32_t, Pack<std::uint32_t, sizeof(Short)>>;
  using Wide = Pack<T, width_of<Short> * sizeof(T)>;
  static constexpr std::uint32_t upper = 0xFFFF0000;

  /// Beliefs or weights, as `Real`.
  template <class V>
  [[nodiscard, gnu::always_inline]] static V load_real(const T* from) {
    if constexpr (width_of<V> == 1) {
      return static_cast<V>(*from);
    } else {
      Wide wide;
      std::memcpy(&wide, from, sizeof wide);
      return __builtin_convertvector(wide, V);
    }
  }

  template <std::size_t First, std::size_t... I>
  [[gnu::always_inline]] static void add_half(T* to, Short step, std::index_sequence<I...> /*lanes*/) {
    const Wide wide = __builtin_convertvector(step, Wide);
    store_as(to + First,
             load_as<Pack<T, sizeof(Short)>>(to + First) + __builtin_shufflevector(wide, wide, (First + I)...));
  }

  /// A belief in `double` takes the step of its message, and so keeps its own digits.
  template <class V>
  [[gnu::always_inline]] static void store_belief(T* to, V belief, V step) {
    if constexpr (std::same_as<T, Real>) {
      store_as(to, belief);
    } else if constexpr (width_of<V> == 1) {
      *to += step;
    } else {
      // In two halves, each of which fits a register.
      constexpr auto half = std::make_index_sequence<width_of<V> / 2>();
      add_half<0>(to, step, half);
      add_half<half.size()>(to, step, half);
    }
  }

  template <class To, class From>
  [[nodiscard, gnu::always_inline]] static To bits_as(From value) {
    return load_as<To>(&value);
  }

  template <class V>
  [[nodiscard, gnu::always_inline]] static std::array<V, 2> read(const Real* site, std::size_t sites) {
    if constexpr (Halved) {
      const auto both = load_as<Bits<V>>(site);
      return {bits_as<V>(both << 16), bits_as<V>(both & upper)};
    }
    return {load_as<V>(site), load_as<V>(site + sites)};
  }

  template <class V>
  [[gnu::always_inline]] static void write(Real* site, std::size_t sites, V first, V second) {
    if constexpr (Halved) return store_as(site, bits_as<Bits<V>>(first) >> 16 | bits_as<Bits<V>>(second));
    store_as(site, first);
    store_as(site + sites, second);
  }

  struct Rounding {
    template <class V>
    [[gnu::always_inline]] V operator()(V message) const {
      if constexpr (Halved) return bits_as<V>((bits_as<Bits<V>>(message) + 0x8000U) & upper);
      return message;
    }
  };

  /// `count` sites, or packs of them, at equal steps.
  struct Walk {
    std::size_t site, count;
    T* origin;
    std::ptrdiff_t site_step, variable_step;
  };

  template <class V, class Live>
  [[nodiscard, gnu::always_inline]] static V masked(Live live, V own, V other = V{}) {
    return live ? own : other;
  }

  /// The lanes that are not `live` take part as pairs of weight 0.
  template <class V, class Live = bool>
  [[gnu::always_inline]] V update_walk(Walk walk, const T* weights, Real damping, Live live = true) {
    const BinaryCosts<Real> costs = pair_;
    const BinaryPair<V> uniform = costs.scaled(masked(live, V{} + static_cast<Real>(batch_.weights[0])));
    const std::array<std::ptrdiff_t, 2> deltas = {batch_.stencil->deltas()[0], batch_.stencil->deltas()[1]};
    const std::size_t sites = batch_.size;
    Real* const messages = messages_.data();
    V change{};
    for (std::ptrdiff_t v = 0; walk.count-- > 0; walk.site += walk.site_step, v += walk.variable_step) {
      const std::array<V, 2> stored = read<V>(messages + walk.site, sites);
      const std::array<V, 2> old = {masked(live, stored[0]), masked(live, stored[1])};
      const std::array<T*, 2> ends = {walk.origin + (v + deltas[0]), walk.origin + (v + deltas[1])};
      const BinaryPair<V> pair =
          weights != nullptr ? costs.scaled(masked(live, load_real<V>(weights + walk.site))) : uniform;
      std::array<V, 2> beliefs = {load_real<V>(ends[0]), load_real<V>(ends[1])};
      std::array<V, 2> fresh = old;
      change = vmax(change, update_binary_pair(pair, beliefs, fresh, damping, Rounding{}));
      store_belief(ends[0], beliefs[0], fresh[0] - old[0]);
      store_belief(ends[1], beliefs[1], fresh[1] - old[1]);
      write(messages + walk.site, sites, masked(live, fresh[0], stored[0]), masked(live, fresh[1], stored[1]));
    }
    return change;
  }

  template <class V>
  V update_whole(const Walk& walk, Real damping) {
    if (batch_.weights.size() == 1 && damping == 0) return update_walk<V>(walk, nullptr, 0);
    return update_walk<V>(walk, batch_.weights.size() == 1 ? nullptr : batch_.weights.data(), damping);
  }

  /// The first `count` sites of each pack. The others are written back as they are, so they must be of this chunk.
  Short update_part(const Walk& walk, std::size_t count, Real damping) {
    constexpr std::array<Real, 8> ramp = {0, 1, 2, 3, 4, 5, 6, 7};
    return update_walk<Short>(walk, batch_.weights.size() == 1 ? nullptr : batch_.weights.data(), damping,
                              load_as<Short>(ramp.data()) < static_cast<Real>(count));
  }

  /// Rows come in the order of the sweep, and so with `leftward` do the sites of each. Pairs along the rows of an image
  /// wait for each other, but not for those of other rows: so a band of rows is then walked column by column.
  template <class V>
  V update_rows(Chunk chunk, const Sweep<T>& sweep, bool leftward) {
    constexpr std::size_t width = width_of<V>;
    constexpr std::size_t band = 8;
    const Stencil& stencil = *batch_.stencil;
    const bool along = stencil.grid().dimensions() == 2 && stencil.offsets()[0] == stencil.offsets()[2];
    const std::size_t size = stencil.row_size();
    const auto damping = static_cast<Real>(sweep.damping);
    const std::ptrdiff_t step = stencil.step();
    V change{};
    for (Chunk left = chunk; left.begin < left.end;) {
      const bool backward = sweep.backward && !along;
      const std::size_t first = backward ? std::max(left.begin, (left.end - 1) / size * size) : left.begin;
      const std::size_t sites = std::min(left.end, (first / size + 1) * size) - first;
      const std::size_t rows =
          along && sites == size ? std::clamp<std::size_t>((left.end - first - 1) / size, 1, band) : 1;
      left = backward ? Chunk{left.begin, first} : Chunk{first + rows * sites, left.end};
      T* const origin = sweep.beliefs->at(stencil.origin(first));
      const auto column = [&](std::size_t x) {
        return Walk{first + x, rows, origin + x * step, static_cast<std::ptrdiff_t>(size),
                    step * stencil.grid().columns()};
      };
      const std::size_t whole = sites / width * width;
      const auto update_rest = [&]() __attribute__((always_inline)) {
        if constexpr (width > 1) {
          const bool inside = first + (rows - 1) * size + whole + width <= chunk.end;
          if (whole < sites && inside) change = vmax(change, update_part(column(whole), sites - whole, damping));
          for (std::size_t x = whole; x < sites && !inside; ++x)
            change = vmax(change, V{} + update_whole<Real>(column(x), damping));
        }
      };
      if (leftward) update_rest();
      const std::ptrdiff_t onward = leftward ? -width : width;
      const std::size_t start = leftward && whole > 0 ? whole - width : 0;
      if (rows == 1)
        change = vmax(
            change,
            update_whole<V>({first + start, whole / width, origin + start * step, onward, onward * step}, damping));
      for (std::size_t x = start; x < whole && rows > 1; x += onward)
        change = vmax(change, update_whole<V>(column(x), damping));
      if (!leftward) update_rest();
    }
    return change;
  }

  Batch<T> batch_;
  BinaryCosts<Real> pair_;
  std::vector<Real> messages_;  // Unless halved: to the first variable of every site, then to the second.
};

}  // namespace quadrille::detail::QUADRILLE_KERNELS
QUADRILLE_END_KERNELS
