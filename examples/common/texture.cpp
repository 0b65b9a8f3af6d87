#include "common/texture.hpp"

#include <algorithm>
#include <cmath>

namespace program {
namespace {

using Greys = quadrille::Image<float>;

/// Blurs down the columns, with the image mirrored at its first and last rows. Returns the result transposed.
Greys blur_and_transpose(const Greys& image, double sigma) {
  const Eigen::Index reach = std::lround(4 * sigma);
  const Eigen::Index period = std::max<Eigen::Index>(1, 2 * (image.rows() - 1));
  Greys sums = Greys::Zero(image.rows(), image.cols());
  double total = 0;
  for (Eigen::Index step = -reach; step <= reach; ++step) {
    const double weight = std::exp(-0.5 * std::pow(static_cast<double>(step) / sigma, 2));
    total += weight;
    for (Eigen::Index y = 0; y < image.rows(); ++y) {
      const Eigen::Index source = std::abs(y + step) % period;
      sums.row(y) += static_cast<float>(weight) * image.row(std::min(source, period - source));
    }
  }
  return sums.transpose() / static_cast<float>(total);
}

Greys blur(const Greys& image, double sigma) { return blur_and_transpose(blur_and_transpose(image, sigma), sigma); }

/// Each of `rows` new rows is the mean of what it covers. Returns the result transposed.
Greys resize_and_transpose(const Greys& image, Eigen::Index rows) {
  Greys means = Greys::Zero(rows, image.cols());
  // In units of which an old row has `rows`, and a new one `image.rows()`.
  for (Eigen::Index start = 0, end = 0; start < rows * image.rows(); start = end) {
    const Eigen::Index from = start / rows;
    const Eigen::Index to = start / image.rows();
    end = std::min((from + 1) * rows, (to + 1) * image.rows());
    means.row(to) += static_cast<float>(end - start) / static_cast<float>(image.rows()) * image.row(from);
  }
  return means.transpose();
}

}  // namespace

Greys reduced_texture(const std::string& path) {
  return resize_and_transpose(resize_and_transpose(blur(read_grey(path), 1.5), 256), 256);
}

quadrille::Image<quadrille::Label> binary_texture(const std::string& path) {
  const Greys grey = reduced_texture(path);
  return (grey > blur(grey, 12)).cast<quadrille::Label>();
}

}  // namespace program
