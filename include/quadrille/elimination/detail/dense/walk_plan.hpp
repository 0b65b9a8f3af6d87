// What the vector code of dense elimination is told to do.
#pragma once

#include <memory>

#include "quadrille/elimination/detail/dense/dense_table.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// How tables combine, and how a variable is removed from the result.
struct Algebra {
  bool on_weights = false;  ///< Multiply and sum weights. Otherwise add costs c, and take -t ln sum exp(-c / t).
  double temperature = 0;   ///< That t; 0 takes the minimum.

  [[nodiscard]] double unit() const { return on_weights ? 1 : 0; }
  [[nodiscard]] double absent() const { return on_weights ? 0 : infinity; }
  [[nodiscard]] bool soft() const { return !on_weights && temperature > 0; }
};

/// One input of a walk.
struct Operand {
  const DenseTable* table = nullptr;
  int depth = -1;                    ///< The fastest outer variable that it depends on.
  std::vector<std::size_t> strides;  ///< For each outer variable.
  bool scalar = false;               ///< It has no variable of the block.
  std::vector<std::size_t> picks;    ///< Where it has some but not all: its offset for each entry of a padded block.
};

/// The loops of one walk: the outer variables that are kept, slowest; then those that are removed; then the block.
struct WalkPlan {
  Algebra algebra;
  std::vector<int> outer_labels;
  std::size_t removed_steps = 1;  ///< Blocks that fold into one block of the output.
  std::size_t block = 1;
  std::size_t output_block = 1;
  std::vector<std::size_t> folds;  ///< Where variables of the block are removed: each entry's place in the output.
  std::vector<Operand> operands;   ///< By depth, so that the product of those that change slowly is kept.
};

/// One thread's state of a walk.
class Walk {
 public:
  virtual ~Walk() = default;
  /// Writes the output blocks from `begin` to `end`, and returns their extremes.
  virtual Extremes run(std::size_t begin, std::size_t end, double* output) = 0;
};

/// The kernels for vectors of `Bytes`. They are defined in block_walk.hpp.
template <std::size_t Bytes>
struct DenseKernels {
  static std::unique_ptr<Walk> walk(const WalkPlan& plan);
  /// Replaces the costs of `belief` by those that take it to the mean of all, `total / parts`.
  static void shift_to_mean(DenseTable& belief, const DenseTable& total, double parts);
};

}  // namespace quadrille::detail::QUADRILLE_ISA
