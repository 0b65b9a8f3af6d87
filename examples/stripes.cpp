#include <iostream>
#include <quadrille/learn/levels.hpp>
#include <quadrille/passing/bp.hpp>

namespace qd = quadrille;

int main() {
  // Vertical stripes, with 40% of the pixels replaced by a coin.
  qd::Image<int> clean(64, 64);
  for (int x = 0; x < 64; ++x) clean.col(x) = x / 3 % 2;
  const qd::Image<int> noisy = qd::add_noise(clean, /*levels=*/2, 0.4);

  // Each pixel pays 1 to differ from what was seen.
  const qd::Grid grid(64, 64);
  qd::FactorGraph<float> graph(grid.size(), /*labels=*/2);
  graph.set_unaries(grid, 0, noisy != 0);
  graph.set_unaries(grid, 1, noisy != 1);

  // Each 10 x 10 patch pays for its distance from the nearest of the six phases of the stripes.
  Eigen::ArrayXXd weights = Eigen::ArrayXXd::Ones(6, 200);  // a row per phase; a column per pixel and label
  for (int phase = 0; phase < 6; ++phase) {
    for (int i = 0; i < 100; ++i) weights(phase, 2 * i + clean(0, phase + i % 10)) = 0;
  }
  const qd::Deviations prior(qd::Shape(100, 2), /*offsets=*/Eigen::ArrayXd::Zero(6), weights);
  graph.add_factors(graph.add_potential(prior), grid.windows(10, 10), /*weight=*/0.3);

  const qd::Solution best = qd::belief_propagation(graph);
  const auto wrong = (grid.image(best.labels) != clean).count();
  std::cout << (noisy != clean).count() << " wrong pixels became " << wrong << ", at energy " << best.energy << '\n';
  return wrong < 40 ? 0 : 1;
}
