// What is left of a QPBF once proved labels and ties have been put in, and the loop of QPBOP that shrinks it.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>
#include <vector>

#include "quadrille/cut/detail/probing.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Follows the images of nodes that are tied to others, and numbers those that are their own image. Returns their
/// count.
inline FlowId renumber(Images& images) {
  Images numbered(images.size());
  FlowId count = 0;
  for (FlowId v = 0; v < images.size(); ++v) {
    if (images[v] == 2 * v) numbered[v] = 2 * count++;
  }
  const auto is_end = [&](Literal at) { return at >> 1 == constant_node || images[at >> 1] == (at & ~Literal{1}); };
  for (FlowId v = 0; v < images.size(); ++v) {
    Literal end = images[v];
    while (!is_end(end)) end = images[end >> 1] ^ (end & 1);
    numbered[v] = end >> 1 == constant_node ? end : numbered[end >> 1] ^ (end & 1);
  }
  images = std::move(numbered);
  return count;
}

/// The residual energy of `dual` as a function of the `count` variables y.
[[nodiscard]] inline RoofDual substitute(const RoofDual& dual, const Images& images, FlowId count,
                                         StopCheck& should_stop) {
  const FlowNetwork<double>& net = dual.flow();
  RoofDual smaller(count, net.edge_count());
  smaller.add_constant(dual.bound());
  const auto add_unary = [&](Literal image, std::array<double, 2> costs) {
    if (image >> 1 == constant_node) return smaller.add_constant(costs[image & 1]);
    smaller.add_unary(image >> 1, costs[image & 1], costs[~image & 1]);
  };
  for (FlowId v = 0; v < dual.size(); ++v) {
    add_unary(images[v], {std::max(0.0, -excess(net.terminal(v))), std::max(0.0, excess(net.terminal(v)))});
  }
  for (FlowId e = 0; e < net.edge_count(); ++e) {
    should_stop.tick();
    const FlowEdge<double> edge = net.edge(e);
    const Literal a = images[edge.from()];
    const Literal b = images[edge.to()];
    const PairCosts costs = RoofDual::residual_costs(edge, edge.from());
    const auto at = [&](Literal ya, Literal yb) { return costs[2 * ((ya ^ a) & 1) + ((yb ^ b) & 1)]; };
    if (a >> 1 == b >> 1) {
      add_unary(a & ~Literal{1}, {at(0, 0), at(1, 1)});
    } else if (a >> 1 == constant_node) {
      add_unary(b & ~Literal{1}, {at(0, 0), at(0, 1)});
    } else if (b >> 1 == constant_node) {
      add_unary(a & ~Literal{1}, {at(0, 0), at(1, 0)});
    } else {
      smaller.add_pairwise(a >> 1, b >> 1, {at(0, 0), at(0, 1), at(1, 0), at(1, 1)});
    }
  }
  smaller.merge_parallel_edges(should_stop);
  return smaller;
}

/// What is left of an energy once all that is proved has been put in. It has the same least value, also after
/// a member has thrown `Stopped`.
class Remainder {
 public:
  /// `solved` has a maximal flow, and `sides` are its persistent labels.
  Remainder(const RoofDual& solved, const Sides& sides, StopCheck& should_stop) : images_(identity(solved.size())) {
    shrink(solved, sides, identity(solved.size()), should_stop);
  }

  [[nodiscard]] RoofDual& dual() { return dual_; }
  /// The image of each variable of the first energy.
  [[nodiscard]] const Images& images() const { return images_; }

  /// Solves, and takes out the persistent labels, until there are none.
  FlowOutcome settle(StopCheck& should_stop) {
    for (;;) {
      const FlowOutcome outcome = dual_.solve(should_stop);
      if (outcome != FlowOutcome::maximal) return outcome;
      const Sides sides = dual_.persistent(should_stop);
      if (std::ranges::count(sides, undecided) == std::ssize(sides)) return outcome;
      shrink(dual_, sides, identity(dual_.size()), should_stop);
    }
  }

  /// QPBOP: probes until a whole pass finds nothing. Then it does so again with arcs between any nodes, which takes
  /// longer.
  FlowOutcome probe(StopCheck& should_stop) {
    FlowOutcome outcome = settle(should_stop);
    if (outcome == FlowOutcome::maximal) outcome = forbid_huge_costs(should_stop);
    if (outcome == FlowOutcome::maximal) outcome = probe(0, should_stop);
    if (outcome != FlowOutcome::maximal) return outcome;
    return probe(std::max<std::size_t>(1024, 4 * std::size_t{dual_.flow().edge_count()}), should_stop);
  }

 private:
  /// A probe may send a huge cost's worth of flow round a cycle and back, and its rounding would lose the small costs.
  /// So this looks for a labelling that pays no huge cost, and forbids every cost that is above that labelling's total.
  /// If there is none, the least energy is huge itself.
  FlowOutcome forbid_huge_costs(StopCheck& should_stop) {
    constexpr double ratio = 1e3;
    std::vector<FlowId> order(dual_.size());
    std::iota(order.begin(), order.end(), 0);
    for (double level = ratio * std::max(1.0, std::abs(dual_.bound()));; level *= ratio) {
      RoofDual harder = dual_;
      if (!harder.forbid_above(level)) return FlowOutcome::maximal;
      FlowNetwork<double>& trial = harder.flow();
      FlowOutcome outcome = trial.solve(should_stop);
      if (outcome == FlowOutcome::maximal) outcome = force_in_turn(trial, order, Sides(order.size(), 0), should_stop);
      if (outcome == FlowOutcome::stopped) return outcome;
      if (outcome == FlowOutcome::unbounded) continue;
      double paid = level;
      for (FlowId e = 0; e < trial.edge_count(); ++e) {
        const auto edge = dual_.flow().edge(e);
        const int entry = 2 * (trial.side(edge.from()) & 1) + (trial.side(edge.to()) & 1);
        paid += RoofDual::residual_costs(edge, edge.from())[entry];
      }
      dual_.forbid_above(paid);
      return outcome;
    }
  }

  FlowOutcome probe(std::size_t spare_edges, StopCheck& should_stop) {
    for (;;) {
      FlowOutcome outcome = settle(should_stop);
      if (outcome != FlowOutcome::maximal) return outcome;
      Images ties = identity(dual_.size());
      ProbingPass pass(dual_, ties, spare_edges, should_stop);
      outcome = pass.run();
      if (outcome == FlowOutcome::unbounded || pass.findings() == 0) return outcome;
      // A stopped pass leaves a flow that is nearly maximal, and findings that are worth keeping.
      Run overtime(should_stop.run(), Run::Overtime{});
      StopCheck late(overtime, should_stop.progress);
      if (const FlowOutcome last = dual_.solve(late); last != FlowOutcome::maximal) return last;
      shrink(dual_, dual_.persistent(late), std::move(ties), late);
      if (outcome == FlowOutcome::stopped) return outcome;
    }
  }

  [[nodiscard]] static Images identity(FlowId size) {
    Images images(size);
    for (FlowId v = 0; v < size; ++v) images[v] = 2 * v;
    return images;
  }

  void shrink(const RoofDual& from, const Sides& sides, Images step, StopCheck& should_stop) {
    for (FlowId v = 0; v < from.size(); ++v) {
      if (sides[v] != undecided) step[v] = 2 * constant_node + sides[v];
    }
    const FlowId count = renumber(step);
    dual_ = substitute(from, step, count, should_stop);
    for (Literal& image : images_) {
      if (image >> 1 != constant_node) image = step[image >> 1] ^ (image & 1);
    }
  }

  RoofDual dual_;
  Images images_;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
