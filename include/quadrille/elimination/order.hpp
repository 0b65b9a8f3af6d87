// Elimination orders as values: what one costs, and the search for a cheap one.
#pragma once

#include <cstdint>
#include <vector>

#include "quadrille/graph/detail/solver.hpp"
#include "quadrille/transform/query.hpp"

namespace quadrille {

/// How an order is found.
enum class OrderHeuristic : std::uint8_t {
  automatic,   ///< All of the others, then annealing, for as long as exact elimination would gain by it.
  min_fill,    ///< Next the variable whose neighbours lack the fewest edges.
  min_degree,  ///< Next the variable with the smallest message.
  sweep        ///< One front that crosses the graph: the rows or the diagonals of a grid.
};

/// For `elimination_order`, and for the order of each solver that eliminates.
struct OrderOptions {
  OrderHeuristic heuristic = OrderHeuristic::automatic;
  int restarts = 4;  ///< Further, randomised tries of a named heuristic. The cheapest order wins.
  std::uint64_t seed = 0;
  /// Your own order, with each variable once. If it is not empty, there is no search.
  std::vector<Variable> variables = {};
};

/// An order, and the price of exact elimination along it.
struct EliminationOrder {
  std::vector<Variable> variables;
  int width = 0;             ///< The most variables of any message.
  double largest_table = 1;  ///< Entries over the largest bucket: a message's variables and the eliminated one.
  double operations = 0;     ///< Entries over all buckets.
  double bytes = 0;          ///< Of the messages that are held at once for log Z.
};

namespace detail::QUADRILLE_ISA {

template <Cost T>
[[nodiscard]] EliminationOrder run_order(const FactorGraph<T>& graph, const OrderOptions& options);

}  // namespace detail::QUADRILLE_ISA

/// Finds an order, or measures your own, from the scopes alone. The figures treat each factor as a table; the solvers
/// simplify first, and so often need less. The automatic search takes at most about two seconds more than min-fill.
/// Throws `InvalidInput` for bad options, and `LimitExceeded` if the scopes hold over 2^28 pairs of variables.
template <Graph G>
[[nodiscard, QUADRILLE_ENTRY]] EliminationOrder elimination_order(const G& graph, const OrderOptions& options = {}) {
  return detail::run_order(*detail::PlainGraph(graph), options);
}

}  // namespace quadrille

#ifndef QUADRILLE_COMPILED
#include "quadrille/elimination/detail/order_impl.hpp"
#endif
