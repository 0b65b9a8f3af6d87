// The record of a count, as a graph of sums and products (Huang and Darwiche, JAIR 2007). One pass back over it gives
// all marginals (Darwiche, JACM 2003).
#pragma once

#include <deque>
#include <queue>
#include <vector>

#include "quadrille/core/detail/budget.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// A node is a component, and has a branch for each label of its pivot. A branch has its probability, given the node,
/// and items: the events that hold in it, numbered by the caller, and the nodes of the components that it leaves.
/// Nodes under construction lie on a stack. Members that run back throw `Stopped` when the run ends.
QUADRILLE_ON_DEMAND
class SearchGraph {
 public:
  /// The moment at which a node or a branch began.
  struct Mark {
    std::size_t nodes = 0, open_branches = 0, open_items = 0;
  };

  SearchGraph(std::size_t events, Run& run) : events_(events), run_(run) {}

  /// With what a pass back takes.
  [[nodiscard]] double bytes() const {
    return 32.0 * static_cast<double>(closed_.first_branches.size()) +
           18.0 * static_cast<double>(closed_.branches.size()) + 4.5 * static_cast<double>(closed_.items.size());
  }

  [[nodiscard]] Mark mark() const { return {dropped_ + closed_.size(), open_branches_.size(), open_items_.size()}; }

  void add_event(int event) { open_items_.push_back(event); }
  void add_node(int node) { open_items_.push_back(~node); }
  void close_branch(Mark begun, double cost) { open_branches_.push_back({cost, begun.open_items}); }

  /// Takes back a branch, and the nodes that were made in it.
  void undo(Mark begun) {
    open_items_.resize(begun.open_items);
    closed_.truncate(std::max(summaries_, begun.nodes - std::min(begun.nodes, dropped_)));
  }

  /// Makes a node of the branches since the mark, whose costs merge to `cost`, and returns it.
  int close_node(Mark begun, double cost) {
    closed_.first_branches.push_back(closed_.branches.size());
    for (std::size_t k = begun.open_branches; k < open_branches_.size(); ++k) {
      const Branch& branch = open_branches_[k];
      closed_.branches.push_back(
          {std::exp(cost - branch.value), closed_.items.size() + (branch.first_item - begun.open_items)});
    }
    closed_.items.insert(closed_.items.end(), open_items_.begin() + static_cast<std::ptrdiff_t>(begun.open_items),
                         open_items_.end());
    open_items_.resize(begun.open_items);
    open_branches_.resize(begun.open_branches);
    return static_cast<int>(closed_.size() - 1);
  }

  /// The probability of each event, given a node.
  [[nodiscard]] std::vector<double> probabilities(int node) {
    std::vector<double> found(events_);
    run_back(node, found);
    return found;
  }

  /// Frees the graph. Each node that the stack refers to becomes a list of its events' probabilities; the numbers of
  /// all others lose their meaning.
  void summarise() {
    Nodes summaries;
    std::vector<double> found(events_);
    for (int& item : open_items_) {
      if (item >= 0) continue;
      const std::vector<int> events = run_back(~item, found);
      item = ~static_cast<int>(summaries.size());
      summaries.first_branches.push_back(summaries.branches.size());
      for (const int event : events) {
        summaries.branches.push_back({std::exchange(found[event], 0), summaries.items.size()});
        summaries.items.push_back(event);
      }
    }
    dropped_ += closed_.size();
    summaries_ = summaries.size();
    closed_ = std::move(summaries);
  }

 private:
  struct Branch {
    double value;  // Its cost while the node is open, and then its probability.
    std::size_t first_item;
  };

  // A node refers only to earlier ones. An item is an event, or the complement of a node.
  struct Nodes {
    std::deque<std::size_t> first_branches;
    std::deque<Branch> branches;
    std::deque<int> items;

    [[nodiscard]] std::size_t size() const { return first_branches.size(); }
    [[nodiscard]] std::size_t first_branch(std::size_t node) const {
      return node < size() ? first_branches[node] : branches.size();
    }
    [[nodiscard]] std::size_t first_item(std::size_t branch) const {
      return branch < branches.size() ? branches[branch].first_item : items.size();
    }
    void truncate(std::size_t count) {
      if (count >= size()) return;
      items.resize(first_item(first_branch(count)));
      branches.resize(first_branch(count));
      first_branches.resize(count);
    }
  };

  // Sends a probability of 1 down from `root`, the latest node first, and returns the events that it reaches.
  // `found` must be 0.
  std::vector<int> run_back(int root, std::vector<double>& found) {
    flows_.resize(closed_.size());
    std::vector<int> events;
    std::priority_queue<int> waiting;
    flows_[root] = 1;
    for (waiting.push(root); !waiting.empty();) {
      const int node = waiting.top();
      waiting.pop();
      const double flow = std::exchange(flows_[node], 0);
      for (std::size_t k = closed_.first_branch(node), end = closed_.first_branch(node + 1); k < end; ++k) {
        const double share = flow * closed_.branches[k].value;
        const std::size_t count = share > 0 ? closed_.first_item(k + 1) - closed_.first_item(k) : 0;
        run_.tick(100 + 10 * static_cast<double>(count));
        auto item = closed_.items.begin() + static_cast<std::ptrdiff_t>(closed_.first_item(k));
        for (std::size_t i = 0; i < count; ++i, ++item) {
          double& total = *item >= 0 ? found[*item] : flows_[~*item];
          if (total == 0 && *item >= 0) events.push_back(*item);
          if (total == 0 && *item < 0) waiting.push(~*item);
          total += share;
        }
      }
    }
    return events;
  }

  std::size_t events_;
  Run& run_;
  Nodes closed_;
  std::deque<double> flows_;                 // Into each node. All 0 between passes.
  std::size_t dropped_ = 0, summaries_ = 0;  // The nodes before the last `summarise`, and those that it made.
  std::vector<Branch> open_branches_;
  std::vector<int> open_items_;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
