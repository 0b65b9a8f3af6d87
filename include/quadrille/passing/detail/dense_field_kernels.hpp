// Gaussian filtering on the permutohedral lattice, and the update of a dense CRF. Vectors run along the labels.
#pragma once

#include <array>

#include "quadrille/core/detail/simd_math.hpp"
#include "quadrille/passing/detail/dense_field.hpp"
#include "quadrille/passing/detail/permutohedral.hpp"

QUADRILLE_BEGIN_KERNELS
namespace quadrille::detail::QUADRILLE_KERNELS {

/// Splat, blur and slice on one lattice, for rows of `stride` numbers: whole vectors.
QUADRILLE_ON_DEMAND
class LatticeFilter {
 public:
  LatticeFilter(const Lattice<>& lattice, std::size_t stride) : lattice_(lattice), stride_(stride) {}

  /// Splats a row for each point, `step` numbers apart, and blurs. `values` has room for a row for each vertex, and
  /// `spare` for each slot; both for one more. Returns the one that holds the result.
  const float* spread(const float* rows, std::size_t step, float* values, float* spare, Run& run) const {
    constexpr std::size_t piece_size = Lattice<>::piece_size;
    parallel_pieces(lattice_.points(), piece_size, run.threads(), [&](std::size_t begin, std::size_t end, int worker) {
      run.check(worker);
      float* const slots = spare + lattice_.first_slot(begin / piece_size) * stride_;
      std::fill(slots, spare + lattice_.first_slot(begin / piece_size + 1) * stride_, 0.0F);
      by_groups([&](auto packs, std::size_t at) { splat<packs()>(begin, end, rows + at, step, slots + at); });
    });
    over_vertices(run, [&](std::size_t begin, std::size_t end, int /*worker*/) { merge(begin, end, spare, values); });
    for (float* const absent : {values, spare}) std::fill_n(absent + lattice_.vertices() * stride_, stride_, 0.0F);
    for (std::size_t axis = 0; axis < lattice_.axes(); ++axis) {
      over_vertices(run, [&](std::size_t begin, std::size_t end, int /*worker*/) {
        blur(begin, end, lattice_.neighbours(axis), values, spare);
      });
      std::swap(values, spare);
    }
    return values;
  }

  /// Adds the values around some points to a row for each.
  void add_slices(std::size_t begin, std::size_t end, const float* values, float* rows) const {
    by_groups([&](auto packs, std::size_t at) { slice<packs()>(begin, end, values + at, rows + at); });
  }

  void over_vertices(Run& run, FunctionRef<void(std::size_t, std::size_t, int)> task) const {
    parallel_pieces(lattice_.vertices(), 1 + (1 << 17) / stride_, run.threads(),
                    [&](std::size_t begin, std::size_t end, int worker) {
                      run.check(worker);
                      task(begin, end, worker);
                    });
  }

 private:
  using Corner = Lattice<>::Corner;
  static constexpr std::size_t width = lanes<float>;

  /// Covers a row by calls of `step(packs, first column)`, each for as many vectors as stay in registers.
  template <class Step>
  void by_groups(const Step& step) const {
    std::size_t at = 0;
    for (; at + 3 * width <= stride_; at += 3 * width) step(std::integral_constant<std::size_t, 3>{}, at);
    if (stride_ - at == 2 * width) step(std::integral_constant<std::size_t, 2>{}, at);
    if (stride_ - at == width) step(std::integral_constant<std::size_t, 1>{}, at);
  }

  template <std::size_t Packs>
  void splat(std::size_t begin, std::size_t end, const float* rows, std::size_t step, float* slots) const {
    const std::size_t stride = stride_;
    const std::size_t corners = lattice_.axes();
    const Corner* corner = lattice_.corners(begin);
    for (std::size_t point = begin; point < end; ++point) {
      std::array<Pack<float>, Packs> row;
      for (std::size_t p = 0; p < Packs; ++p) row[p] = load(rows + point * step + p * width);
      for (const Corner* const last = corner + corners; corner != last; ++corner) {
        float* const slot = slots + corner->slot * stride;
        const float weight = corner->weight;
        for (std::size_t p = 0; p < Packs; ++p) store(slot + p * width, load(slot + p * width) + weight * row[p]);
      }
    }
  }

  void merge(std::size_t begin, std::size_t end, const float* slots, float* values) const {
    const std::size_t stride = stride_;
    for (std::size_t vertex = begin; vertex < end; ++vertex) {
      const std::span<const std::uint32_t> own = lattice_.slots_of(vertex);
      for (std::size_t at = 0; at < stride; at += width) {
        Pack<float> sum{};
        for (const std::uint32_t slot : own) sum += load(slots + slot * stride + at);
        store(values + vertex * stride + at, sum);
      }
    }
  }

  void blur(std::size_t begin, std::size_t end, const std::array<std::uint32_t, 2>* neighbours, const float* from,
            float* to) const {
    const std::size_t stride = stride_;
    for (std::size_t vertex = begin; vertex < end; ++vertex) {
      const float* const next = from + neighbours[vertex][0] * stride;
      const float* const last = from + neighbours[vertex][1] * stride;
      for (std::size_t at = 0; at < stride; at += width) {
        const std::size_t own = vertex * stride + at;
        store(to + own, load(from + own) + 0.5F * (load(next + at) + load(last + at)));
      }
    }
  }

  template <std::size_t Packs>
  void slice(std::size_t begin, std::size_t end, const float* values, float* rows) const {
    const std::size_t stride = stride_;
    const std::size_t corners = lattice_.axes();
    const Corner* corner = lattice_.corners(begin);
    for (std::size_t point = begin; point < end; ++point, rows += stride) {
      const std::uint32_t* const vertices = lattice_.vertices_near(point);
      std::array<Pack<float>, Packs> row;
      for (std::size_t p = 0; p < Packs; ++p) row[p] = load(rows + p * width);
      for (const Corner* const last = corner + corners; corner != last; ++corner) {
        const float* const value = values + vertices[corner->slot] * stride;
        for (std::size_t p = 0; p < Packs; ++p) row[p] += corner->weight * load(value + p * width);
      }
      for (std::size_t p = 0; p < Packs; ++p) store(rows + p * width, row[p]);
    }
  }

  const Lattice<>& lattice_;
  std::size_t stride_;
};

/// Filtering is linear. So a kernel's normalisation goes into the weights of its corners, and its compatibility is
/// applied to the vertices, of which there are mostly far fewer than points. A slice is then a label's cost.
QUADRILLE_ON_DEMAND
class VectorDenseField final : public DenseField {
 public:
  VectorDenseField(std::span<const GaussianKernel> kernels, DenseRange range, FieldMemory& memory)
      : DenseField(range, width, memory), scratch_size_(padded<float>(std::max<std::size_t>(1024, stride_))) {
    memory.hold(4.0 * static_cast<double>(scratch_size_) * memory.run().threads().count);
    scratch_.resize(scratch_size_ * memory.run().threads().count);
    kernels_.reserve(kernels.size());
    for (const GaussianKernel& kernel : kernels) {
      if (data_of(kernel).weight > 0) add_kernel(data_of(kernel), memory);
    }
  }

  void filter(Run& run) override {
    for (Kernel& kernel : kernels_) {
      const LatticeFilter<> steps(kernel.lattice, stride_);
      const float* const rows = probabilities_.data() + kernel.first * stride_;
      const float* const blurred = steps.spread(rows, stride_, kernel.values.data(), spare_.data(), run);
      steps.over_vertices(run, [&](std::size_t begin, std::size_t end, int worker) {
        for (std::size_t at = begin * stride_; at < end * stride_; at += stride_) {
          kernel.table.empty() ? apply_potts(kernel.weight, blurred + at, &kernel.values[at])
                               : apply_table(kernel.table.data(), blurred + at, &kernel.values[at], scratch(worker));
        }
      });
    }
    filtered_ = true;
  }

  float update(Variable begin, Variable end, int worker) override {
    float* const rows = scratch(worker);
    float change = 0;
    by_blocks(begin, end, [&](std::size_t first, std::size_t count) {
      std::copy_n(&costs_[first * stride_], count * stride_, rows);
      if (filtered_) add_kernel_costs(first, count, rows);
      to_weights(rows, count);
      float* const probabilities = &probabilities_[first * stride_];
      if (!filtered_) std::fill_n(probabilities, count * stride_, 0.0F);
      change = vmax(change, to_distributions(rows, count, probabilities));
    });
    return change;
  }

  [[nodiscard]] double free_energy(Variable begin, Variable end, bool own, int worker) override {
    float* const rows = scratch(worker);
    double total = 0;
    by_blocks(begin, end, [&](std::size_t first, std::size_t count) {
      std::fill_n(rows, count * stride_, 0.0F);
      add_kernel_costs(first, count, rows);
      Pack<float> sum{};
      for (std::size_t at = 0; at < count * stride_; at += width) {
        const Pack<float> probability = load(&probabilities_[first * stride_ + at]);
        Pack<float> cost = 0.5F * load(rows + at);  // Each pair is met from both of its ends.
        if (own) cost += load(&costs_[first * stride_ + at]) + vlog<float>(vmax(probability, broadcast(1e-30F)));
        sum += probability * cost;
      }
      total += reduce_sum(sum);
    });
    return total;
  }

 private:
  static constexpr std::size_t width = lanes<float>;

  struct Kernel {
    Lattice<> lattice;
    std::size_t first;  // The row of its first point.
    float weight = 0;
    Rows table = {};   // The compatibility times the weight, a row for each label. Empty for Potts.
    Rows values = {};  // A row of costs for each vertex.
  };

  [[nodiscard]] float* scratch(int worker) { return scratch_.data() + worker * scratch_size_; }

  /// Calls `step(first row, count)` for as many rows at a time as the scratch memory holds.
  template <class Step>
  void by_blocks(Variable begin, Variable end, const Step& step) const {
    const auto most = static_cast<Variable>(end - begin > 1 ? scratch_size_ / stride_ : 1);
    for (Variable v = begin; v < end; v += most) step(v - range_.first, std::min(most, end - v));
  }

  void add_kernel(const KernelData& data, FieldMemory& memory) {
    kernels_.push_back({Lattice<>(data, memory), static_cast<std::size_t>(data.first - range_.first)});
    Kernel& kernel = kernels_.back();
    const std::size_t labels = range_.labels;
    const std::size_t value_cells = (kernel.lattice.vertices() + 1) * stride_;
    const std::size_t spare_cells = std::max(spare_.size(), (kernel.lattice.slots() + 1) * stride_);
    const std::size_t table_cells = data.compatibility.empty() ? 0 : labels * stride_;
    const auto bytes = 4.0 * static_cast<double>(value_cells + table_cells + spare_cells - spare_.size());
    require_within(bytes, limits::working_bytes, "bytes of the lattice of a kernel");
    memory.hold(bytes);
    kernel.values.resize(value_cells);
    if (spare_cells > spare_.size()) spare_ = Rows();
    spare_.resize(spare_cells);

    if (data.normalised) normalise(kernel, memory.run());
    kernel.weight = static_cast<float>(data.normalised ? data.weight : data.weight * kernel.lattice.gain());
    kernel.table.resize(table_cells);
    for (std::size_t k = 0; k < table_cells; ++k) {
      const std::size_t a = k / stride_;
      const std::size_t b = k % stride_;
      const double sum = b < labels ? data.compatibility[a * labels + b] + data.compatibility[b * labels + a] : 0;
      kernel.table[k] = static_cast<float>(kernel.weight * sum / 2);
    }
  }

  /// Divides each point's weights by the root of what the filter gives it where all points have the value 1.
  void normalise(Kernel& kernel, Run& run) {
    Lattice<>& lattice = kernel.lattice;
    const LatticeFilter<> steps(lattice, width);
    std::array<float, width> ones;
    ones.fill(1);
    const float* const blurred = steps.spread(ones.data(), 0, kernel.values.data(), spare_.data(), run);
    parallel_pieces(lattice.points(), 1 << 14, run.threads(), [&](std::size_t begin, std::size_t end, int worker) {
      run.check(worker);
      for (std::size_t point = begin; point < end; ++point) {
        const std::span<Lattice<>::Corner> corners(lattice.corners(point), lattice.axes());
        const std::uint32_t* const vertices = lattice.vertices_near(point);
        float total = 0;
        for (const auto& corner : corners) total += corner.weight * blurred[vertices[corner.slot] * width];
        const float scale = 1 / std::sqrt(total);
        for (auto& corner : corners) corner.weight *= scale;
      }
    });
  }

  /// Each label pays for the mass of all others. `costs` may be `masses`.
  void apply_potts(float weight, const float* masses, float* costs) const {
    Pack<float> sum{};
    for (std::size_t at = 0; at < stride_; at += width) sum += load(masses + at);
    const float total = reduce_sum(sum);
    for (std::size_t at = 0; at < stride_; at += width) store(costs + at, weight * (total - load(masses + at)));
  }

  void apply_table(const float* table, const float* masses, float* costs, float* copy) const {
    std::copy_n(masses, stride_, copy);
    for (std::size_t at = 0; at < stride_; at += width) {
      Pack<float> sum{};
      for (Label l = 0; l < range_.labels; ++l) sum += copy[l] * load(table + l * stride_ + at);
      store(costs + at, sum);
    }
  }

  void add_kernel_costs(std::size_t first, std::size_t count, float* rows) const {
    for (const Kernel& kernel : kernels_) {
      const std::size_t begin = std::max(first, kernel.first);
      const std::size_t end = std::min(first + count, kernel.first + kernel.lattice.points());
      if (begin >= end) continue;
      LatticeFilter<>(kernel.lattice, stride_)
          .add_slices(begin - kernel.first, end - kernel.first, kernel.values.data(), rows + (begin - first) * stride_);
    }
  }

  /// Turns each cost into exp(least of its row - cost). Below e^-50 that is 0, so that the filter meets no denormals.
  void to_weights(float* rows, std::size_t count) const {
    const std::size_t stride = stride_;
    float* const end = rows + count * stride;
    for (float* row = rows; row != end; row += stride) {
      Pack<float> lowest = load(row);
      for (std::size_t at = width; at < stride; at += width) lowest = vmin(lowest, load(row + at));
      const float least = reduce_min(lowest);
      for (std::size_t at = 0; at < stride; at += width) store(row + at, least - load(row + at));
    }
    const Pack<float> floor = broadcast(-50.0F);
    for (float* at = rows; at != end; at += width) {
      const Pack<float> exponent = load(at);
      const Pack<float> weight = vexp<float>(vmax(exponent, floor));
      store(at, exponent > floor ? weight : Pack<float>{});
    }
  }

  /// Divides each row by its sum, into `out`. Returns the largest change there.
  float to_distributions(const float* rows, std::size_t count, float* out) const {
    const std::size_t stride = stride_;
    Pack<float> change{};
    for (const float* const end = rows + count * stride; rows != end; rows += stride, out += stride) {
      Pack<float> sum = load(rows);
      for (std::size_t at = width; at < stride; at += width) sum += load(rows + at);
      const float scale = 1 / reduce_sum(sum);
      Pack<float> moved{};
      for (std::size_t at = 0; at < stride; at += width) {
        const Pack<float> fresh = scale * load(rows + at);
        const Pack<float> step = fresh - load(out + at);
        moved = vmax(moved, vmax(step, -step));
        store(out + at, fresh);
      }
      change = vmax(change, moved);
    }
    return reduce_max(change);
  }

  std::size_t scratch_size_;  // Of each worker.
  Rows scratch_;
  Rows spare_;  // The slots of one kernel, and then the other side of its blur.
  std::vector<Kernel> kernels_;
  bool filtered_ = false;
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
