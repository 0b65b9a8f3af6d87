// The part of mean field that belongs to Gaussian kernels: what all pairs add to each label's cost. The vector code is
// in dense_field_kernels.hpp.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "quadrille/passing/detail/permutohedral.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// The variables of the kernels. They have one label count.
struct DenseRange {
  Variable first = 0, end = 0;
  Label labels = 0;

  [[nodiscard]] bool holds(Variable v) const { return v >= first && v < end; }
  [[nodiscard]] std::size_t size() const { return end - first; }
};

/// Consecutive variables of the kernels, counted from their first, and scratch memory with a row for each.
struct PointBlock {
  std::size_t first, count;
  float* rows;
  int worker;
};

/// Stands for +inf in a row. No probability times this is NaN, and it is far above all that kernels can add.
inline constexpr float forbidden_in_row = 1e38F;

/// Writes costs into a row of `float`, less their least.
template <Cost T>
void narrow_costs(std::span<const T> costs, double least, float* row) {
  for (std::size_t l = 0; l < costs.size(); ++l) {
    const double cost = costs[l] - least;
    row[l] = static_cast<float>(cost < forbidden_in_row ? cost : forbidden_in_row);
  }
}

/// The lattices of all kernels. A row has a number for each label, and is padded to whole vectors: with forbidden
/// labels if it holds costs, and with zeros if it holds probabilities.
class DenseField {
 public:
  using Rows = std::vector<float, UnsetAllocator<float>>;

  DenseField(const DenseField&) = delete;
  DenseField& operator=(const DenseField&) = delete;
  virtual ~DenseField() = default;

  const DenseRange range;
  const std::size_t stride;  ///< The length of a row.

  [[nodiscard]] PointBlock block(std::size_t first, std::size_t count, int worker) {
    return {first, count, scratch_.data() + 2 * worker * scratch_size_, worker};
  }

  /// Calls `step` for all variables, and returns the sum of its results. With `splat`, it must leave their
  /// distributions in the rows, for the next `filter`. Throws `Stopped` when the run ends.
  double for_each_block(Run& run, bool splat, FunctionRef<double(const PointBlock&)> step) {
    const std::size_t most = scratch_size_ / stride;
    std::vector<double> sums(range.size() / lattice_piece + 1);
    parallel_pieces(range.size(), lattice_piece, run.threads(), [&](std::size_t begin, std::size_t end, int worker) {
      if (splat) clear_slots(begin / lattice_piece);
      double sum = 0;
      for (std::size_t first = begin, done = 0; first < end; first += most, ++done) {
        if (done % 512 == 0) run.check(worker);
        const PointBlock points = block(first, std::min(most, end - first), worker);
        sum += step(points);
        if (splat) add_to_slots(points);
      }
      sums[begin / lattice_piece] = sum;
    });
    double total = 0;
    for (const double sum : sums) total += sum;
    return total;
  }

  /// Finds the kernels' costs from the distributions that were splatted. Throws `Stopped` when the run ends.
  virtual void filter(Run& run) = 0;
  /// Whether the last `filter` came to its end.
  [[nodiscard]] bool filtered() const { return filtered_; }

  /// Pads some rows of costs, and takes the least out of each. Returns the sum of those.
  virtual double level(float* costs, std::size_t count) const = 0;
  /// Sets the rows to distributions proportional to exp(-cost). With `kernels`, their costs are added first.
  /// It also sets the mean label of each in `means`, and returns the largest change there.
  virtual float soften(const PointBlock& points, const float* costs, bool kernels, float* means) const = 0;
  /// Sets the most probable label of each.
  virtual void decide(const PointBlock& points, Label* labels) const = 0;
  /// The distributions' share of the kernels' mean energy. With `costs`, plus their mean cost, less their entropy.
  [[nodiscard]] virtual double free_energy(const PointBlock& points, const float* costs) const = 0;

 protected:
  DenseField(DenseRange variables, std::size_t width, FieldMemory& memory)
      : range(variables),
        stride((range.labels + width - 1) / width * width),
        scratch_size_(padded<float>(std::max<std::size_t>(768, stride))) {
    memory.hold(8.0 * static_cast<double>(scratch_size_) * memory.run().threads().count);
    scratch_.resize(2 * scratch_size_ * memory.run().threads().count);
  }

  virtual void clear_slots(std::size_t piece) = 0;
  virtual void add_to_slots(const PointBlock& points) = 0;

  std::size_t scratch_size_;  // Each worker has twice this: the rows of a block, and as many more.
  Rows scratch_;
  bool filtered_ = false;
};

/// Makes the field for vectors of `Bytes`. It builds the lattices, and throws `Stopped` when the run ends.
template <std::size_t Bytes>
struct DenseFieldKernels {
  static std::unique_ptr<DenseField> make(std::span<const GaussianKernel> kernels, DenseRange range,
                                          FieldMemory& memory);
};

}  // namespace quadrille::detail::QUADRILLE_ISA
