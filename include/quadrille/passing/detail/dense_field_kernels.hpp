// The update of a dense CRF. Vectors run along the labels.
#pragma once

#include <array>

#include "quadrille/core/detail/simd_math.hpp"
#include "quadrille/passing/detail/dense_field.hpp"
#include "quadrille/passing/detail/lattice_filter.hpp"

QUADRILLE_BEGIN_KERNELS
namespace quadrille::detail::QUADRILLE_KERNELS {

/// Filtering is linear. So a kernel's normalisation goes into the weights of its corners, and its compatibility is
/// applied to the vertices, of which there are mostly far fewer than points. A slice is then a label's cost.
QUADRILLE_ON_DEMAND
class VectorDenseField final : public DenseField {
 public:
  VectorDenseField(std::span<const GaussianKernel> kernels, DenseRange variables, FieldMemory& memory)
      : DenseField(variables, width, memory), numbers_(stride) {
    for (std::size_t l = 0; l < stride; ++l) numbers_[l] = static_cast<float>(l);
    kernels_.reserve(kernels.size());
    for (const GaussianKernel& kernel : kernels) {
      if (data_of(kernel).weight > 0) add_kernel(data_of(kernel), memory);
    }
  }

  void filter(Run& run) override {
    filtered_ = false;
    for (Kernel& kernel : kernels_) {
      const LatticeFilter<> steps(kernel.lattice, stride);
      steps.merge(kernel.slots.data(), kernel.values.data(), run, [&](float* masses, int worker) {
        kernel.table.empty() ? apply_potts(kernel.weight, masses)
                             : apply_table(kernel.table.data(), masses, block(0, 1, worker).rows);
      });
      steps.blur(kernel.values.data(), run);
    }
    filtered_ = true;
  }

  double level(float* costs, std::size_t count) const override {
    const std::size_t last = stride - width;
    const Pack<float> forbidden = broadcast(forbidden_in_row);
    const auto is_label = load(&numbers_[last]) < static_cast<float>(range.labels);
    double sum = 0;
    for (float* row = costs; row != costs + count * stride; row += stride) {
      store(row + last, is_label ? load(row + last) : broadcast(std::numeric_limits<float>::infinity()));
      const float least = least_in(row, stride);
      for (std::size_t at = 0; at <= last; at += width) store(row + at, vmin(load(row + at) - least, forbidden));
      sum += least;
    }
    return sum;
  }

  float soften(const PointBlock& points, const float* costs, bool kernels, float* means) const override {
    const float* const totals = kernels ? add_kernel_costs(points, costs, points.rows) : costs;
    const bool more = points.count > 1 && points.first + 2 * points.count <= range.size();
    const float* const next_costs = more ? costs + points.count * stride : costs;
    float change = 0;
    with_count<width, 2 * width, 3 * width>(stride, [&](auto length) {
      to_weights(totals, points.count, length, points.rows, next_costs);
      change = to_distributions(points.rows, points.count, length, means);
    });
    return change;
  }

  void decide(const PointBlock& points, Label* labels) const override {
    for (std::size_t k = 0; k < points.count; ++k) {
      const float* const row = points.rows + k * stride;
      Pack<float> largest = load(row);
      for (std::size_t at = width; at < stride; at += width) largest = vmax(largest, load(row + at));
      const float most = reduce_max(largest);
      Pack<float> first = broadcast(forbidden_in_row);
      for (std::size_t at = 0; at < stride; at += width)
        first = vmin(first, load(row + at) == most ? load(&numbers_[at]) : first);
      labels[k] = static_cast<Label>(reduce_min(first));
    }
  }

  [[nodiscard]] double free_energy(const PointBlock& points, const float* costs) const override {
    float* const pair_costs = points.rows + scratch_size_;
    std::fill_n(pair_costs, points.count * stride, 0.0F);
    add_kernel_costs(points, pair_costs, pair_costs);
    Pack<float> sum{};
    for (std::size_t at = 0; at < points.count * stride; at += width) {
      const Pack<float> probability = load(points.rows + at);
      Pack<float> cost = 0.5F * load(pair_costs + at);  // Each pair is met from both of its ends.
      if (costs != nullptr) cost += load(costs + at) + vlog<float>(vmax(probability, broadcast(1e-30F)));
      sum += probability * cost;
    }
    return reduce_sum(sum);
  }

 private:
  static constexpr std::size_t width = lanes<float>;

  struct Kernel {
    Lattice<> lattice;
    float weight = 0;
    Rows table = {};   // The compatibility times the weight, a row for each label. Empty for Potts.
    Rows slots = {};   // The mass of each label.
    Rows values = {};  // A row of costs for each vertex.
  };

  void clear_slots(std::size_t piece) override {
    for (Kernel& kernel : kernels_) LatticeFilter<>(kernel.lattice, stride).clear(piece, kernel.slots.data());
  }

  void add_to_slots(const PointBlock& points) override {
    for (Kernel& kernel : kernels_)
      LatticeFilter<>(kernel.lattice, stride)
          .splat(points.first, points.count, points.rows, stride, kernel.slots.data());
  }

  /// Returns `rows`, which may be `from`.
  const float* add_kernel_costs(const PointBlock& points, const float* from, float* rows) const {
    for (const Kernel& kernel : kernels_) {
      LatticeFilter<>(kernel.lattice, stride).slice(points.first, points.count, kernel.values.data(), from, rows);
      from = rows;
    }
    return rows;
  }

  void add_kernel(const KernelData& data, FieldMemory& memory) {
    kernels_.push_back({Lattice<>(data, memory)});
    Kernel& kernel = kernels_.back();
    const std::size_t labels = range.labels;
    const std::size_t table_rows = data.compatibility.empty() ? 0 : labels;
    const std::size_t slot_rows = kernel.lattice.slots() + 3;  // Prefetches stay inside.
    const auto bytes = 4.0 * static_cast<double>((kernel.lattice.vertices() + slot_rows + table_rows) * stride);
    require_within(bytes, limits::working_bytes, "bytes of the lattice of a kernel");
    memory.hold(bytes);
    resize_in_large_pages(kernel.values, kernel.lattice.vertices() * stride);
    resize_in_large_pages(kernel.slots, slot_rows * stride);
    kernel.table.resize(table_rows * stride);

    if (data.normalised) normalise(kernel, memory.run());
    kernel.weight = static_cast<float>(data.normalised ? data.weight : data.weight * kernel.lattice.gain());
    for (std::size_t k = 0; k < kernel.table.size(); ++k) {
      const std::size_t a = k / stride;
      const std::size_t b = k % stride;
      const double sum = b < labels ? data.compatibility[a * labels + b] + data.compatibility[b * labels + a] : 0;
      kernel.table[k] = static_cast<float>(kernel.weight * sum / 2);
    }
  }

  /// Divides each point's weights by the root of what the filter gives it where all points have the value 1.
  static void normalise(Kernel& kernel, Run& run) {
    Lattice<>& lattice = kernel.lattice;
    const LatticeFilter<> steps(lattice, width);
    std::array<float, width> ones;
    ones.fill(1);
    parallel_pieces(lattice.points(), lattice_piece, run.threads(),
                    [&](std::size_t first, std::size_t end, int worker) {
                      run.check(worker);
                      steps.clear(first / lattice_piece, kernel.slots.data());
                      steps.splat(first, end - first, ones.data(), 0, kernel.slots.data());
                    });
    steps.merge(kernel.slots.data(), kernel.values.data(), run, [](float* /*masses*/, int /*worker*/) {});
    steps.blur(kernel.values.data(), run);
    lattice.divide_by_roots(kernel.values.data(), width, run);
  }

  /// Turns each cost into exp(least of its row - cost). Below e^-50 that is 0, so that the filter meets no denormal
  /// numbers. Meanwhile it fetches as many costs from `next`.
  static void to_weights(const float* costs, std::size_t count, LoopCount auto length, float* rows, const float* next) {
    const std::size_t cells = count * length;
    for (std::size_t row = 0; row < cells; row += length) {
      const float least = least_in(costs + row, length);
      for (std::size_t at = 0; at < length; at += width) store(rows + row + at, least - load(costs + row + at));
    }
    const Pack<float> floor = broadcast(-50.0F);
    for (std::size_t row = 0; row < cells; row += length) {
      for (std::size_t at = 0; at < length; at += width) {
        if (at % (cache_line / sizeof(float)) == 0) __builtin_prefetch(next + row + at);
        const Pack<float> exponent = load(rows + row + at);
        const Pack<float> weight = vexp<float>(vmax(exponent, floor));
        store(rows + row + at, exponent > floor ? weight : Pack<float>{});
      }
    }
  }

  /// Divides each row by its sum. See `soften` for the rest.
  float to_distributions(float* rows, std::size_t count, LoopCount auto length, float* means) const {
    const float* const numbers = numbers_.data();
    float change = 0;
    for (std::size_t k = 0; k < count; ++k, rows += length) {
      Pack<float> sum = load(rows);
      Pack<float> moment = sum * load(numbers);
      for (std::size_t at = width; at < length; at += width) {
        sum += load(rows + at);
        moment += load(rows + at) * load(numbers + at);
      }
      const float scale = 1 / reduce_sum(sum);
      for (std::size_t at = 0; at < length; at += width) store(rows + at, scale * load(rows + at));
      const float mean = scale * reduce_sum(moment);
      change = vmax(change, std::abs(mean - means[k]));
      means[k] = mean;
    }
    return change;
  }

  [[nodiscard]] static float least_in(const float* row, LoopCount auto length) {
    Pack<float> least = load(row);
    for (std::size_t at = width; at < length; at += width) least = vmin(least, load(row + at));
    return reduce_min(least);
  }

  [[nodiscard]] float sum_of(const float* row) const {
    Pack<float> sum = load(row);
    for (std::size_t at = width; at < stride; at += width) sum += load(row + at);
    return reduce_sum(sum);
  }

  /// Turns the masses of the labels into their costs. Each pays for the mass of all others.
  void apply_potts(float weight, float* row) const {
    const float total = sum_of(row);
    for (std::size_t at = 0; at < stride; at += width) store(row + at, weight * (total - load(row + at)));
  }

  void apply_table(const float* table, float* row, float* masses) const {
    std::copy_n(row, stride, masses);
    for (std::size_t at = 0; at < stride; at += width) {
      Pack<float> sum{};
      for (Label l = 0; l < range.labels; ++l) sum += masses[l] * load(table + l * stride + at);
      store(row + at, sum);
    }
  }

  Rows numbers_;  // A row of 0, 1, 2 and so on.
  std::vector<Kernel> kernels_;
};

}  // namespace quadrille::detail::QUADRILLE_KERNELS
QUADRILLE_END_KERNELS

namespace quadrille::detail::QUADRILLE_ISA {

template <std::size_t Bytes>
std::unique_ptr<DenseField> DenseFieldKernels<Bytes>::make(std::span<const GaussianKernel> kernels, DenseRange range,
                                                           FieldMemory& memory) {
  // The argument delays the class until this function is used.
  return std::unique_ptr<DenseField>(new VectorDenseField<std::enable_if_t<(Bytes > 0)>>(kernels, range, memory));
}

}  // namespace quadrille::detail::QUADRILLE_ISA
