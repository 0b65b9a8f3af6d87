// The fusion move (Lempitsky, Rother, Roth and Blake, PAMI 2010), on a network that is built only where it matters.
//
// Every pairwise term is split so that its edge costs nothing while both ends stay. Leaving out the edges between
// variables that stay then changes no minimum cut. So the network starts from the variables that would gain by a
// switch, and grows until none at its rim wants to.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "quadrille/core/detail/parallel.hpp"
#include "quadrille/cut/detail/energy_change.hpp"
#include "quadrille/cut/detail/move_terms.hpp"
#include "quadrille/cut/detail/probing.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Makes one move after another on a graph, in the same memory.
template <Cost T>
class Fusion {
 public:
  /// The most bytes that a move takes.
  [[nodiscard]] static double bytes(const FactorGraph<T>& graph) {
    const auto [nodes, edges, cliques] = network_size(graph);
    const double network = RoofDual::bytes(nodes, edges) + 36 * nodes + sizeof(Link) * edges;
    return FactorIndex<T>::bytes(graph).first + network + 5 * cliques;
  }

  struct Outcome {
    /// The shifts now prove that no variable would gain, until a label or a unary near it changes.
    bool settled = false;
    double change = 0;
  };

  Fusion(const FactorGraph<T>& graph, Run& run)
      : index_(graph, run), node_of_(graph.variable_count(), no_id), listed_(index_.size() - index_.pair_count()) {
    cliques_.reserve(listed_.size());
  }

  [[nodiscard]] const FactorIndex<T>& index() const { return index_; }
  /// See `FlowNetwork::allow_grid`.
  void allow_grid(double bytes) { dual_.flow().allow_grid(bytes); }
  /// The variables that the last move changed.
  [[nodiscard]] std::span<const Variable> switched() const { return switched_; }
  /// Calls `visit(factor)` for each pair whose shift the last move may have changed.
  template <std::invocable<std::uint32_t> Visit>
  void for_each_shifted(const Visit& visit) const {
    for (const Link& link : links_) visit(link.factor);
  }

  /// Gives some variables their proposed labels, if that lowers the energy. `suspects` holds all that might gain by a
  /// switch under `shifts`, which is empty, or a flow for each pair that is read and then brought up to date. If the
  /// run ends it may throw `Stopped`, and leaves the labels as they were.
  ///
  /// `offered`, unless empty, holds all variables whose proposed labels are new. The move then takes time only in
  /// them and their factors.
  Outcome fuse(Labels& labels, const Labels& proposal, std::span<const Variable> suspects, std::span<float> shifts,
               StopCheck& should_stop, std::span<const Variable> offered = {}) {
    should_stop_ = &should_stop;
    begin(labels, proposal, shifts);
    if (2 * suspects.size() > node_of_.size()) {
      enter_all();
    } else if (!offered.empty() && 2 * suspects.size() > offered.size()) {
      enter_offered(offered);
    } else {
      seed(suspects);
    }
    CliqueTerms<T> cliques(index_, labels, proposal, dual_);
    for (std::uint32_t f = index_.pair_count(); f < index_.size() && offered.empty(); ++f) {
      should_stop.tick(cliques.add(f, *this));
    }
    for (const std::uint32_t f : cliques_of(offered)) should_stop.tick(cliques.add(f, *this));
    if (members_.empty()) return {.settled = !shifts.empty()};
    if (!cut()) return {};
    Outcome outcome{.settled = keep_shifts()};
    for (FlowId node = 0; node < dual_.size(); ++node) {
      if (members_[node].variable >= 0 && dual_.flow().side(node) == 1) switched_.push_back(members_[node].variable);
    }
    const auto switches = [&](Variable v) { return node_of_[v] != no_id && dual_.flow().side(node_of_[v]) == 1; };
    const EnergyChange change =
        change_of_energy(index_, labels, proposal, switched_, switches, cliques_of(switched_), should_stop);
    if (!change.is_gain()) {
      // A clique's stand-in for a forbidden cost may have spoiled a move that had gains elsewhere.
      outcome.settled = outcome.settled && (switched_.empty() || index_.size() == index_.pair_count());
      switched_.clear();
      return outcome;
    }
    for (const Variable v : switched_) labels[v] = proposal[v];
    outcome.change = change.finite;
    return outcome;
  }

  /// For `CliqueTerms`.
  FlowId node(Variable v) { return node_of_[v] != no_id ? node_of_[v] : enter(v, price(v)); }
  FlowId extra_node() {
    members_.push_back({-1, true});
    return dual_.add_node(0, 0);
  }

 private:
  struct Member {
    Variable variable;  // -1 for an extra bit
    bool open;          // all its edges are in the network
  };

  /// The edge of a pairwise factor.
  struct Link {
    std::uint32_t factor;
    FlowId edge;
    double most_shift;
  };

  /// The most nodes and edges of a move, and the factors that are no pairs.
  [[nodiscard]] static std::array<double, 3> network_size(const FactorGraph<T>& graph) {
    double nodes = graph.variable_count();
    double edges = 0;
    double cliques = 0;
    for (std::size_t b = 0; b < graph.batch_count(); ++b) {
      const Batch<T> batch = graph.batch(b);
      if (batch.switched_off()) continue;
      const auto [more_nodes, more_edges] = CliqueTerms<T>::network_size(batch.potential);
      nodes += static_cast<double>(batch.size) * more_nodes;
      edges += static_cast<double>(batch.size) * more_edges;
      if (batch.potential.arity() != 2) cliques += static_cast<double>(batch.size);
    }
    return {nodes, edges, cliques};
  }

  void begin(const Labels& labels, const Labels& proposal, std::span<float> shifts) {
    for (const Member& member : members_) {
      if (member.variable >= 0) node_of_[member.variable] = no_id;
    }
    members_.clear();
    rim_.clear();
    links_.clear();
    switched_.clear();
    links_.reserve(index_.pair_count());
    dual_.reset(0, index_.pair_count());
    current_ = &labels;
    proposal_ = &proposal;
    shifts_ = shifts;
  }

  [[nodiscard]] bool can_switch(Variable v) const { return (*current_)[v] != (*proposal_)[v]; }

  [[nodiscard]] PairCosts pair_costs(std::uint32_t f) const { return index_.pair_costs(f, *current_, *proposal_); }

  [[nodiscard]] double shift(std::uint32_t f) const { return shifts_.empty() ? 0 : shifts_[f]; }

  [[nodiscard]] double unary_price(Variable v) const {
    const double now = index_.graph().unary(v, (*current_)[v]);
    return index_.graph().unary(v, (*proposal_)[v]) - (now == infinity ? violation_cost : now);
  }

  /// What it costs v to switch, with its share of each pair. A gain within the rounding of the shifts is none.
  [[nodiscard]] double price(Variable v) const {
    double total = unary_price(v);
    double shifted = 0;
    for (const auto [f, position] : index_.uses(v)) {
      if (f >= index_.pair_count()) break;
      total += split_pair(pair_costs(f), shift(f)).price[position];
      shifted += std::abs(shift(f));
    }
    return total < 0 && total >= -0x1p-22 * shifted ? 0 : total;
  }

  FlowId enter(Variable v, double switch_price) {
    members_.push_back({v, false});
    rim_.push_back(dual_.size());
    return node_of_[v] = dual_.add_node(0, switch_price);
  }

  /// Where most variables are suspects the network will cover the graph, and one pass in order builds it fastest.
  void enter_all() {
    dual_.reset(node_of_.size(), index_.pair_count());
    for (Variable v = 0; v < std::ssize(node_of_); ++v) {
      node_of_[v] = v;
      members_.push_back({v, true});
      dual_.add_unary(v, 0, can_switch(v) ? unary_price(v) : infinity);
    }
    for (std::uint32_t f = 0; f < index_.pair_count(); ++f) {
      should_stop_->tick();
      const Variable u = index_.pair_end(f, 0);
      const Variable v = index_.pair_end(f, 1);
      if (!can_switch(u) && !can_switch(v)) continue;
      const SplitPair pair = split_pair(pair_costs(f), shift(f));
      dual_.add_unary(u, 0, pair.price[0]);
      dual_.add_unary(v, 0, pair.price[1]);
      if (can_switch(u) && can_switch(v) && pair.forward + pair.backward > 0) link(f, u, v, pair);
    }
  }

  /// The same for a part of the graph.
  [[gnu::flatten]] void enter_offered(std::span<const Variable> offered) {
    prices_.resize(offered.size());
    members_.resize(offered.size());
    for (FlowId node = 0; node < offered.size(); ++node) {
      members_[node] = {offered[node], true};
      node_of_[offered[node]] = node;
      prices_[node] = unary_price(offered[node]);
    }
    dual_.reset(offered.size(), index_.pair_count());
    for (FlowId node = 0; node < offered.size(); ++node) {
      const std::span<const Use> uses = index_.uses(offered[node]);
      should_stop_->tick(uses.size());
      for (const auto [f, position] : uses) {
        if (f >= index_.pair_count()) break;
        const FlowId other = node_of_[index_.pair_end(f, 1 - position)];
        if (other < node) continue;
        const SplitPair pair = split_pair(pair_costs(f), shift(f));
        prices_[node] += pair.price[position];
        if (other == no_id) continue;
        prices_[other] += pair.price[1 - position];
        if (pair.forward + pair.backward > 0) link(f, position == 0 ? node : other, position == 0 ? other : node, pair);
      }
      dual_.add_unary(node, 0, prices_[node]);
    }
  }

  /// The factors of some variables that are no pairs, each once. Valid until the next call.
  [[nodiscard]] std::span<const std::uint32_t> cliques_of(std::span<const Variable> variables) {
    if (listed_.empty()) return {};
    for (const std::uint32_t f : cliques_) listed_[f - index_.pair_count()] = false;
    cliques_.clear();
    for (const Variable v : variables) {
      should_stop_->tick(index_.uses(v).size());
      for (const auto [f, position] : index_.uses(v)) {
        if (f < index_.pair_count() || listed_[f - index_.pair_count()]) continue;
        listed_[f - index_.pair_count()] = true;
        cliques_.push_back(f);
      }
    }
    return cliques_;
  }

  void link(std::uint32_t f, FlowId first, FlowId second, const SplitPair& pair) {
    links_.push_back({f, dual_.flow().edge_count(), pair.most_shift});
    dual_.add_edge(first, 2 * second + (pair.crossed ? 1 : 0), pair.forward, pair.backward);
  }

  /// Starts the network from the suspects that would gain by a switch, and their neighbours.
  void seed(std::span<const Variable> suspects) {
    constexpr std::size_t chunk = 4096;
    prices_.resize(suspects.size());
    Run& run = should_stop_->run();
    parallel_pieces(suspects.size(), chunk, run.threads(), [&](std::size_t first, std::size_t end, int worker) {
      if (first > 0) run.check(worker);
      for (std::size_t k = first; k < end; ++k) prices_[k] = can_switch(suspects[k]) ? price(suspects[k]) : 0;
    });
    for (std::size_t k = 0; k < suspects.size(); ++k) {
      if (prices_[k] < 0) enter(suspects[k], prices_[k]);
    }
    open_from(0);
  }

  /// Adds all edges of a node. The neighbours that they bring in join the rim.
  void open(FlowId from) {
    const Variable v = members_[from].variable;
    members_[from].open = true;
    should_stop_->tick(4 * index_.uses(v).size());
    for (const auto [f, position] : index_.uses(v)) {
      if (f >= index_.pair_count()) break;
      const Variable other = index_.pair_end(f, 1 - position);
      if (!can_switch(other) || (node_of_[other] != no_id && members_[node_of_[other]].open)) continue;
      const SplitPair pair = split_pair(pair_costs(f), shift(f));
      if (pair.forward + pair.backward == 0) continue;
      const FlowId to = node(other);
      link(f, position == 0 ? from : to, position == 0 ? to : from, pair);
    }
  }

  /// Opens the rim from `first` on. The nodes that this brings in take their place.
  void open_from(std::size_t first) {
    opening_.assign(rim_.begin() + static_cast<std::ptrdiff_t>(first), rim_.end());
    rim_.resize(first);
    for (const FlowId node : opening_) open(node);
  }

  /// Leaves each variable that is to switch on side 1. With crossed edges that is QPBO and one round of QPBOI.
  bool cut() {
    StopCheck& should_stop = *should_stop_;
    FlowNetwork<double>& flow = dual_.flow();
    for (int round = 1;; ++round) {
      if (flow.solve(should_stop) != FlowOutcome::maximal) return false;
      const auto stays = [&](FlowId node) {
        return flow.side(node) == 0 || (flow.side(node) == undecided && !dual_.has_crossed_edges());
      };
      const std::size_t staying = std::partition(rim_.begin(), rim_.end(), stays) - rim_.begin();
      if (staying == rim_.size()) break;
      // While the rim keeps moving, each round opens more rings of neighbours.
      for (int ring = 0; ring < 1 + round / 2; ++ring) open_from(staying);
    }
    if (!dual_.has_crossed_edges()) return true;
    Sides wanted = dual_.persistent(should_stop);
    std::ranges::replace(wanted, undecided, std::uint8_t{0});
    opening_.clear();
    for (FlowId node = 0; node < dual_.size(); ++node) {
      if (members_[node].variable >= 0) opening_.push_back(node);
    }
    return force_in_turn(flow, opening_, wanted, should_stop) == FlowOutcome::maximal;
  }

  /// Writes the flow of each edge to its shift. Returns whether all could be kept.
  bool keep_shifts() {
    if (shifts_.empty() || dual_.has_crossed_edges()) return false;
    bool all_kept = true;
    for (const Link& link : links_) {
      const double flow = link.most_shift - dual_.flow().edge(link.edge).residual[1];
      const bool fits = std::abs(flow) < violation_cost / 1024;
      shifts_[link.factor] = fits ? static_cast<float>(flow) : 0;
      all_kept = all_kept && fits;
    }
    return all_kept;
  }

  FactorIndex<T> index_;
  RoofDual dual_;
  StopCheck* should_stop_ = nullptr;  // like the next three, of the move that is being made
  const Labels* current_ = nullptr;
  const Labels* proposal_ = nullptr;
  std::span<float> shifts_;
  std::vector<FlowId> node_of_;
  std::vector<Member> members_;
  std::vector<FlowId> rim_, opening_;
  std::vector<Link> links_;
  std::vector<double> prices_;
  std::vector<Variable> switched_;
  std::vector<bool> listed_;  // whether a factor is in `cliques_`
  std::vector<std::uint32_t> cliques_;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
