// View selection: 200,000 triangles each choose among about 16 of 300 views, and neighbours that differ pay 1. One run
// on one thread, so that the peak memory is its own. Times are of the processor, and include building the graph.
//
//   bench_mesh [SECONDS [FILE]]    `minimize` with that time limit; with 0 or nothing, `expansion`
//
// FILE stands in for the generated mesh. It holds 32-bit values: the counts of faces, views, candidates and edges;
// where each face's candidates start, and where the last ends; each candidate's view; its cost, as a float; each edge's
// faces.
#include <sys/resource.h>

#include <ctime>
#include <iomanip>
#include <iostream>
#include <random>

#include "common/files.hpp"
#include "quadrille/solve/minimize.hpp"

namespace {

namespace qd = quadrille;

struct Mesh {
  std::vector<std::int32_t> starts = {0}, views = {}, edges = {};
  std::vector<float> costs = {};
};

/// Two triangles in each cell of a square. A camera sees a disc of it, but for where a smooth random field hides it.
Mesh generate_mesh() {
  constexpr int side = 316, views = 300, knots = 40;
  constexpr double reach = 0.16;
  std::mt19937 random(0);
  std::uniform_real_distribution<double> uniform;
  std::normal_distribution<double> noise(0.15, 0.12);
  const Eigen::Array2Xd cameras = Eigen::Array2Xd::NullaryExpr(2, views, [&] { return 1.16 * uniform(random) - 0.08; });
  const Eigen::ArrayXXd fields = Eigen::ArrayXXd::NullaryExpr(knots, knots * views, [&] { return uniform(random); });
  const auto is_clear = [&](int view, const Eigen::Array2d& centre) {
    const Eigen::Array2i knot = (centre * (knots - 1)).cast<int>();
    const Eigen::Array2d past = centre * (knots - 1) - knot.cast<double>();
    const Eigen::Matrix2d corners = fields.block<2, 2>(knot[0], view * knots + knot[1]);
    return Eigen::Vector2d(1 - past[0], past[0]).dot(corners * Eigen::Vector2d(1 - past[1], past[1])) > 0.25;
  };
  Mesh mesh;
  for (int face = 0; face < 2 * side * side; ++face) {
    const int row = face / 2 / side, column = face / 2 % side;
    const Eigen::Array2d centre = (Eigen::Array2d(column, row) + (face % 2 == 0 ? 0.33 : 0.67)) / side;
    for (int view = 0; view < views; ++view) {
      const double distance = (centre - cameras.col(view)).matrix().norm();
      if (distance >= reach || !is_clear(view, centre)) continue;
      mesh.views.push_back(view);
      mesh.costs.push_back(static_cast<float>(std::clamp(0.7 * distance / reach + noise(random), 0.0, 1.0)));
    }
    mesh.starts.push_back(static_cast<std::int32_t>(mesh.views.size()));
    if (face % 2 == 0 || column + 1 < side) mesh.edges.insert(mesh.edges.end(), {face, face + 1});
    if (face % 2 == 1 && row + 1 < side) mesh.edges.insert(mesh.edges.end(), {face, face + 2 * side - 1});
  }
  return mesh;
}

Mesh read_mesh(const std::string& path) {
  std::ifstream in = program::open_input(path);
  const auto read = [&]<class Number>(std::vector<Number>& numbers, std::size_t count) {
    numbers.resize(count);
    in.read(reinterpret_cast<char*>(numbers.data()), static_cast<std::streamsize>(count * sizeof(Number)));
    qd::detail::require(in.good(), path, " is cut off");
  };
  std::vector<std::uint32_t> counts;
  read(counts, 4);
  Mesh mesh;
  read(mesh.starts, counts[0] + std::size_t{1});
  read(mesh.views, counts[2]);
  read(mesh.costs, counts[2]);
  read(mesh.edges, std::size_t{2} * counts[3]);
  const bool fits =
      std::ranges::is_sorted(mesh.starts) && mesh.starts[0] == 0 && mesh.starts.back() == std::ssize(mesh.views);
  qd::detail::require(fits, path, ": the starts do not fit the candidates");
  return mesh;
}

qd::FactorGraph<float> graph_of(const Mesh& mesh) {
  qd::FactorGraph<float> graph;
  for (std::size_t face = 0; face + 1 < mesh.starts.size(); ++face) {
    const auto views = mesh.views.begin();
    graph.add_variable(qd::Candidates(std::vector<double>(views + mesh.starts[face], views + mesh.starts[face + 1])));
  }
  graph.set_unaries(mesh.costs);
  graph.add_factors(graph.add_potential(qd::Potts(2)), mesh.edges);
  return graph;
}

}  // namespace

int main(int argc, char** argv) try {
  const double limit = argc > 1 ? std::stod(argv[1]) : 0;
  Mesh mesh = argc > 2 ? read_mesh(argv[2]) : generate_mesh();
  const auto seconds = [start = std::clock()] { return static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC; };
  const qd::FactorGraph<float> graph = graph_of(std::exchange(mesh, {}));

  std::cout << std::fixed << std::setprecision(2);
  double next = 0;
  const auto watch = [&](const qd::Progress& now) {
    if (seconds() < next) return true;
    std::cout << seconds() << " s  " << now.energy << "  " << now.stage << '\n';
    next = seconds() + 0.1;
    return true;
  };
  const qd::Solution found = limit > 0 ? qd::minimize(graph, {.threads = 1, .time_limit = limit, .progress = watch})
                                       : qd::expansion(graph, {.threads = 1, .progress = watch});
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  std::cout << "energy " << found.energy << ", bound " << found.lower_bound << ", " << seconds() << " s, "
            << usage.ru_maxrss / 1024 << " MiB, by";
  for (const std::string& method : found.methods) std::cout << ' ' << method;
  std::cout << '\n';
} catch (const std::exception& error) {
  std::cerr << "bench_mesh: " << error.what() << '\n';
  return 2;
}
