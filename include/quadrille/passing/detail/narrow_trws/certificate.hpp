// Where narrow TRW-S meets the model's own costs, in `double`: rounding the unaries, and the certificate.
#pragma once

#include <numeric>

#include "quadrille/core/detail/simd_bytes.hpp"
#include "quadrille/passing/detail/compensated_sum.hpp"
#include "quadrille/passing/detail/narrow_trws/state.hpp"

QUADRILLE_BEGIN_KERNELS
namespace quadrille::detail::QUADRILLE_KERNELS {

/// `size` is a multiple of 16.
[[nodiscard]] inline double least_of_row(const double* row, std::size_t size) {
  Pack<double> even = load(row);
  Pack<double> odd = load(row + lanes<double>);
  for (std::size_t k = 2 * lanes<double>; k < size; k += 2 * lanes<double>) {
    even = vmin(even, load(row + k));
    odd = vmin(odd, load(row + k + lanes<double>));
  }
  return reduce_min(vmin(even, odd));
}

/// Rounds `(cost - least) * scale` in place, and returns the greatest error. A cost past `top` becomes that, which is
/// no error: it cannot raise a bound.
[[nodiscard]] inline double round_row(std::span<double> row, double least, double scale, double top) {
  constexpr double no_fractions = 0x1p52;
  Pack<double> error{};
  for (std::size_t k = 0; k < row.size(); k += lanes<double>) {
    const Pack<double> exact = vmin((load(&row[k]) - least) * scale, broadcast(top));
    const Pack<double> rounded = exact + no_fractions - no_fractions;
    error = vmax(error, vmax(rounded - exact, exact - rounded));
    store(&row[k], rounded);
  }
  return reduce_max(error);
}

/// `Stored` is a byte or a word.
template <std::integral Stored>
[[nodiscard]] RoundedRows round_narrow_unaries(NarrowState& state, Variable begin, Variable end) {
  const NarrowTrwsPlan& plan = state.plan;
  const std::size_t pitch = plan.pitch;
  const double step = sizeof(Stored) == 1 ? plan.byte_factor / 256.0 : 1;
  const double top = sizeof(Stored) == 1 ? UINT8_MAX : NarrowTrwsPlan::dominated;
  const DistanceModel::UnaryReader read = plan.model.read;
  Buffer<double> buffer(pitch);
  double* const row = buffer.data();
  RoundedRows sums;
  for (Variable v = begin; v < end; ++v) {
    read(v, buffer);
    const double least = least_of_row(row, pitch);
    sums.floor += least;
    sums.error += step * round_row(buffer, least < infinity ? least : 0, plan.scale / step, top);
    auto* const stored = reinterpret_cast<Stored*>(state.copied.data()) + v * pitch;
    for (std::size_t k = 0; k < pitch; ++k) stored[k] = static_cast<Stored>(static_cast<int>(row[k]));
  }
  return sums;
}

/// A forward pass that changes no message. It takes the rounded messages from later variables as they are, and keeps
/// the exact message along each chain only until that reaches its next variable: on an image, a row of them.
///
/// Each variable keeps its least belief, and gives equal shares of the rest to its chains. Every edge is then left with
/// a least cost of 0, so the kept beliefs add up to a bound.
QUADRILLE_ON_DEMAND
class NarrowCertificate {
 public:
  explicit NarrowCertificate(const NarrowState& state)
      : state_(state),
        layout_(*state.layout),
        pitch_(state.plan.pitch),
        unit_(1 / state.plan.scale),
        margin_(padded<double>(state.plan.stages.reach)),
        guard_(pitch_ + margin_),
        ends_(state.plan.degree) {}

  [[nodiscard]] double bound(const SeamCosts& seams, Run& run) {
    const NarrowTrwsPlan& plan = state_.plan;
    const std::size_t rows = most_open_edges();
    const double bytes = 8.0 * rows * (pitch_ + 1) + 12.0 * plan.edges + 64.0 * guard_;
    if (bytes > run.memory_left()) return -infinity;
    allocate(rows);
    const DistanceModel::UnaryReader read = plan.model.read;
    CompensatedSum sum(plan.model.constant);
    for (Variable v = 0; v < plan.model.variables; ++v) {
      run.tick(2.0 * pitch_ * plan.degree);
      read(v, belief_);
      seams.add_to(v, belief_.data());
      const double least = visit(v);
      if (least == infinity) return infinity;
      sum.add(least);
    }
    return sum.value();
  }

 private:
  static constexpr std::size_t width = lanes<double>;

  /// The most edges that have one end before some variable, and the other not.
  [[nodiscard]] std::size_t most_open_edges() {
    std::size_t open = 0;
    std::size_t most = 0;
    for (Variable v = 0; v < state_.plan.model.variables; ++v) {
      open += layout_.list_links(v, true, ends_) - layout_.list_links(v, false, ends_);
      most = std::max(most, open);
    }
    return most;
  }

  void allocate(std::size_t rows) {
    weights_.resize(state_.plan.edges);
    layout_.write_weights(state_.plan.model, weights_);
    row_of_.resize(state_.plan.edges);
    exact_.resize(rows * pitch_);
    free_rows_.resize(rows);
    std::iota(free_rows_.begin(), free_rows_.end(), 0);
    belief_.resize(pitch_);
    for (Buffer<double>& line : lines_) line.assign(pitch_ + 2 * (margin_ + guard_), infinity);
  }

  /// `belief_` holds the unaries. Returns the least belief.
  [[nodiscard]] double visit(Variable v) {
    double* const belief = belief_.data();
    const std::size_t pitch = pitch_;
    const double unit = unit_;
    const std::size_t coming = layout_.list_links(v, false, ends_);
    for (const auto& [edge, other] : std::span(ends_).first(coming)) {
      const double* const exact = &exact_[row_of_[edge] * pitch];
      for (std::size_t l = 0; l < pitch; l += width) store(belief + l, load(belief + l) + load(exact + l));
      free_rows_.push_back(row_of_[edge]);
    }
    const std::span going = std::span(ends_).first(layout_.list_links(v, true, ends_));
    for (const auto& [edge, other] : going) {
      const std::uint8_t* const rounded = &state_.messages[edge * pitch];
      for (std::size_t l = 0; l < pitch; l += width) store(belief + l, load(belief + l) + unit * widened(rounded + l));
    }
    const double least = least_of_row(belief, pitch);
    if (least == infinity || going.empty()) return least;
    const double part = 1 / static_cast<double>(std::max(coming, going.size()));
    double* const share = line(0);
    for (const auto& [edge, other] : going) {
      const std::uint8_t* const rounded = &state_.messages[edge * pitch];
      for (std::size_t l = 0; l < pitch; l += width)
        store(share + l, (load(belief + l) - least) * part - unit * widened(rounded + l));
      send(edge, layout_.shift(v, other));
    }
    return least;
  }

  [[nodiscard]] static Pack<double> widened(const std::uint8_t* bytes) {
#if QUADRILLE_BYTE_LANES == 64
    return _mm512_maskz_cvtepi32_pd(0xFF, _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(load_as<std::int64_t>(bytes))));
#elif QUADRILLE_BYTE_LANES == 32 && QUADRILLE_KERNEL_BYTES == 32
    return _mm256_cvtepi32_pd(_mm_cvtepu8_epi32(_mm_cvtsi32_si128(load_as<std::int32_t>(bytes))));
#else
    Pack<double> costs{};
    for (std::size_t k = 0; k < width; ++k) costs[k] = bytes[k];
    return costs;
#endif
  }

  /// Label 0 of one of two rows, which have +inf for a long way on either side.
  [[nodiscard]] double* line(int which) { return lines_[which].data() + guard_ + margin_; }

  /// Sends the share in `line(0)` through an edge. Where the labels are shifted, it goes on into the margins.
  void send(std::size_t edge, int shift) {
    const DistanceForm& form = layout_.terms.form(layout_.term_of[edge]);
    const double weight = weights_[edge];
    const auto pitch = static_cast<std::ptrdiff_t>(pitch_);
    const auto margin = static_cast<std::ptrdiff_t>(shift == 0 ? 0 : margin_);
    double* from = line(0);
    double* to = line(1);
    const Pack<double> cap = broadcast(least_of_row(from, pitch_) + weight * form.limit);
    for (int covered = 0, reach = form.reach(); covered < reach; std::swap(from, to)) {
      const int distance = form.power == 2 ? 1 : covered + 1;
      const double price = weight * (form.power == 2 ? 2 * covered + 1 : distance);
      for (std::ptrdiff_t l = -margin; l < pitch + margin; l += width)
        store(to + l, vmin(load(from + l), vmin(load(from + l - distance), load(from + l + distance)) + price));
      covered += distance;
    }
    row_of_[edge] = free_rows_.back();
    free_rows_.pop_back();
    double* const message = &exact_[row_of_[edge] * pitch_];
    const double* const part = from + std::clamp<std::ptrdiff_t>(shift, -pitch - margin, pitch + margin);
    for (std::ptrdiff_t l = 0; l < pitch; l += width) store(message + l, vmin(load(part + l), cap));
    for (double* const used : {from, to}) {
      std::fill(used - margin, used, infinity);
      std::fill(used + pitch, used + pitch + margin, infinity);
    }
  }

  const NarrowState& state_;
  const NarrowLayout& layout_;
  std::size_t pitch_;
  double unit_;
  std::size_t margin_, guard_;
  std::vector<std::pair<std::size_t, Variable>> ends_;  // Edges of one variable, with their other ends.
  std::vector<double> weights_;                         // Of each edge.
  std::vector<std::uint32_t> row_of_;                   // Its row of `exact_`, while it is open.
  std::vector<std::uint32_t> free_rows_;
  Buffer<double> exact_, belief_;
  std::array<Buffer<double>, 2> lines_;
};

}  // namespace quadrille::detail::QUADRILLE_KERNELS
QUADRILLE_END_KERNELS
