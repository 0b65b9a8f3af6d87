// Sum-product messages of a mixture prior, summed at each pixel.
//
// Patches overlap so much that passing their messages back and forth makes them sure of their first mistakes. So each
// speaks once, having heard only the data, and the shifts speak once after them; learned weights make up for what is
// counted twice. Nothing is stored for a factor, so memory is a few numbers for each pixel and level.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "quadrille/core/detail/budget.hpp"
#include "quadrille/learn/texture_graph.hpp"
#include "quadrille/passing/detail/bp_mixture.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// A cost for each level of each pixel, as one image for each level.
class Field {
 public:
  Field(Label levels, Eigen::Index rows, Eigen::Index columns)
      : levels_(levels), rows_(rows), columns_(columns), costs_(levels * rows * columns, 0) {}

  [[nodiscard]] Field zeros() const { return {levels_, rows_, columns_}; }
  [[nodiscard]] Label levels() const { return levels_; }
  [[nodiscard]] Eigen::Index rows() const { return rows_; }
  [[nodiscard]] Eigen::Index columns() const { return columns_; }
  [[nodiscard]] Eigen::Index pixels() const { return rows_ * columns_; }
  [[nodiscard]] float& operator()(Label level, Eigen::Index pixel) { return costs_[level * pixels() + pixel]; }
  [[nodiscard]] const float& operator()(Label level, Eigen::Index pixel) const {
    return costs_[level * pixels() + pixel];
  }

  void add(double weight, const Field& other) {
    for (std::size_t k = 0; k < costs_.size(); ++k) costs_[k] += static_cast<float>(weight) * other.costs_[k];
  }

  [[nodiscard]] float least(Eigen::Index pixel) const {
    float cost = (*this)(0, pixel);
    for (Label l = 1; l < levels_; ++l) cost = std::min(cost, (*this)(l, pixel));
    return cost;
  }

  /// The distributions whose weights are exp(-cost).
  [[nodiscard]] Field marginals() const {
    Field shares = zeros();
    for (Eigen::Index pixel = 0; pixel < pixels(); ++pixel) {
      const float shift = least(pixel);
      float total = 0;
      for (Label l = 0; l < levels_; ++l) total += shares(l, pixel) = std::exp(shift - (*this)(l, pixel));
      for (Label l = 0; l < levels_; ++l) shares(l, pixel) /= total;
    }
    return shares;
  }

  /// The median of each pixel's marginal, which has the least expected absolute error.
  [[nodiscard]] Image<Label> medians() const {
    const Field shares = marginals();
    Image<Label> image = Image<Label>::Zero(rows_, columns_);
    for (Eigen::Index pixel = 0; pixel < pixels(); ++pixel) {
      Label& level = image(pixel);
      for (float below = shares(0, pixel); below < 0.5F && level + 1 < levels_;) below += shares(++level, pixel);
    }
    return image;
  }

 private:
  Label levels_;
  Eigen::Index rows_, columns_;
  std::vector<float> costs_;
};

/// What the observed pixels say.
[[nodiscard]] inline Field data_field(const TexturePrior& prior, const Image<Label>& noisy) {
  Field data(prior.levels, noisy.rows(), noisy.cols());
  const auto mismatch = static_cast<float>(mismatch_cost(prior));
  for (Eigen::Index pixel = 0; pixel < noisy.size(); ++pixel) {
    for (Label l = 0; l < prior.levels && noisy(pixel) != missing_pixel; ++l)
      data(l, pixel) = l == noisy(pixel) ? 0 : mismatch;
  }
  return data;
}

/// The patches of one layer, laid out for vectors.
template <bool Binary>
class LayerMessages {
 public:
  LayerMessages(const PatchLayer& layer, Label levels)
      : side_(layer.side), step_(layer.step), rule_(layer_functions(layer, levels), 1e-3) {}

  /// Adds to `sums` the messages of the patches that hold a `wanted` pixel, or stops early if the run expires.
  void add(const Field& cavities, const Image<bool>& wanted, float weight, Run& run, Field& sums) const {
    const Eigen::Index site_rows = (cavities.rows() - side_ + step_) / step_;
    // Rows of patches this far apart share no pixel.
    const Eigen::Index phases = (side_ + step_ - 1) / step_;
    for (Eigen::Index phase = 0; phase < std::min(phases, site_rows); ++phase) {
      parallel_for((site_rows - phase + phases - 1) / phases, run.threads(), [&](std::size_t k, int /*thread*/) {
        Buffer<float> scratch(2 * rule_.layout().size() + rule_.scratch_size());
        const Eigen::Index y = (phase + static_cast<Eigen::Index>(k) * phases) * step_;
        for (Eigen::Index x = 0; x + side_ <= cavities.columns() && !run.expired(); x += step_) {
          if (wanted.block(y, x, side_, side_).any())
            add_patch(cavities, y * cavities.columns() + x, weight, scratch.data(), sums);
        }
      });
      if (!run.proceed({"patches", static_cast<double>(phase + 1) / static_cast<double>(phases)})) return;
    }
  }

 private:
  void add_patch(const Field& cavities, Eigen::Index corner, float weight, float* scratch, Field& sums) const {
    const PatchLayout layout = rule_.layout();
    float* const targets = scratch + layout.size();
    const auto for_each_row = [&](auto visit) {
      for (Label l = Binary ? 1 : 0; l < cavities.levels(); ++l) {
        for (Eigen::Index y = 0; y < side_; ++y)
          visit(l, corner + y * cavities.columns(), (Binary ? 0 : l) * layout.stride + y * side_);
      }
    };
    for_each_row([&](Label l, Eigen::Index pixel, std::size_t k) {
      for (Eigen::Index x = 0; x < side_; ++x)
        scratch[k + x] = cavities(l, pixel + x) - (Binary ? cavities(0, pixel + x) : 0);
    });
    rule_.messages(scratch, weight, targets, targets + layout.size());
    for_each_row([&](Label l, Eigen::Index pixel, std::size_t k) {
      for (Eigen::Index x = 0; x < side_; ++x) sums(l, pixel + x) += targets[k + x];
    });
  }

  Eigen::Index side_, step_;
  MixtureRule<float, Binary> rule_;
};

/// Adds `weight` times the mean-field messages of a shift: the expected cost under the marginal at its other end.
inline void add_shift_messages(const TexturePrior& prior, const ShiftTerm& shift, double weight, const Field& marginals,
                               Field& sums) {
  const std::vector<double> costs = shift_costs(prior, shift);
  const Eigen::Index columns = sums.columns();
  const Eigen::Index gap = shift.dy * columns + shift.dx;
  for (Label pair = 0; pair < prior.levels * prior.levels; ++pair) {
    const Label a = pair / prior.levels;
    const Label b = pair % prior.levels;
    const auto cost = static_cast<float>(weight * costs[pair]);
    for (Eigen::Index y = std::max(0, -shift.dy); y < sums.rows() - std::max(0, shift.dy); ++y) {
      const Eigen::Index begin = y * columns + std::max(0, -shift.dx);
      const Eigen::Index end = (y + 1) * columns - std::max(0, shift.dx);
      for (Eigen::Index pixel = begin; pixel < end; ++pixel) sums(a, pixel) += cost * marginals(b, pixel + gap);
      for (Eigen::Index pixel = begin; pixel < end; ++pixel) sums(b, pixel + gap) += cost * marginals(a, pixel);
    }
  }
}

inline void add_level_costs(const TexturePrior& prior, double weight, Field& sums) {
  const std::vector<double> shares = frequencies(prior.level_counts, 1);
  for (Label l = 0; l < prior.levels; ++l) {
    for (Eigen::Index pixel = 0; pixel < sums.pixels(); ++pixel)
      sums(l, pixel) -= static_cast<float>(weight * std::log(shares[l]));
  }
}

}  // namespace quadrille::detail::QUADRILLE_ISA
