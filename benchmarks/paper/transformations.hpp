// Table 1: each transformation under each solver, on a toy texture and on a crop of a real one.
#pragma once

#include <iostream>

#include "quadrille/cut/qpbo.hpp"
#include "quadrille/passing/trws.hpp"
#include "quadrille/transform/binary.hpp"
#include "quadrille/transform/multilabel.hpp"
#include "texture.hpp"

namespace paper {

inline constexpr int crop = 30;

struct Problem {
  qd::FactorGraph<double> graph;
  Picture clean, noisy;
};

/// A dot in every 2 x 2 cell, so four patterns of 3 x 3. A wrong pixel costs 1, and any other patch 5.
[[nodiscard]] inline Problem toy_problem() {
  const auto dots = [](int side, int shift) -> Picture {
    return Picture::NullaryExpr(side, side, [=](auto y, auto x) { return y % 2 == shift / 2 && x % 2 == shift % 2; });
  };
  const qd::Grid grid(crop, crop);
  Problem problem{{grid.size(), 2}, dots(crop, 0), qd::add_noise(dots(crop, 0), 2, noise, 1)};
  for (const qd::Label label : {0, 1}) problem.graph.set_unaries(grid, label, problem.noisy != label);
  Picture patterns(4, 9);
  for (int shift = 0; shift < 4; ++shift) patterns.row(shift) = dots(3, shift).reshaped<Eigen::RowMajor>(1, 9);
  problem.graph.add_factors(problem.graph.add_potential(qd::Patterns(qd::Shape(9, 2), patterns, {0, 0, 0, 0}, 5)),
                            grid.windows(3, 3));
  return problem;
}

/// The learned shifts and 25 hard patterns of 5 x 5.
[[nodiscard]] inline Problem real_problem(const Texture& texture) {
  const qd::LearnOptions options{
      .noise = noise, .kind = qd::PriorKind::patterns, .patch = 5, .patterns = 25, .validation = texture.validation};
  const qd::TexturePrior prior = qd::learn_texture(texture.train, options).prior;
  qd::detail::require(std::min(texture.test.rows(), texture.test.cols()) >= crop, "the test image is under 30 x 30");
  const Picture noisy = texture.noisy.topLeftCorner(crop, crop);
  return {qd::to_factor_graph<double>(qd::texture_graph(prior, noisy)), texture.test.topLeftCorner(crop, crop), noisy};
}

class Comparison {
 public:
  explicit Comparison(Problem problem) : problem_(std::move(problem)) {
    for (const auto& [name, form] : {std::pair{"Type-I", qd::Reduction::type1}, {"Type-II", qd::Reduction::type2}}) {
      const qd::BinaryGraph binary = qd::to_qpbf(problem_.graph, form);
      pass_messages(name, qd::to_factor_graph<double>(binary.graph));
      for (const bool probe : {false, true}) {
        const qd::QpboSolution cut = qd::qpbo(binary.graph, {.probe = probe, .time_limit = probing_seconds});
        add(name, probe ? "QPBOP" : "QPBO", cut);
        rows_.back().unlabelled = (cut.persistent.head(crop * crop) < 0).cast<double>().mean();
      }
    }
    pass_messages("Multi-label", qd::to_multilabel(problem_.graph).graph);
    pass_messages("None", problem_.graph);
  }

  /// As in the paper, energies are scaled so that the highest is 100 and the best bound 0.
  void print(const std::string& title) const {
    double bound = -qd::infinity;
    double highest = -qd::infinity;
    for (const Row& row : rows_) {
      bound = std::max(bound, row.solution.lower_bound);
      if (!row.unlabelled) highest = std::max(highest, row.solution.energy);
    }
    const double unit = highest - bound <= 1e-9 * std::abs(highest) ? 1 : (highest - bound) / 100;
    const auto scaled = [&](double energy) { return std::isinf(energy) ? "" : fixed((energy - bound) / unit, 1); };
    std::cout << "\nTable 1, " << title << ". 0 is the energy " << fixed(bound, 2) << ", and 100 is "
              << fixed(highest, 2) << ".\n\n"
              << "| Transformation | Solver | Energy | Bound | Error | Unlabelled | Seconds | |\n"
              << "|---|---|---|---|---|---|---|---|\n";
    for (const Row& row : rows_) {
      const qd::Solution& solution = row.solution;
      std::cout << "| " << row.form << " | " << row.solver << " | " << (row.unlabelled ? "" : scaled(solution.energy))
                << " | " << scaled(solution.lower_bound) << " | " << (row.unlabelled ? "" : error(row)) << " | "
                << (row.unlabelled ? percent(*row.unlabelled, 0) : "") << " | " << fixed(solution.seconds, 3) << " | "
                << (solution.status == qd::Status::exact ? "proved"
                    : solution.stop == qd::Stop::time    ? "out of time"
                                                         : "")
                << " |\n";
    }
  }

  void draw(const std::string& path) const {
    std::vector pictures = {captioned("Clean", problem_.clean), captioned("Noisy", problem_.noisy)};
    for (const Row& row : rows_) {
      if (!row.unlabelled) pictures.push_back(captioned(row.form + ", " + row.solver + ": " + error(row), image(row)));
    }
    write_sheet(path, pictures, 4);
  }

 private:
  static constexpr double probing_seconds = 10;

  struct Row {
    std::string form, solver;
    qd::Solution solution;  // With the pixels alone, and their energy in the original graph.
    std::optional<double> unlabelled = {};
  };

  [[nodiscard]] static Picture image(const Row& row) { return qd::Grid(crop, crop).image(row.solution.labels); }
  [[nodiscard]] std::string error(const Row& row) const {
    return percent(qd::mean_absolute_error(image(row), problem_.clean));
  }

  void add(const std::string& form, const std::string& solver, qd::Solution solution) {
    qd::detail::require(solution.energy < qd::infinity, solver, " found no finite labelling under ", form);
    qd::reassess(solution, problem_.graph);
    rows_.push_back({form, solver, std::move(solution)});
  }

  void pass_messages(const std::string& form, const qd::FactorGraph<double>& graph) {
    add(form, "BP", qd::belief_propagation(graph, {.threads = 1}));
    add(form, "TRW", qd::trws(graph, {.threads = 1}));
  }

  Problem problem_;
  std::vector<Row> rows_;
};

inline void compare_transformations(const Texture& texture, const std::string& folder) {
  const Comparison toy(toy_problem());
  toy.print("toy texture");
  toy.draw(folder + "/table1-toy.png");
  const Comparison real(real_problem(texture));
  real.print("real texture");
  real.draw(folder + "/table1-real.png");
}

}  // namespace paper
