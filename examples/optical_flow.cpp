// Optical flow: each pixel chooses among 15 x 15 displacements, and neighbours pay for the distance between theirs.
// Given a file name, it also draws the result as a .ppm image.
#include <array>
#include <fstream>
#include <iostream>
#include <quadrille/passing/trws.hpp>
#include <random>

namespace qd = quadrille;
using Colour = Eigen::Array3d;

constexpr int rows = 72, columns = 96, reach = 7;

/// Two discs move in front of a background, which is a disc that covers all.
struct Disc {
  double y, x, radius;
  int dy, dx;
  double brightness;
};
constexpr std::array<Disc, 3> scene = {{{28, 26, 17, 3, 6, 0.7}, {46, 70, 14, -5, -2, 0.3}, {0, 0, 999, -1, 1, 0.5}}};

const Disc& disc_at(int time, int y, int x) {
  return *std::ranges::find_if(scene, [&](const Disc& disc) {
    return std::hypot(y - disc.y - time * disc.dy, x - disc.x - time * disc.dx) < disc.radius;
  });
}

/// A frame with noise, row by row.
std::vector<Colour> frame(int time, std::mt19937& random) {
  std::vector<Colour> pixels(rows * columns);
  for (int pixel = 0; pixel < rows * columns; ++pixel) {
    const auto [y, x] = std::pair(pixel / columns, pixel % columns);
    const Disc& disc = disc_at(time, y, x);
    const double v = y - time * disc.dy, u = x - time * disc.dx;
    const Colour phase = Colour(0, 1, 2.5) + disc.radius;
    pixels[pixel] = disc.brightness + 0.15 * (0.5 * u + 3 * (0.23 * v + phase).sin()).sin() +
                    0.15 * (0.4 * v + 3 * (0.17 * u + 2 * phase).cos()).sin();
    for (double& channel : pixels[pixel]) channel += static_cast<double>(random() % 1001) / 6250 - 0.08;
  }
  return pixels;
}

/// The first frame and two flows, side by side and enlarged. Hue shows the direction, and its strength the speed.
void draw(const char* path, const std::vector<Colour>& first, const qd::FactorGraph<float>& graph,
          const std::array<qd::Labels, 2>& flows) {
  constexpr int zoom = 3, width = 3 * columns * zoom;
  std::ofstream out(path, std::ios::binary);
  out << "P6 " << width << ' ' << rows * zoom << " 255\n";
  for (int k = 0; k < width * rows * zoom; ++k) {
    const int panel = k % width / zoom / columns, pixel = k / width / zoom * columns + k % width / zoom % columns;
    Colour colour = first[pixel];
    if (panel > 0) {
      const qd::Label label = flows[panel - 1][pixel];
      const double dy = graph.value(pixel, label, 0) / reach, dx = graph.value(pixel, label, 1) / reach;
      colour = 0.65 + dx * Colour(0.4, -0.2, -0.2) + dy * Colour(0, 0.35, -0.35);
    }
    for (const double channel : colour) out.put(static_cast<char>(std::lround(255 * std::clamp(channel, 0.0, 1.0))));
  }
}

int main(int argc = 1, char** argv = nullptr) {
  std::mt19937 random(1);
  const std::vector<Colour> first = frame(0, random), second = frame(1, random);

  // A displacement costs the difference in colour, up to a limit for what becomes hidden or leaves the frame.
  const qd::Grid grid(rows, columns);
  const qd::Candidates displacements = qd::Candidates::box({-reach, -reach}, {reach, reach});
  qd::FactorGraph<float> graph(grid.size(), displacements);
  qd::Labels cheapest = qd::Labels::Zero(grid.size());
  for (qd::Variable pixel = 0; pixel < grid.size(); ++pixel) {
    for (qd::Label l = 0; l < displacements.size(); ++l) {
      const int y = pixel / columns + static_cast<int>(graph.value(pixel, l, 0));
      const int x = pixel % columns + static_cast<int>(graph.value(pixel, l, 1));
      const bool inside = y >= 0 && y < rows && x >= 0 && x < columns;
      graph.set_unary(pixel, l, inside ? std::min((first[pixel] - second[grid(y, x)]).abs().sum(), 0.5) : 0.3);
      if (graph.unary(pixel, l) < graph.unary(pixel, cheapest[pixel])) cheapest[pixel] = l;
    }
  }

  // The distance is |dy - dy'| + |dx - dx'|, up to 4. On a box, its messages take time linear in the 225 labels.
  const qd::PotentialId smooth = graph.add_potential(qd::TruncatedLinear(displacements.size(), /*limit=*/4));
  graph.add_factors(smooth, grid.pairs({0, 1}), 0.1);
  graph.add_factors(smooth, grid.pairs({1, 0}), 0.1);
  const qd::Solution best = qd::trws(graph, {.max_iterations = 16, .gap = 0.001});

  // What a disc is about to cover has no match to find.
  const auto wrong = [&](const qd::Labels& labels) {
    int count = 0;
    for (qd::Variable pixel = 0; pixel < grid.size(); ++pixel) {
      const Disc& truth = disc_at(0, pixel / columns, pixel % columns);
      if (&disc_at(1, pixel / columns + truth.dy, pixel % columns + truth.dx) != &truth) continue;
      count += graph.value(pixel, labels[pixel], 0) != truth.dy || graph.value(pixel, labels[pixel], 1) != truth.dx;
    }
    return count;
  };
  std::cout << wrong(cheapest) << " wrong pixels of " << grid.size() << " became " << wrong(best.labels)
            << ", at energy " << best.energy << " with the bound " << best.lower_bound << '\n';
  if (argc > 1) draw(argv[1], first, graph, {cheapest, best.labels});
  return wrong(best.labels) < grid.size() / 50 ? 0 : 1;
}
