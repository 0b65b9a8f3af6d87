// A term on all pairs of variables, as in the dense CRF of Krähenbühl and Koltun (NIPS 2011, ICML 2013).
#pragma once

#include <memory>
#include <vector>

#include "quadrille/core/values.hpp"
#include "quadrille/graph/grid.hpp"

namespace quadrille {

class GaussianKernel;

namespace detail {

/// What a `GaussianKernel` holds. Its points are the variables from `first` on.
struct KernelData {
  Variable first = 0;
  std::size_t points = 0;
  bool on_grid = false;                                    ///< Otherwise it is meant for all variables.
  std::vector<int> axes = {};                              ///< Coordinates that are features, the fastest first.
  std::shared_ptr<const std::vector<double>> stored = {};  ///< The features after those: a row for each point.
  double largest = 0;                                      ///< No stored feature has a greater magnitude.
  std::vector<double> widths = {};
  double weight = 1;
  std::vector<double> compatibility = {};  ///< Empty for Potts.
  bool normalised = true;
};

[[nodiscard]] inline const KernelData& data_of(const GaussianKernel& kernel);

}  // namespace detail

/// Adds `weight * k(i, j) * compatibility(x[i], x[j])` to the energy for every pair of its variables, where
/// `k(i, j) = exp(-|f[i] - f[j]|^2 / 2)` and `f` is a variable's features, each divided by its width. The compatibility
/// is Potts: 1 where the labels differ.
///
/// As in DenseCRF, `k(i, j)` is divided by `sqrt(n[i] * n[j])`, where `n[i]` sums `k(i, j)` over all `j`. The weight is
/// then about what a variable pays to differ from all that are near it, whatever the widths.
///
/// `mean_field` takes kernels beside a graph. Copies share their features. All members throw `InvalidInput` for sizes
/// that do not match, a number that is not finite, a width that is not above 0, or a weight outside [0, 1e12].
class GaussianKernel {
 public:
  /// On all variables of a graph. `features` has a row for each variable, and a column for each of `widths`.
  GaussianKernel(Values<double> features, Values<double> widths, double weight = 1) {
    set_scales(std::move(widths).take(), weight);
    data_.points = (features.size() + data_.widths.size() - 1) / data_.widths.size();
    features.require_size(data_.points, data_.widths.size(), "the features of a kernel");
    store(std::move(features).take());
  }

  /// The same on the variables of a grid alone.
  GaussianKernel(const Grid& grid, Values<double> features, Values<double> widths, double weight = 1)
      : data_(data_on(grid)) {
    set_scales(std::move(widths).take(), weight);
    features.require_size(data_.points, data_.widths.size(), "the features of a kernel");
    store(std::move(features).take());
  }

  /// The features are a site's coordinates. It removes small isolated regions.
  [[nodiscard]] static GaussianKernel spatial(const Grid& grid, double width, double weight = 1) {
    return {grid, width, 0, 1, weight};
  }

  /// The features are a site's coordinates and its colour. It moves boundaries to the edges of the image. `colours` has
  /// a row for each site and a column for each channel, or is a grey image of the grid's shape.
  [[nodiscard]] static GaussianKernel bilateral(const Grid& grid, Values<double> colours, double width,
                                                double colour_width, double weight = 1) {
    const std::size_t channels = std::max<std::size_t>(1, colours.size() / grid.size());
    colours.require_size(channels == 1 ? grid.rows() : grid.size(), channels == 1 ? grid.columns() : channels,
                         "the colours of a kernel");
    GaussianKernel kernel(grid, width, channels, colour_width, weight);
    kernel.store(std::move(colours).take());
    return kernel;
  }

  /// A copy with a cost for each pair of labels in place of Potts: a square table, with entries of at most 1e12 in
  /// magnitude. A pair of variables has no order, so it pays the mean of the two entries for its labels.
  [[nodiscard]] GaussianKernel with_compatibility(Values<double> table) const {
    const auto labels = static_cast<std::size_t>(std::lround(std::sqrt(static_cast<double>(table.size()))));
    detail::require(labels > 0 && labels * labels == table.size(),
                    "the compatibility of a kernel must be a square table, but has ", table.size(), " entries");
    table.require_size(labels, labels, "the compatibility of a kernel");
    for (std::size_t k = 0; k < table.size(); ++k) {
      detail::require(std::abs(table.span()[k]) <= largest_cost, "the compatibility of labels ", k / labels, " and ",
                      k % labels, " must be at most ", largest_cost, " in magnitude, not ", table.span()[k]);
    }
    GaussianKernel copy = *this;
    copy.data_.compatibility = std::move(table).take();
    return copy;
  }

  /// A copy whose `k(i, j)` is the plain Gaussian. The filter's error is then larger.
  [[nodiscard]] GaussianKernel without_normalisation() const {
    GaussianKernel copy = *this;
    copy.data_.normalised = false;
    return copy;
  }

 private:
  friend const detail::KernelData& detail::data_of(const GaussianKernel& kernel);

  /// The filter works in `float`, in which a sum of such weights times such costs does not overflow.
  static constexpr double largest_cost = 1e12;

  GaussianKernel(const Grid& grid, double width, std::size_t channels, double colour_width, double weight)
      : data_(data_on(grid)) {
    data_.axes.assign(grid.extents().rbegin(), grid.extents().rend());
    std::vector<double> widths(data_.axes.size() + channels, colour_width);
    std::fill_n(widths.begin(), data_.axes.size(), width);
    set_scales(std::move(widths), weight);
  }

  [[nodiscard]] static detail::KernelData data_on(const Grid& grid) {
    return {.first = grid.first(), .points = static_cast<std::size_t>(grid.size()), .on_grid = true};
  }

  void set_scales(std::vector<double> widths, double weight) {
    detail::require(!widths.empty(), "a kernel needs a width for each feature, and at least one feature");
    for (std::size_t k = 0; k < widths.size(); ++k) {
      detail::require(widths[k] > 0 && widths[k] < infinity, "width ", k,
                      " of a kernel must be finite and above 0, not ", widths[k]);
    }
    detail::require(weight >= 0 && weight <= largest_cost, "the weight of a kernel must be from 0 to ", largest_cost,
                    ", not ", weight);
    data_.widths = std::move(widths);
    data_.weight = weight;
  }

  void store(std::vector<double> features) {
    const std::size_t columns = data_.widths.size() - data_.axes.size();
    for (std::size_t k = 0; k < features.size(); ++k) {
      if (std::abs(features[k]) <= data_.largest) continue;
      detail::require(std::isfinite(features[k]), data_.axes.empty() ? "feature " : "colour ", k % columns,
                      " of variable ", data_.first + k / columns, std::isnan(features[k]) ? " is NaN" : " is infinite");
      data_.largest = std::abs(features[k]);
    }
    data_.stored = std::make_shared<const std::vector<double>>(std::move(features));
  }

  detail::KernelData data_;
};

inline const detail::KernelData& detail::data_of(const GaussianKernel& kernel) { return kernel.data_; }

}  // namespace quadrille
