// Times max-flow beside Boykov and Kolmogorov's (Debian's libmaxflow), QPBO, and the transformations.
//
//   bench_maxflow [Google Benchmark flags] [IMAGE TRIMAP]... [NETWORK.bin]...
//
// Each image gives a 2-D graph with eight neighbours and a 3-D one with six, whose slices pan over the image with fresh
// noise. `colours` has a colour term at each pixel; `seeds` has only the trimap's hard ones, and so long paths. Both
// solvers build their graph and solve it in turn, in memory that the process has already touched.
//
// A .bin file holds 32-bit integers: nodes, edges; each node's capacity from the source and to the sink; each edge's
// two ends, capacity and reverse capacity. It is built and solved on one thread and on two, in fresh memory.
#include <benchmark/benchmark.h>
#include <malloc.h>
#include <maxflow-3.0/maxflow/graph.h>

#include <filesystem>
#include <fstream>
#include <random>

#include "quadrille/cut/grid_flow.hpp"
#include "quadrille/cut/qpbo.hpp"
#include "quadrille/transform/binary.hpp"
#include "segment/colour_model.hpp"
#include "segment/trimap.hpp"
#include "threads.hpp"

namespace {

namespace qd = quadrille;

struct Network {
  struct Edge {
    int from, to, capacity, reverse_capacity;
  };
  std::vector<std::array<int, 2>> terminals;
  std::vector<Edge> edges;
  std::vector<Eigen::Index> extents;     // if it is known to be a grid,
  std::vector<std::vector<int>> shifts;  // with these edges
};

int rounded(double value) { return static_cast<int>(std::lround(value)); }

/// One slice is the image itself. More are windows on it at a third of its size.
Network segmentation_network(const program::ColourImage& image, const segment::Trimap& trimap, int slices,
                             bool colours) {
  const int step = slices > 1 ? 3 : 1;
  const qd::Grid grid(slices, image.rows() / step, image.cols() / step);
  const std::array models = {segment::ColourModel(image, trimap.samples[0]),
                             segment::ColourModel(image, trimap.samples[1])};
  std::mt19937 random(1);
  std::normal_distribution<float> noise(0, 4);
  std::vector<program::Colour> voxels;
  Network network;
  for (int v = 0; v < grid.size(); ++v) {
    const int z = v / grid.columns() / grid.extents()[1];
    const int y = std::min<int>(image.rows() - 1, v / grid.columns() % grid.extents()[1] * step + z / 2);
    const int x = std::min<int>(image.cols() - 1, v % grid.columns() * step + z);
    voxels.emplace_back(image(y, x) + program::Colour::Constant(slices > 1 ? noise(random) : 0));
    const auto cost = [&](int side) {
      return trimap.known[1 - side](y, x) ? 100'000 : (colours ? rounded(10 * models[side].cost(voxels.back())) : 0);
    };
    network.terminals.push_back({cost(0), cost(1)});
  }
  using Shifts = std::vector<std::vector<int>>;
  double mean = 0;
  const auto contrast = [&](const Network::Edge& edge) {
    return (voxels[edge.from] - voxels[edge.to]).matrix().squaredNorm();
  };
  network.extents.assign(grid.extents().begin(), grid.extents().end());
  network.shifts =
      slices > 1 ? Shifts{{0, 0, 1}, {0, 1, 0}, {1, 0, 0}} : Shifts{{0, 0, 1}, {0, 1, 0}, {0, 1, 1}, {0, 1, -1}};
  for (const auto& shift : network.shifts) {
    const qd::Stencil pairs = grid.pairs(shift);
    for (std::size_t k = 0; k < pairs.size(); ++k) {
      mean += contrast(
          network.edges.emplace_back(Network::Edge{pairs.origin(k), pairs.origin(k) + pairs.deltas()[1], 0, 0}));
    }
  }
  mean = 1 + mean / static_cast<double>(network.edges.size());
  for (Network::Edge& edge : network.edges) {
    edge.capacity = edge.reverse_capacity = 1 + rounded(500 * std::exp(-contrast(edge) / (2 * mean)));
  }
  std::ranges::stable_sort(network.edges, {}, &Network::Edge::from);
  return network;
}

template <class Work>
double seconds_of(Work work) {
  const qd::detail::Run clock(1, qd::infinity, {});
  work();
  return clock.seconds();
}

qd::MaxFlow<int> build(const Network& network) {
  qd::MaxFlow<int> graph(std::ssize(network.terminals), network.edges.size());
  for (int v = 0; v < graph.node_count(); ++v) graph.set_terminals(v, network.terminals[v][0], network.terminals[v][1]);
  for (const auto& [from, to, capacity, reverse] : network.edges) graph.add_edge(from, to, capacity, reverse);
  return graph;
}

/// How much faster than from the start it goes on, once a random 1% of the nodes have the terminals of others.
double speedup_of_solving_again(Network network) {
  qd::MaxFlow<int> graph = build(network);
  graph.solve({.threads = 1});
  std::mt19937 random(1);
  std::uniform_int_distribution<int> any(0, graph.node_count() - 1);
  const double again = seconds_of([&] {
    for (int k = 0; k < graph.node_count() / 100; ++k) {
      const int v = any(random);
      network.terminals[v] = network.terminals[any(random)];
      graph.set_terminals(v, network.terminals[v][0], network.terminals[v][1]);
    }
    graph.solve({.threads = 1});
  });
  return seconds_of([&] { build(network).solve({.threads = 1}); }) / again;
}

/// The least seconds to build and solve it as a `GridFlow`, from arrays that are at hand, or NaN if the value differs.
double seconds_as_grid(const Network& network, std::int64_t value) {
  const qd::Grid grid(0, network.extents);
  std::array<std::vector<int>, 2> terminals;
  for (const auto& both : network.terminals) {
    for (const int k : {0, 1}) terminals[k].push_back(both[k]);
  }
  std::vector<std::vector<int>> capacities;
  for (const auto& shift : network.shifts) {
    const int gap = grid.pairs(shift).deltas()[1];
    capacities.emplace_back();
    for (const Network::Edge& edge : network.edges) {
      if (edge.to - edge.from == gap) capacities.back().push_back(edge.capacity);
    }
  }
  bool agrees = true;
  const auto solve = [&] {
    qd::GridFlow<int> graph(grid, network.shifts);
    graph.set_terminals(terminals[0], terminals[1]);
    for (std::size_t k = 0; k < capacities.size(); ++k)
      graph.set_edges(network.shifts[k], capacities[k], capacities[k]);
    agrees = agrees && graph.solve({.threads = 1}).value == value;
  };
  const double seconds = std::min({seconds_of(solve), seconds_of(solve), seconds_of(solve)});
  return agrees ? seconds : std::nan("");
}

void race(benchmark::State& state, const Network& network) {
  const auto nodes = static_cast<int>(network.terminals.size());
  double ours = qd::infinity;
  double theirs = qd::infinity;
  std::array<std::int64_t, 2> values{};
  const auto solve_ours = [&] { values[0] = build(network).solve({.threads = 1}).value; };
  const auto solve_theirs = [&] {
    maxflow::Graph<int, int, int> graph(nodes, static_cast<int>(network.edges.size()));
    graph.add_node(nodes);
    for (int v = 0; v < nodes; ++v) graph.add_tweights(v, network.terminals[v][0], network.terminals[v][1]);
    for (const auto& [from, to, capacity, reverse] : network.edges) graph.add_edge(from, to, capacity, reverse);
    values[1] = graph.maxflow();
  };
  for ([[maybe_unused]] auto turn : state) {
    theirs = std::min(theirs, seconds_of(solve_theirs));
    ours = std::min(ours, seconds_of(solve_ours));
    state.SetIterationTime(ours);
  }
  if (values[0] != values[1]) state.SkipWithError("the cut values differ");
  state.counters = {{"best_ms", 1e3 * ours}, {"peer_ms", 1e3 * theirs}, {"speedup", theirs / ours}};
  state.counters["grid_ms"] = 1e3 * seconds_as_grid(network, values[0]);
  state.counters["again_speedup"] = speedup_of_solving_again(network);
}

void add_races(const std::string& image_path, const std::string& trimap_path) {
  const program::ColourImage image = program::read_colour(image_path);
  const segment::Trimap trimap = segment::read_trimap(trimap_path, image);
  for (const int slices : {1, 24}) {
    for (const bool colours : {true, false}) {
      const std::string name = qd::detail::text("max_flow/", std::filesystem::path(image_path).stem().string(),
                                                slices > 1 ? "/3d" : "/2d", colours ? "/colours" : "/seeds");
      const auto run = [=](benchmark::State& state) {
        race(state, segmentation_network(image, trimap, slices, colours));
      };
      benchmark::RegisterBenchmark(name.c_str(), run)->UseManualTime()->Iterations(3)->Unit(benchmark::kMillisecond);
    }
  }
}

Network read_network(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  file.exceptions(std::ios::failbit);
  const auto read = [&](auto& items) {
    file.read(reinterpret_cast<char*>(items.data()), static_cast<std::streamsize>(items.size() * sizeof items[0]));
  };
  std::array<int, 2> sizes{};
  read(sizes);
  Network network;
  network.terminals.resize(sizes[0]);
  network.edges.resize(sizes[1]);
  read(network.terminals);
  read(network.edges);
  return network;
}

void add_network_file(const std::filesystem::path& path) {
  const auto run = [=](benchmark::State& state) {
    const Network network = read_network(path);
    std::int64_t value = 0;
    for ([[maybe_unused]] auto turn : state)
      value = build(network).solve({.threads = static_cast<int>(state.range(0))}).value;
    state.SetLabel(qd::detail::text("flow ", value));
  };
  bench::add_on_one_thread_and_two("network/" + path.stem().string(), run);
}

/// A 512 x 512 grid with a table for each edge: random ones if `field` is 0, else a spin glass with unaries up to it.
qd::FactorGraph<double> binary_grid(int field) {
  constexpr int side = 512;
  std::mt19937 random(1);
  const auto uniform = [&](double low, double high) { return std::uniform_real_distribution(low, high)(random); };
  qd::FactorGraph<double> graph(side * side, 2);
  for (int k = 0; k < 2 * side * side; ++k) graph.set_unary(k / 2, k % 2, uniform(0, field > 0 ? field : 100));
  for (int v = 0; v < side * side; ++v) {
    for (const int step : {1, side}) {
      if (step == 1 ? v % side == side - 1 : v + side >= side * side) continue;
      const double coupling = uniform(-100, 100);
      qd::PairCosts costs = {0, coupling, coupling, 0};
      if (field == 0) std::ranges::generate(costs, [&] { return uniform(0, 100); });
      graph.add_factor(graph.add_table(std::array{2, 2}, costs), {v, v + step});
    }
  }
  return graph;
}

void roof_dual(benchmark::State& state) {
  const qd::FactorGraph<double> graph = binary_grid(static_cast<int>(state.range(0)));
  qd::QpboSolution found;
  for ([[maybe_unused]] auto turn : state) found = qd::qpbo(graph, {.probe = state.range(1) != 0, .threads = 1});
  state.counters["unlabelled"] = static_cast<double>((found.persistent < 0).count());
  state.SetLabel(qd::detail::text("bound ", std::fixed, found.lower_bound));
}
BENCHMARK(roof_dual)
    ->ArgNames({"field", "probe"})
    ->ArgsProduct({{0, 400, 200, 100}, {0}})
    ->ArgsProduct({{0, 400}, {1}})
    ->Unit(benchmark::kMillisecond);

std::size_t term_count(const qd::BinaryGraph& reduced) { return reduced.graph.term_count(); }
std::size_t term_count(const qd::MultilabelGraph& reduced) { return reduced.graph.factor_count(); }

/// Ten deviation functions on each 5 x 5 patch of an image 100 pixels wide, at two heights.
template <class Transform>
void add_transformation(const std::string& name, Transform transform) {
  const auto run = [=](benchmark::State& state) {
    const qd::Grid grid(state.range(0), 100);
    qd::FactorGraph<double> graph(grid.size(), 2);
    const qd::Deviations patch(qd::Shape(25, 2), Eigen::ArrayXd::Zero(10), Eigen::ArrayXXd::Random(10, 50), 1);
    graph.add_factors(graph.add_potential(patch), grid.windows(5, 5));
    double terms = 0;
    for ([[maybe_unused]] auto turn : state) {
      const std::size_t before = mallinfo2().uordblks;
      const auto reduced = transform(graph);
      terms = static_cast<double>(term_count(reduced));
      state.counters["bytes_per_term"] = static_cast<double>(mallinfo2().uordblks - before) / terms;
    }
    state.counters["terms"] = terms;
    state.counters["time_per_term"] = {terms,
                                       benchmark::Counter::kIsIterationInvariantRate | benchmark::Counter::kInvert};
  };
  benchmark::RegisterBenchmark(("transform/" + name).c_str(), run)->Arg(44)->Arg(404)->Unit(benchmark::kMillisecond);
}

}  // namespace

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  const int arguments = argc;
  while (argc > 1 && std::string_view(argv[argc - 1]).ends_with(".bin")) --argc;
  for (int k = argc; k < arguments; ++k) add_network_file(argv[k]);
  if (argc == arguments) {
    // Keeps freed memory, so that neither the larger solver nor the larger size pays more for the kernel's page faults.
    mallopt(M_MMAP_MAX, 0);
    mallopt(M_TRIM_THRESHOLD, -1);
  }
  add_transformation("multilabel", [](const auto& graph) { return qd::to_multilabel(graph); });
  for (const auto& [name, form] : {std::pair{"type1", qd::Reduction::type1},
                                   {"type2", qd::Reduction::type2},
                                   {"selector", qd::Reduction::selector}}) {
    add_transformation(name, [reduction = form](const auto& graph) { return qd::to_qpbf(graph, reduction); });
  }
  if (argc < 3)
    add_races(QUADRILLE_SOURCE_DIR "/docs/images/coffee.jpg", QUADRILLE_SOURCE_DIR "/docs/images/coffee-trimap.png");
  for (int k = 1; k + 1 < argc; k += 2) add_races(argv[k], argv[k + 1]);
  benchmark::RunSpecifiedBenchmarks();
}
