// The terms of a move, in which each variable stays (0) or switches to a proposed label (1), as pairwise terms.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <span>
#include <vector>

#include "quadrille/cut/detail/factor_index.hpp"
#include "quadrille/cut/detail/roof_dual.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// A pairwise term as a price on each end's switch, and an edge that costs nothing while both stay.
struct SplitPair {
  std::array<double, 2> price;
  double forward, backward;  // of (stay, switch) and (switch, stay); if crossed, 0 and that of (switch, switch)
  bool crossed;
  double most_shift;  // the shift that empties `backward`
};

/// A submodular term can be split in many ways. `shift`, a flow kept from an earlier move, picks one.
[[nodiscard]] inline SplitPair split_pair(PairCosts costs, double shift) {
  if (costs[0] == infinity) [[unlikely]] {
    std::ranges::replace(costs, infinity, violation_cost);
  }
  const double first = costs[2] - costs[0];
  const double second = costs[1] - costs[0];
  const double both = costs[3] - costs[0];
  // Rounding must not turn a metric into a crossed edge.
  if (both == infinity || both - first - second > 1e-14 * (std::abs(costs[0]) + std::abs(costs[3]))) [[unlikely]] {
    const double rest = first == infinity || second == infinity ? 0 : both - first - second;
    return {{first, second}, 0, std::max(0.0, rest), true, infinity};
  }
  const double price = std::min(std::max(both / 2 + shift, both - second), first);
  return {{price, both - price}, std::max(0.0, second - (both - price)), first - price, false, first - both / 2};
}

/// Adds factors on any number of variables to the network of a move. `Network::node(v)` gives a variable's node.
template <Cost T>
class CliqueTerms {
 public:
  CliqueTerms(const FactorIndex<T>& index, const Labels& current, const Labels& proposal, RoofDual& dual)
      : index_(index), current_(current), proposal_(proposal), dual_(dual) {}

  /// The most nodes and edges that a factor adds.
  [[nodiscard]] static std::pair<double, double> network_size(const PotentialView<T>& potential) {
    const int arity = potential.arity();
    if (arity <= 2) return {0, arity / 2};
    if (FactorIndex<T>::bank_sizes(potential).first > 0) return {2, 2.0 * arity + 1};
    const int moving = std::min<int>(arity, max_table_arity);
    return {(1 << moving) - 1 - moving * (moving + 1) / 2, moving << (moving - 1)};
  }

  /// Returns about how many steps it took.
  template <class Network>
  std::size_t add(std::uint32_t f, Network& network) {
    const Scope scope = index_.scope(f);
    free_.clear();
    for (std::size_t i = 0; i < scope.size(); ++i) {
      if (is_free(scope[i])) free_.push_back(i);
    }
    if (free_.size() > 2 && index_.bank(f) != nullptr) {
      add_envelope(f, *index_.bank(f), network);
    } else if (!free_.empty()) {
      add_table(f, network);
    }
    return scope.size() * (1 + values_.size() / 8);
  }

 private:
  static constexpr std::size_t max_table_arity = 8;

  /// A linear function of the free variables.
  struct Piece {
    double least = 0;
    std::vector<std::array<double, 2>> misses;  // of staying and of switching; one of the two is 0

    /// Its value where all stay (0) or all switch (1).
    [[nodiscard]] double at(int end) const {
      double total = least;
      for (const auto& costs : misses) total += costs[end];
      return total;
    }
  };

  [[nodiscard]] bool is_free(Variable v) const {
    return current_[v] != proposal_[v] && index_.graph().unary(v, proposal_[v]) < infinity;
  }

  /// Exact, but of a large factor with no envelope only the first few free variables may switch.
  template <class Network>
  void add_table(std::uint32_t f, Network& network) {
    const Scope scope = index_.scope(f);
    nodes_.clear();
    for (const std::size_t i : free_) nodes_.push_back(network.node(scope[i]));
    const std::size_t arity = std::min(free_.size(), max_table_arity);
    for (std::size_t j = arity; j < nodes_.size(); ++j) dual_.add_unary(nodes_[j], 0, infinity);
    const std::span<Label> labels = index_.gather(f, current_, labels_);
    values_.resize(std::size_t{1} << arity);
    for (std::size_t set = 0; set < values_.size(); ++set) {
      for (std::size_t j = 0; j < arity; ++j) {
        labels[free_[j]] = ((set >> j & 1) != 0 ? proposal_ : current_)[scope[free_[j]]];
      }
      values_[set] = index_.cost(f, labels);
    }
    if (values_[0] == infinity || arity > 2) std::ranges::replace(values_, infinity, violation_cost);
    if (arity == 1) return dual_.add_unary(nodes_[0], values_[0], values_[1]);
    if (arity == 2) return dual_.add_pairwise(nodes_[1], nodes_[0], {values_[0], values_[1], values_[2], values_[3]});
    add_polynomial(network);
  }

  /// A product with a negative coefficient takes one bit (Freedman and Drineas, CVPR 2005). A positive one, c P x, is
  /// c P, of lower degree, less c P (1 - x).
  template <class Network>
  void add_polynomial(Network& network) {
    for (std::size_t bit = 1; bit < values_.size(); bit *= 2) {
      for (std::size_t set = 0; set < values_.size(); ++set) values_[set] -= (set & bit) != 0 ? values_[set ^ bit] : 0;
    }
    for (std::size_t set = values_.size() - 1; set > 0; --set) {
      const double coefficient = values_[set];
      if (coefficient == 0) continue;
      const std::size_t last = std::bit_width(set) - 1;
      const std::size_t others = set ^ (std::size_t{1} << last);
      if (others == 0) {
        dual_.add_unary(nodes_[last], 0, coefficient);
      } else if (std::has_single_bit(others)) {
        dual_.add_pairwise(nodes_[std::countr_zero(others)], nodes_[last], corner(1, 1, coefficient));
      } else {
        const FlowId bit = network.extra_node();
        const double gain = std::abs(coefficient);
        dual_.add_unary(bit, gain, 0);
        for (std::size_t j = 0; j <= last; ++j) {
          const int miss = j == last && coefficient > 0 ? 1 : 0;
          if ((set >> j & 1) != 0) dual_.add_pairwise(bit, nodes_[j], corner(1, miss, gain));
        }
        if (coefficient > 0) values_[others] += coefficient;
      }
    }
  }

  /// Keeps the cap, the best function where all stay, and the best where all switch. That is never below the envelope
  /// and meets it at both ends. For P^n potentials and label costs under an expansion it is submodular.
  template <class Network>
  void add_envelope(std::uint32_t f, const FunctionBank& bank, Network& network) {
    const Scope scope = index_.scope(f);
    if (bank.width() == 0) return;  // Nothing is below the cap.
    values_.resize(2 * bank.width());
    double* stay = values_.data();
    double* moved = stay + bank.width();
    bank.evaluate(scope, current_.data(), stay);
    std::copy_n(stay, bank.width(), moved);
    for (const std::size_t i : free_) {
      bank.add(moved, -1, i, current_[scope[i]], moved);
      bank.add(moved, 1, i, proposal_[scope[i]], moved);
    }
    const double hard = bank.cost(stay) == infinity ? violation_cost : infinity;
    const double cap = index_.weight(f) * bank.cap();
    const std::array<std::size_t, 2> kept = {bank.best(stay), bank.best(moved)};
    const bool mixed = restrict_to_move(f, kept[0], hard, pieces_[0]);
    const bool other_mixed = restrict_to_move(f, kept[1], hard, pieces_[1]);
    if (std::min(pieces_[0].least, pieces_[1].least) >= cap) return;
    if ((mixed || other_mixed) && free_.size() > max_table_arity && cap < infinity) {
      return add_linearised(scope, cap, network);
    }
    if (kept[0] == kept[1]) pieces_[pieces_[0].at(1) < pieces_[0].at(0) ? 0 : 1].least = infinity;

    // The bits (0, 0) pick the first function, (1, 1) the second, and (1, 0) the cap.
    const std::array<FlowId, 2> bits = {network.extra_node(), network.extra_node()};
    dual_.add_pairwise(bits[0], bits[1], {pieces_[0].least, infinity, cap, pieces_[1].least});
    for (int end = 0; end < 2; ++end) {
      for (std::size_t j = 0; j < free_.size() && pieces_[end].least < cap; ++j) {
        const auto [staying, switching] = pieces_[end].misses[j];
        if (staying == switching) continue;
        const PairCosts miss = corner(end, switching > staying ? 1 : 0, staying + switching);
        dual_.add_pairwise(bits[end], network.node(scope[free_[j]]), miss);
      }
    }
  }

  /// Large patches that pull both ways make a network so frustrated that QPBO labels none of it. This is the piece that
  /// is least now, as unaries, less a submodular reward for nearing the other end, where it too meets the envelope.
  template <class Network>
  void add_linearised(Scope scope, double cap, Network& network) {
    for (int end = 0; end < 2; ++end) {
      Piece& piece = pieces_[end];
      if (piece.at(end) >= cap) piece.least = cap;
      for (auto& costs : piece.misses)
        costs = {std::min(costs[0], cap - piece.least), std::min(costs[1], cap - piece.least)};
    }
    const double reward = pieces_[0].at(1) - pieces_[1].at(1);
    const FlowId bit = reward > 0 ? network.extra_node() : no_id;
    if (reward > 0) dual_.add_unary(bit, reward, 0);
    for (std::size_t j = 0; j < free_.size(); ++j) {
      const auto [now, then] = std::pair(pieces_[0].misses[j], pieces_[1].misses[j]);
      const FlowId node = network.node(scope[free_[j]]);
      dual_.add_unary(node, now[0], now[1]);
      const double forfeit = then[0] - now[0] - (then[1] - now[1]);
      if (reward > 0 && forfeit > 0) dual_.add_edge(node, 2 * bit, forfeit, 0);
    }
  }

  /// Writes function q as the move sees it. Returns whether it can pass below the cap and wants some variables to stay
  /// and others to switch.
  bool restrict_to_move(std::uint32_t f, std::size_t q, double hard, Piece& piece) const {
    const FunctionBank& bank = *index_.bank(f);
    const Scope scope = index_.scope(f);
    const double w = index_.weight(f);
    piece.least = w * bank.offset(q, hard);
    piece.misses.assign(free_.size(), {});
    for (std::size_t i = 0, j = 0; i < scope.size() && piece.least < infinity; ++i) {
      const bool can_switch = j < free_.size() && free_[j] == i;
      const double staying = w * bank.weight(q, i, current_[scope[i]], hard);
      const double switching = can_switch ? w * bank.weight(q, i, proposal_[scope[i]], hard) : staying;
      piece.least += std::min(staying, switching);
      if (staying != switching) piece.misses[j][switching > staying ? 1 : 0] = std::abs(switching - staying);
      j += can_switch ? 1 : 0;
    }
    return piece.least < w * bank.cap() && std::min(piece.at(0), piece.at(1)) > piece.least;
  }

  const FactorIndex<T>& index_;
  const Labels& current_;
  const Labels& proposal_;
  RoofDual& dual_;
  std::vector<std::size_t> free_;  // positions
  std::vector<FlowId> nodes_;
  std::vector<Label> labels_;
  std::vector<double> values_;
  std::array<Piece, 2> pieces_;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
