// The terms of a move, in which each variable stays (0) or switches to a proposed label (1), as pairwise terms.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <span>
#include <vector>

#include "quadrille/cut/factor_index.hpp"
#include "quadrille/cut/roof_dual.hpp"

namespace quadrille::detail {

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
  if (both == infinity || both - first - second > 1e-14 * costs[3]) [[unlikely]] {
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

  template <class Network>
  void add(std::uint32_t f, Network& network) {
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
  }

 private:
  static constexpr std::size_t max_table_arity = 8;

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
    const std::array<std::size_t, 2> kept = {bank.best(stay), bank.best(moved)};
    std::array<double, 2> least = {least_value(f, kept[0], hard), least_value(f, kept[1], hard)};
    if (kept[0] == kept[1]) least[bank.rank(moved, kept[0]) < bank.rank(stay, kept[0]) ? 0 : 1] = infinity;
    if (std::min(least[0], least[1]) >= bank.cap()) return;

    // The bits (0, 0) pick the first function, (1, 1) the second, and (1, 0) the cap.
    const double w = index_.weight(f);
    const std::array<FlowId, 2> bits = {network.extra_node(), network.extra_node()};
    dual_.add_pairwise(bits[0], bits[1], {w * least[0], infinity, w * bank.cap(), w * least[1]});
    for (int end = 0; end < 2; ++end) {
      if (least[end] >= bank.cap()) continue;
      for (const std::size_t i : free_) {
        const double staying = bank.weight(kept[end], i, current_[scope[i]], hard);
        const double switching = bank.weight(kept[end], i, proposal_[scope[i]], hard);
        if (staying == switching) continue;
        const PairCosts miss = corner(end, switching > staying ? 1 : 0, w * std::abs(switching - staying));
        dual_.add_pairwise(bits[end], network.node(scope[i]), miss);
      }
    }
  }

  [[nodiscard]] double least_value(std::uint32_t f, std::size_t q, double hard) const {
    const FunctionBank& bank = *index_.bank(f);
    const Scope scope = index_.scope(f);
    double total = bank.offset(q, hard);
    auto next_free = free_.begin();
    for (std::size_t i = 0; i < scope.size() && total < infinity; ++i) {
      double weight = bank.weight(q, i, current_[scope[i]], hard);
      if (next_free != free_.end() && *next_free == i) {
        weight = std::min(weight, bank.weight(q, i, proposal_[scope[i]], hard));
        ++next_free;
      }
      total += weight;
    }
    return total;
  }

  const FactorIndex<T>& index_;
  const Labels& current_;
  const Labels& proposal_;
  RoofDual& dual_;
  std::vector<std::size_t> free_;  // positions
  std::vector<FlowId> nodes_;
  std::vector<Label> labels_;
  std::vector<double> values_;
};

}  // namespace quadrille::detail
