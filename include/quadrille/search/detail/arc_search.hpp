// Depth-first branch and bound that keeps soft arc consistency. It proves small problems with many labels.
#pragma once

#include <cmath>
#include <optional>

#include "quadrille/search/detail/soft_arcs.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// A search that can be paused. The model must outlive it.
QUADRILLE_ON_DEMAND
class ArcSearch {
 public:
  explicit ArcSearch(const TableModel& model) : model_(model), arcs_(model) {}

  /// At most, with a state for each level of the search.
  [[nodiscard]] static double bytes(const TableModel& model) {
    double state = 0;
    double tables = 0;
    double depth = 4;
    for (const int labels : model.labels) {
      state += 8.0 * labels + 4;
      depth += std::log2(labels);
    }
    for (const CostTable& table : model.tables) {
      if (table.scope.size() != 2) continue;
      state += 8.0 * (model.labels[table.scope[0]] + model.labels[table.scope[1]]);
      tables += 200 + 32 * static_cast<double>(table.costs.size());
    }
    return tables + depth * state;
  }

  [[nodiscard]] bool finished() const { return finished_; }
  /// A guess at the share of the tree that is done, as if each branch were half of its parent.
  [[nodiscard]] double share_done() const { return done_; }
  /// No labelling that is still to be looked at has less energy.
  [[nodiscard]] double bound() const {
    if (finished_) return infinity;
    return depth_ > 0 ? stack_[0].state.bound : arcs_.state().bound;
  }

  /// Goes on until it finds a labelling below `limit`, or has none left, or has spent `effort`. The limit must never
  /// rise. Throws `Stopped` when the run ends.
  [[nodiscard]] std::optional<std::vector<int>> next(double limit, double& effort, Run& run) {
    while (!finished_ && effort > 0) {
      const double room = limit < infinity ? limit - arcs_.state().bound : 0;
      const bool alive = arcs_.propagate(limit, std::max(0.0, 1e-4 * room));
      const double work = arcs_.take_work() + 0.2 * static_cast<double>(arcs_.state().costs.size());
      effort -= work;
      std::optional<std::vector<int>> found;
      if (!alive) {
        conflict_ = decided_;
        backtrack();
      } else if (const int v = choose(); v >= 0) {
        branch(v);
      } else {
        found.emplace();
        for (int u = 0; u < model_.size(); ++u) found->push_back(arcs_.live(u)[0]);
        backtrack();
      }
      if (found) return found;
      run.tick(work);
    }
    return std::nullopt;
  }

 private:
  /// A node whose second branch, without the labels from `first` to `last`, is still to come.
  struct Choice {
    SoftArcs<>::State state;
    int variable = 0, first = 0, last = 0;
    double share = 0;
  };

  /// The variable of the last conflict, or else that with the fewest labels for its weighted degree; -1 if all are
  /// fixed.
  [[nodiscard]] int choose() {
    const std::vector<int>& counts = arcs_.state().counts;
    if (conflict_ >= 0 && counts[conflict_] > 1) return conflict_;
    conflict_ = -1;
    int best = -1;
    double most = -1;
    for (int v = 0; v < model_.size(); ++v) {
      const double merit = counts[v] > 1 ? arcs_.weighted_degree(v) / counts[v] : -1;
      best = merit > most ? v : best;
      most = std::max(most, merit);
    }
    return best;
  }

  /// A long range of labels is halved, since neighbouring labels often cost alike.
  void branch(int v) {
    constexpr std::size_t most_unsplit = 10;
    const std::span<const int> live = arcs_.live(v);
    const bool supported = std::find(live.begin(), live.end(), arcs_.support(v)) != live.end();
    int first = supported ? arcs_.support(v) : live[0];
    int last = first;
    if (live.size() > most_unsplit) {
      const auto [low, high] = std::minmax_element(live.begin(), live.end());
      const int middle = (*low + *high) / 2;
      std::tie(first, last) = first <= middle ? std::pair(*low, middle) : std::pair(middle + 1, *high);
    }
    if (depth_ == stack_.size()) stack_.emplace_back();
    Choice& choice = stack_[depth_++];
    choice.state = arcs_.state();
    choice.variable = decided_ = v;
    choice.first = first;
    choice.last = last;
    share_ /= 2;
    choice.share = share_;
    arcs_.drop(v, first, last, /*inside=*/false);
  }

  void backtrack() {
    done_ += share_;
    finished_ = depth_ == 0;
    if (finished_) return;
    const Choice& choice = stack_[--depth_];
    share_ = choice.share;
    arcs_.restore(choice.state);
    decided_ = choice.variable;
    arcs_.drop(choice.variable, choice.first, choice.last, /*inside=*/true);
  }

  const TableModel& model_;
  SoftArcs<> arcs_;
  std::vector<Choice> stack_;  // Those past `depth_` only keep their memory.
  std::size_t depth_ = 0;
  int decided_ = -1, conflict_ = -1;
  double share_ = 1, done_ = 0;
  bool finished_ = false;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
