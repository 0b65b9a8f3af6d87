// Cleaning a network's soft segmentation with a dense CRF: its blurred and patchy classes snap to the image's edges.
// Given a file name, it also draws the image, the network's labels and the result as a .ppm image.
#include <array>
#include <fstream>
#include <iostream>
#include <quadrille/passing/mean_field.hpp>
#include <random>

namespace qd = quadrille;

constexpr int rows = 192, columns = 256, classes = 5;
constexpr std::array<std::array<int, 3>, classes> palette = {
    {{140, 185, 225}, {95, 150, 70}, {245, 210, 90}, {175, 85, 65}, {40, 90, 60}}};

/// Sky, a hill, the sun, a house and a fir.
qd::Label scene(double y, double x) {
  if (y > 40 && y < 165 && std::abs(x - 195) < 4 + (y - 40) / 8 + std::fmod(y - 40, 25) * 0.7) return 4;
  if (y < 160 && std::abs(x - 85) < (y < 110 ? 1.4 * (y - 72) : 38)) return 3;
  if (std::hypot(y - 36, x - 44) < 20 + 4 * std::cos(10 * std::atan2(y - 36, x - 44))) return 2;
  return y > 135 + 10 * std::sin(x / 30) ? 1 : 0;
}

void draw(const char* path, const qd::Image<std::uint8_t>& image, const qd::Labels& before, const qd::Labels& after) {
  std::ofstream out(path, std::ios::binary);
  out << "P6 " << 3 * columns << ' ' << rows << " 255\n";
  for (int place = 0; place < 3 * rows * columns; ++place) {
    const int panel = place / columns % 3, pixel = place / (3 * columns) * columns + place % columns;
    for (int c = 0; c < 3; ++c)
      out.put(static_cast<char>(panel == 0 ? image(pixel, c) : palette[(panel == 1 ? before : after)[pixel]][c]));
  }
}

int main(int argc = 1, char** argv = nullptr) {
  // The stand-in for a network scores the classes at every 12th pixel, with noise, and interpolates between those.
  constexpr int stride = 12, across = columns / stride + 2;
  std::mt19937 random(1);
  Eigen::ArrayXXf coarse((rows / stride + 2) * across, classes);
  for (int k = 0; k < coarse.size(); ++k) {
    const std::div_t site = std::div(k / classes, across);
    const bool seen = scene(site.quot * stride, site.rem * stride) == k % classes;
    coarse(k / classes, k % classes) = (seen ? 2.0F : 0.0F) + static_cast<float>(random() % 300) / 100;
  }

  const qd::Grid grid(rows, columns);
  qd::Image<std::uint8_t> image(grid.size(), 3);  // A row for each pixel.
  qd::Image<float> scores(grid.size(), classes);
  qd::Labels truth(grid.size()), network(grid.size());
  for (qd::Variable pixel = 0; pixel < grid.size(); ++pixel) {
    const int y = pixel / columns, x = pixel % columns, site = y / stride * across + x / stride;
    truth[pixel] = scene(y, x);
    for (int c = 0; c < 3; ++c) image(pixel, c) = palette[truth[pixel]][c] - 30 + static_cast<int>(random() % 40);
    const float down = static_cast<float>(y % stride) / stride, right = static_cast<float>(x % stride) / stride;
    const auto along = [&](int from, int l) { return std::lerp(coarse(from, l), coarse(from + 1, l), right); };
    for (int l = 0; l < classes; ++l) scores(pixel, l) = std::lerp(along(site, l), along(site + across, l), down);
    scores.row(pixel).maxCoeff(&network[pixel]);
  }

  // A cost is minus a score, or minus the logarithm of a probability.
  qd::FactorGraph<float> graph(grid.size(), classes);
  graph.set_unaries(-scores);
  const auto smooth = qd::GaussianKernel::spatial(grid, /*width=*/2, /*weight=*/2);
  const auto edges = qd::GaussianKernel::bilateral(grid, image, /*width=*/40, /*colour_width=*/13, /*weight=*/6);
  const qd::Labels cleaned = qd::mean_field(graph, {.kernels = {smooth, edges}, .max_iterations = 5}).labels;

  const auto before = (network != truth).count(), after = (cleaned != truth).count();
  std::cout << before << " wrong pixels became " << after << '\n';
  if (argc > 1) draw(argv[1], image, network, cleaned);
  return 20 * after < before ? 0 : 1;
}
