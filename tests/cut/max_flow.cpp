#include "quadrille/cut/max_flow.hpp"

#include "quadrille/cut/grid_flow.hpp"
#include "support/catch.hpp"
#include "support/random_models.hpp"

namespace quadrille::test {
namespace {

/// A network beside a plain copy of its capacities, in which +inf is infinite.
template <class Capacity>
struct CheckedNetwork {
  struct Arc {
    int from, to;
    double forward, backward;
  };

  MaxFlow<Capacity> network;
  std::vector<std::array<double, 2>> terminals;
  std::vector<Arc> arcs;
  Dice dice;

  CheckedNetwork(unsigned seed, int nodes) : network(nodes), terminals(nodes), dice(seed, 0.06) {
    for (int v = 0; v < nodes; ++v) change_terminals(v);
  }

  double capacity() {
    const double drawn = dice.chance(0.3) ? 0 : std::abs(dice.cost()) * 3;
    return drawn == infinity ? drawn : static_cast<Capacity>(drawn);
  }
  static Capacity narrow(double value) {
    return value == infinity ? MaxFlow<Capacity>::infinite : static_cast<Capacity>(value);
  }
  int node() { return dice.between(0, network.node_count() - 1); }

  void change_terminals(int v) {
    terminals[v] = {capacity(), capacity()};
    network.set_terminals(v, narrow(terminals[v][0]), narrow(terminals[v][1]));
  }
  void join(int from, int to) {
    arcs.push_back({from, to, capacity(), capacity()});
    network.add_edge(from, to, narrow(arcs.back().forward), narrow(arcs.back().backward));
  }

  template <class Side>
  [[nodiscard]] double cut(Side on_source_side) const {
    double total = 0;
    for (int v = 0; v < std::ssize(terminals); ++v) total += terminals[v][on_source_side(v) ? 1 : 0];
    for (const Arc& arc : arcs) {
      if (on_source_side(arc.from) != on_source_side(arc.to)) {
        total += on_source_side(arc.from) ? arc.forward : arc.backward;
      }
    }
    return total;
  }

  /// A flow whose value is that of a cut proves both.
  double solve_and_check() {
    const auto flow = network.solve();
    if (flow.status == Status::infeasible) return infinity;
    const double tolerance = std::same_as<Capacity, float> ? 1e-5 : 1e-9;
    const double found = cut([&](int v) { return network.on_source_side(v); });
    CHECK_CLOSE(static_cast<double>(flow.value), found, tolerance);
    return found;
  }
};

/// One network in three forms: a `GridFlow`, a `MaxFlow` with the same numbers, and one whose nodes are numbered so
/// that no grid can be seen in it. Capacities are whole, so all types must agree exactly.
template <class Capacity>
struct ThreeForms {
  using Capacities = std::vector<Capacity>;

  Dice dice;
  GridFlow<Capacity> arrays;
  MaxFlow<Capacity> in_order, shuffled;
  std::vector<int> place;
  Capacities sources, sinks;
  std::vector<std::tuple<int, int, Capacity, Capacity>> edges;

  ThreeForms(unsigned seed, const Grid& grid, const std::vector<std::vector<int>>& shifts, double terminal_share)
      : dice(seed), arrays(grid, shifts), in_order(grid.size()), shuffled(grid.size()), place(grid.size()) {
    std::iota(place.begin(), place.end(), 0);
    for (int v = 1; v < grid.size(); ++v) std::swap(place[v], place[dice.between(std::max(0, v - 20), v)]);
    for (const std::vector<int>& shift : shifts) {
      const Stencil pairs = grid.pairs(shift);
      std::array<Capacities, 2> both;
      for (std::size_t k = 0; k < pairs.size(); ++k) {
        for (Capacities& one : both) one.push_back(dice.chance(0.01) ? arrays.infinite : capacity(9));
        join(pairs.origin(k), pairs.origin(k) + pairs.deltas()[1], both[0].back(), both[1].back());
      }
      arrays.set_edges(shift, both[0], both[1]);
    }
    sources = sinks = Capacities(grid.size());
    change_terminals(terminal_share);
  }

  Capacity capacity(int most) { return static_cast<Capacity>(std::max(0, dice.between(-2, most))); }

  void join(int u, int v, Capacity forward, Capacity backward) {
    edges.emplace_back(u, v, forward, backward);
    in_order.add_edge(u, v, forward, backward);
    shuffled.add_edge(place[u], place[v], forward, backward);
  }

  void change_terminals(double share) {
    for (int v = 0; v < std::ssize(place); ++v) {
      if (!dice.chance(share)) continue;
      sources[v] = dice.chance(0.02) ? arrays.infinite : capacity(40);
      sinks[v] = capacity(40);
      in_order.set_terminals(v, sources[v], sinks[v]);
      shuffled.set_terminals(place[v], sources[v], sinks[v]);
    }
    arrays.set_terminals(sources, sinks);
  }

  /// The cut has the flow's value, so both are optimal; and the residuals are those of a flow that fills it.
  void check(bool with_arrays = true) {
    const auto value = in_order.solve({.threads = 1}).value;
    CHECK(shuffled.solve({.threads = 2}).value == value);
    if (with_arrays) CHECK(arrays.solve({.threads = 2}).value == value);
    double cut = 0;
    int wrong = 0;
    for (int v = 0; v < std::ssize(place); ++v) {
      const bool side = in_order.on_source_side(v);
      cut += side ? sinks[v] : sources[v];
      wrong += side != shuffled.on_source_side(place[v]) || (with_arrays && side != arrays.on_source_side(v)) ? 1 : 0;
    }
    for (std::size_t e = 0; e < edges.size(); ++e) {
      const auto [u, v, forward, backward] = edges[e];
      if (in_order.on_source_side(u) == in_order.on_source_side(v)) continue;
      cut += in_order.on_source_side(u) ? forward : backward;
      wrong += in_order.on_source_side(u) && in_order.residual(e) != 0 ? 1 : 0;
    }
    CHECK(wrong == 0);
    CHECK(cut == static_cast<double>(value));
  }
};

}  // namespace

TEMPLATE_TEST_CASE("every form of max-flow gives the same cut, also after changes", "", std::int32_t, double) {
  using Shifts = std::vector<std::vector<int>>;
  const std::vector<std::pair<Grid, Shifts>> shapes = {
      {Grid(37, 41), {{0, 1}, {1, -1}, {1, 0}, {1, 1}}},
      {Grid(11, 13, 12), {{0, 0, -1}, {0, 1, 0}, {1, 0, 0}, {-1, 0, 2}}},
      {Grid(0, {5000}), {{1}}},
      {Grid(9, 2), {{0, 1}, {1, -1}, {0, -1}, {0, 5}, {1, 0}}},
      {Grid(1, 1), {{0, 1}}}};
  for (unsigned seed = 0; seed < model_count(20); ++seed) {
    INFO("seed " << seed);
    const auto& [grid, shifts] = shapes[seed % shapes.size()];
    ThreeForms<TestType> forms(seed, grid, shifts, seed % 2 == 0 ? 1 : 0.03);
    for (const double share : {0.2, 0.01, 0.001, 0.05}) {
      forms.check();
      forms.change_terminals(share);
    }
    for (int round = 0; round < 2; ++round) {
      for (int k = 0; k < 9; ++k) forms.join(forms.dice.between(0, grid.size() - 1), k % grid.size(), 5, 2);
      forms.check(false);
    }
  }
}

TEST_CASE("a network in slabs has one flow on any number of threads, and can be stopped anywhere") {
  const Grid grid(4400, 30);
  ThreeForms<float> forms(1, grid, {{0, 1}, {1, 0}}, 0.01);
  for (MaxFlow<float>* network : {&forms.in_order, &forms.shuffled}) {
    for (Variable v = 0; v < grid.size(); v += 97) network->set_terminals(v, 0.1F * static_cast<float>(v % 50), 0.7F);
    std::array copies = {*network, *network, *network};
    const double value = copies[0].solve({.threads = 1}).value;
    CHECK(copies[1].solve({.threads = 3}).value == value);
    std::size_t differences = 0;
    for (std::size_t e = 0; e < network->edge_count(); ++e)
      differences += copies[0].residual(e) != copies[1].residual(e);
    CHECK(differences == 0);

    int stops = 0;
    for (int left = 0;
         copies[2].solve({.progress = [&](const Progress&) { return left-- > 0; }}).status != Status::exact;) {
      left = 3 << ++stops;
    }
    CHECK(stops > 2);
    CHECK_CLOSE(copies[2].solve().value, value, 1e-5);
  }
  forms.change_terminals(1);
  forms.check();
}

TEST_CASE("a grid's flow reads any array row by row, and refuses bad ones") {
  GridFlow<int> network(Grid(2, 3));
  const Eigen::ArrayXXi sources{{9, 0, 0}, {9, 9, 0}};  // column-major
  network.set_terminals(sources, {0, 0, 9, 0, 0, 9});
  network.set_edges({0, 1}, Eigen::ArrayXXi{{1, 5}, {5, 2}}, std::vector<int>(4, 0));
  CHECK_ERROR(InvalidInput, "expected 3 columns", network.set_terminals(sources.transpose(), sources));
  CHECK_ERROR(InvalidInput, "expected 3 values", network.set_edges({1, 0}, std::vector<int>(6), {1, 1, 1}));
  CHECK_ERROR(InvalidInput, "entry 1 is -1", network.set_edges({1, 0}, {7, 7, 7}, {1, -1, 1}));
  CHECK_ERROR(InvalidInput, "no such shift", network.set_edges({1, 1}, {1, 1}, {1, 1}));
  CHECK_ERROR(InvalidInput, "no minimum cut", network.source_side());
  CHECK_ERROR(LimitExceeded, "max-flow needs", network.solve({.memory_limit = 10}));
  CHECK(network.solve().value == 3);
  CHECK((network.source_side() == (sources > 0)).all());
  CHECK_ERROR(InvalidInput, "after a solve", network.set_edges({1, 0}, {1, 1, 1}, {1, 1, 1}));
  CHECK_ERROR(InvalidInput, "site 6 is out of range", network.on_source_side(6));

  const std::vector<int> pinned(6, GridFlow<int>::infinite);
  network.set_terminals(pinned, pinned);
  CHECK(network.solve().status == Status::infeasible);
  CHECK_ERROR(InvalidInput, "shift 1 repeats", GridFlow<int>(Grid(2, 3), {{0, 1}, {0, 1}}));
  CHECK_ERROR(InvalidInput, "needs 2 integers", GridFlow<int>(Grid(2, 3), {{0, 0, 1}}));
  CHECK_ERROR(InvalidInput, "is nan", GridFlow<float>(Grid(1, 1)).set_terminals({std::nanf("")}, {0}));
  const std::vector<std::int64_t> huge = {std::int64_t{3} << 60};
  CHECK_ERROR(LimitExceeded, "sum of the finite", GridFlow<std::int64_t>(Grid(1, 1)).set_terminals(huge, huge));
}

TEMPLATE_TEST_CASE("max-flow equals the least cut, also after changes", "", std::int32_t, std::int64_t, float, double) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    INFO("seed " << seed);
    const int nodes = 1 + static_cast<int>(seed % 8);
    CheckedNetwork<TestType> net(seed, nodes);
    for (int e = 0; e < 2 * nodes; ++e) net.join(net.node(), net.node());
    for (int round = 0; round < 4; ++round) {
      double least = infinity;
      for (int set = 0; set < 1 << nodes; ++set) least = std::min(least, net.cut([&](int v) { return set >> v & 1; }));
      CHECK_CLOSE(net.solve_and_check(), least, 1e-5);
      net.change_terminals(net.node());
      net.change_terminals(net.node());
      if (round == 1) net.join(net.node(), net.node());
    }
  }
}

TEST_CASE("max-flow on a grid goes on from its flow, and can be stopped") {
  constexpr int side = 90;
  CheckedNetwork<double> net(3, side * side);
  for (int v = 0; v + side < side * side; ++v) {
    net.join(v, v + 1);
    net.join(v, v + side);
  }
  const auto early = net.network.solve({.progress = [](const Progress&) { return false; }});
  CHECK(early.stop == Stop::interrupted);
  CHECK(early.status == Status::approximate);
  CHECK_ERROR(InvalidInput, "no minimum cut", net.network.on_source_side(0));
  CHECK(early.value < net.solve_and_check());
  for (int round = 0; round < 5; ++round) {
    for (int k = 0; k < 200; ++k) net.change_terminals(net.node());
    CHECK(net.solve_and_check() < infinity);
  }
}

TEST_CASE("max-flow ends on fractions and infinities") {
  MaxFlow<double> network(4);
  network.set_terminals(0, infinity, 0);
  for (int b = 1; b < 4; ++b) {
    network.add_edge(0, b, 0.1);
    network.set_terminals(b, 0, infinity);
  }
  CHECK_CLOSE(network.solve().value, 0.3);
  CHECK(network.residual(0) == 0);
  network.add_edge(0, 1, infinity);
  CHECK(network.solve().value == MaxFlow<double>::unbounded);
  network.set_terminals(0, 1e12 + 0.25, 0);
  CHECK(network.solve().value == 1e12 + 0.25);
  CHECK(MaxFlow<double>().solve().value == 0);
}

TEST_CASE("max-flow sums past its capacity type, and refuses what would overflow") {
  constexpr int large = 2'000'000'000;
  MaxFlow<int> network(4);
  for (int v = 0; v < 4; ++v) network.set_terminals(v, v < 2 ? large : 0, v < 2 ? 0 : large);
  network.add_edge(0, 2, large);
  network.add_edge(1, 3, large);
  CHECK(network.solve().value == 2 * std::int64_t{large});

  MaxFlow<int> tight(2);
  tight.set_terminals(0, large, 0);
  tight.set_terminals(1, 0, large);
  tight.add_edge(0, 1, large, large);
  CHECK_ERROR(LimitExceeded, "int64_t", tight.solve());
  CHECK_ERROR(LimitExceeded, "sum of the finite", MaxFlow<std::int64_t>(2).add_edge(0, 1, std::int64_t{3} << 61));
}

TEST_CASE("max-flow refuses bad input") {
  MaxFlow<float> network(2);
  CHECK_ERROR(InvalidInput, "node 2 is out of range", network.add_edge(0, 2, 1));
  CHECK_ERROR(InvalidInput, "at least 0", network.add_edge(0, 1, -1));
  CHECK_ERROR(InvalidInput, "at least 0", network.set_terminals(0, std::nanf(""), 0));
  CHECK(network.edge_count() == 0);
}

}  // namespace quadrille::test
