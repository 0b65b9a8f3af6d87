#include "quadrille/cut/max_flow.hpp"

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

}  // namespace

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
