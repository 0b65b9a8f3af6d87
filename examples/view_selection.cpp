// Texturing a mesh: each triangle of a sphere takes its colour from one of the cameras that see it, with few seams.
// Given a file name, it also draws the result as a .ppm image.
#include <array>
#include <fstream>
#include <iostream>
#include <numbers>
#include <quadrille/cut/moves.hpp>
#include <quadrille/potentials/pairwise.hpp>
#include <random>

namespace qd = quadrille;

constexpr int rings = 40, sectors = 80, views = 60;  // Each cell between rings and sectors is two triangles.
constexpr double pi = std::numbers::pi;

Eigen::Vector3d direction(double height, double longitude) {
  const double radius = std::sqrt(1 - height * height);
  return {radius * std::cos(longitude), radius * std::sin(longitude), height};
}

/// The sphere under two labellings, side by side, with a colour for each view.
void draw(const char* path, const qd::FactorGraph<float>& mesh, const qd::Labels& left, const qd::Labels& right) {
  constexpr int side = 360;
  std::ofstream out(path, std::ios::binary);
  out << "P6 " << 2 * side << ' ' << side << " 255\n";
  for (int pixel = 0; pixel < 2 * side * side; ++pixel) {
    const std::div_t place = std::div(pixel, 2 * side);
    const double x = 2.1 * (place.rem % side + 0.5) / side - 1.05, y = 2.1 * (place.quot + 0.5) / side - 1.05;
    if (x * x + y * y >= 1) {
      out << "\xFF\xFF\xFF";
      continue;
    }
    const std::array at = {std::acos(y) / pi * rings, std::acos(x / std::sqrt(1 - y * y)) / pi * sectors / 2};
    const auto ring = static_cast<int>(at[0]), sector = static_cast<int>(at[1]);
    const qd::Variable face = 2 * (ring * sectors + sector) + (at[0] - ring + at[1] - sector > 1 ? 1 : 0);
    const auto view = static_cast<unsigned>(mesh.value(face, (place.rem < side ? left : right)[face]));
    const unsigned colour = (view + 3) * (view + 3) * (view + 3) * 2654435761U;
    for (const unsigned shift : {8U, 16U, 24U}) out.put(static_cast<char>(70 + (colour >> shift) % 170));
  }
}

int main(int argc = 1, char** argv = nullptr) {
  // A face lists the views that see it. A view costs more if it is oblique, or by chance blurred.
  std::mt19937 random(1);
  qd::FactorGraph<float> mesh;
  std::vector<float> costs;
  qd::Labels cheapest(2 * rings * sectors);
  for (int cell = 0; cell < rings * sectors; ++cell) {
    const auto [ring, sector] = std::pair(cell / sectors, cell % sectors);
    for (const double offset : {1.0 / 3, 2.0 / 3}) {
      const auto normal = direction(std::cos((ring + offset) * pi / rings), (sector + offset) * 2 * pi / sectors);
      std::vector<double> seen;
      for (int view = 0; view < views; ++view) {
        const double facing = normal.dot(direction((2 * view + 1.0) / views - 1, 2.4 * view));
        if (facing < 0.5) continue;
        seen.push_back(view);
        costs.push_back(static_cast<float>(2 * (1 - facing) + static_cast<double>(random() % 1000) / 2000));
      }
      const qd::Variable face = mesh.add_variable(qd::Candidates(seen));
      const auto own = std::span(costs).last(seen.size());
      cheapest[face] = static_cast<qd::Label>(std::ranges::min_element(own) - own.begin());
    }
  }
  mesh.set_unaries(costs);

  // Potts compares the views themselves, wherever they stand in the two lists.
  const qd::PotentialId seam = mesh.add_potential(qd::Potts(views));
  for (int cell = 0; cell < rings * sectors; ++cell) {
    mesh.add_factor(seam, {2 * cell, 2 * cell + 1});
    mesh.add_factor(seam, {2 * cell + 1, 2 * (cell - cell % sectors + (cell + 1) % sectors)});
    if (cell >= sectors) mesh.add_factor(seam, {2 * (cell - sectors) + 1, 2 * cell});
  }

  const qd::Solution best = qd::expansion(mesh);
  const auto seams = [&](const qd::Labels& labels) {
    int count = 0;
    mesh.for_each_factor([&](const qd::Factor<float>& edge) {
      count += edge.cost(std::array{labels[edge.scope[0]], labels[edge.scope[1]]}) > 0 ? 1 : 0;
    });
    return count;
  };
  std::cout << seams(cheapest) << " seams became " << seams(best.labels) << ", at energy " << best.energy << '\n';
  if (argc > 1) draw(argv[1], mesh, cheapest, best.labels);
  return 5 * seams(best.labels) < seams(cheapest) ? 0 : 1;
}
