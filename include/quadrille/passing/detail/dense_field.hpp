// The part of mean field that belongs to Gaussian kernels: the distributions of their variables in `float`, and what
// all pairs add to each label's cost. The vector code is in dense_field_kernels.hpp.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "quadrille/core/detail/buffer.hpp"
#include "quadrille/passing/detail/field_memory.hpp"
#include "quadrille/passing/gaussian_kernel.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// The variables from the first of any kernel to the last. They have one label count.
struct DenseRange {
  Variable first = 0, end = 0;
  Label labels = 0;

  [[nodiscard]] bool holds(Variable v) const { return v >= first && v < end; }
};

/// Has a row of costs and a row of probabilities for each variable of its range. Threads may work on different rows.
class DenseField {
 public:
  DenseField(const DenseField&) = delete;
  DenseField& operator=(const DenseField&) = delete;
  virtual ~DenseField() = default;

  /// Sets what each label costs beside the kernels. `least` is the least of those, and is taken out of all.
  void set_costs(Variable v, std::span<const double> costs, double least) {
    float* const row = costs_.data() + (v - range_.first) * stride_;
    for (std::size_t l = 0; l < costs.size(); ++l) {
      const double cost = costs[l] - least;
      row[l] = static_cast<float>(cost < forbidden ? cost : forbidden);
    }
    std::fill(row + costs.size(), row + stride_, static_cast<float>(forbidden));
  }

  [[nodiscard]] std::span<const float> distribution(Variable v) const {
    return {probabilities_.data() + (v - range_.first) * stride_, static_cast<std::size_t>(range_.labels)};
  }

  /// Filters the distributions as they are now. The members below use the result, and before the first call take the
  /// kernels to add nothing. Throws `Stopped` when the run ends, and must then be called again.
  virtual void filter(Run& run) = 0;
  /// Gives some variables their best distributions, and returns the largest change of a probability.
  virtual float update(Variable begin, Variable end, int worker) = 0;
  /// Their share of the kernels' mean energy; with `own`, plus their mean cost, less their entropy.
  [[nodiscard]] virtual double free_energy(Variable begin, Variable end, bool own, int worker) = 0;

 protected:
  using Rows = std::vector<float, UnsetAllocator<float>>;

  /// Finite, so that no probability times a cost is NaN; and far above all that kernels can add.
  static constexpr double forbidden = 1e38;

  /// A row is padded to whole vectors of `width` numbers, with labels that are forbidden.
  DenseField(DenseRange range, std::size_t width, FieldMemory& memory)
      : range_(range), stride_((range.labels + width - 1) / width * width) {
    const std::size_t cells = (range.end - range.first) * stride_;
    require_within(8.0 * static_cast<double>(cells), limits::working_bytes, "bytes of distributions for mean field");
    memory.hold(8.0 * static_cast<double>(cells));
    costs_.resize(cells);
    probabilities_.resize(cells);
  }

  DenseRange range_;
  std::size_t stride_;
  Rows costs_, probabilities_;
};

/// Makes the field for vectors of `Bytes`. It builds the lattices, and throws `Stopped` when the run ends.
template <std::size_t Bytes>
struct DenseFieldKernels {
  static std::unique_ptr<DenseField> make(std::span<const GaussianKernel> kernels, DenseRange range,
                                          FieldMemory& memory);
};

}  // namespace quadrille::detail::QUADRILLE_ISA
