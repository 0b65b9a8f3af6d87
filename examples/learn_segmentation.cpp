// Learns the weights of a segmentation energy on some images, by each loss, and is scored on others.
#include <cmath>
#include <iomanip>
#include <iostream>
#include <random>

#include "quadrille/learn/weights.hpp"
#include "quadrille/potentials/pairwise.hpp"
#include "quadrille/solve/minimize.hpp"

namespace qd = quadrille;

constexpr int side = 24;

// A bright disc on a dark ground, under heavy noise. A second channel is noise alone, and should get little weight.
qd::LabelledExample noisy_disc(std::mt19937& random) {
  const auto uniform = [&] { return static_cast<double>(random()) / std::mt19937::max(); };
  const auto noise = [&] { return 1.2 * (uniform() + uniform() + uniform() - 1.5); };
  const double centre_y = 8 + 8 * uniform();
  const double centre_x = 8 + 8 * uniform();
  const double radius = 5 + 3 * uniform();

  const qd::Grid grid(side, side);
  qd::Labels truth(grid.size());
  std::vector<double> brightness(2 * grid.size());  // For each pixel, the cost of the ground and that of the disc.
  std::vector<double> distraction(2 * grid.size());
  for (int y = 0; y < side; ++y) {
    for (int x = 0; x < side; ++x) {
      const qd::Variable pixel = grid(y, x);
      truth[pixel] = std::hypot(y - centre_y, x - centre_x) < radius ? 1 : 0;
      brightness[2 * pixel + 1] = 0.5 - (truth[pixel] + noise());
      distraction[2 * pixel + 1] = 2 * noise();
    }
  }

  qd::FactorGraph<double> graph(grid.size(), /*labels=*/2);
  const qd::PotentialId differ = graph.add_potential(qd::Potts(2));
  graph.add_factors(differ, grid.pairs({0, 1}));  // Batch 0.
  graph.add_factors(differ, grid.pairs({1, 0}));  // Batch 1.
  return {qd::WeightedEnergy(graph, {{.unaries = brightness}, {.unaries = distraction}, {.batches = {0, 1}}}), truth};
}

// The share of pixels that the labelling of least energy gets wrong.
double error_of(const std::vector<qd::LabelledExample>& examples, const std::vector<double>& weights) {
  double wrong = 0;
  for (const auto& [energy, truth] : examples)
    wrong += static_cast<double>((qd::minimize(energy.at(weights)).labels != truth).count());
  const double error = wrong / (side * side * static_cast<double>(examples.size()));
  std::cout << std::fixed << std::setprecision(2) << "brightness " << weights[0] << ", distraction " << weights[1]
            << ", smoothness " << weights[2] << ": " << 100 * error << "% wrong\n";
  return error;
}

int main() {
  std::mt19937 random(1);
  std::vector<qd::LabelledExample> training;
  std::vector<qd::LabelledExample> held_out;
  for (int image = 0; image < 12; ++image) (image < 4 ? training : held_out).push_back(noisy_disc(random));

  std::cout << "Equal weights:  ";
  const double plain = error_of(held_out, {1, 1, 1});
  std::cout << "By likelihood:  ";
  const double likely = error_of(held_out, qd::learn_weights(training).weights);
  std::cout << "By margin:      ";
  const double wide = error_of(held_out, qd::learn_weights(training, {.loss = qd::Loss::margin}).weights);
  return std::max(likely, wide) < std::min(0.05, plain / 2) ? 0 : 1;
}
