// Orders built one variable at a time. Fill is kept up to date as in Kask, Gelfand, Otten and Dechter, "Pushing the
// power of stochastic greedy ordering schemes for inference in graphical models", AAAI 2011.
#pragma once

#include <functional>
#include <optional>
#include <queue>
#include <tuple>

#include "quadrille/elimination/detail/bucket_tree.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// A graph from which variables are eliminated. A variable weighs about log(labels), and an edge the product of
/// its ends. A variable's fill is the weight of the edges that its neighbours lack. Members throw `Stopped`
/// when the run ends.
QUADRILLE_ON_DEMAND
class FillGraph {
 public:
  FillGraph(std::span<const int> labels, const Lists<>& neighbours, Run& run)
      : run_(run),
        gone_(labels.size()),
        listed_(labels.size()),
        mark_(labels.size(), -1),
        degree_(labels.size()),
        fill_(labels.size()) {
    for (const int count : labels) weight_.push_back(std::lround(4 * std::log2(count)));
    for (int variable = 0; variable < size(); ++variable) {
      run.tick(100);
      for (const int other : neighbours_.emplace_back(neighbours[variable].begin(), neighbours[variable].end())) {
        fill_[variable] += degree_[variable] * weight_[other];
        degree_[variable] += weight_[other];
      }
    }
    discount_triangles();
  }

  [[nodiscard]] int size() const { return static_cast<int>(gone_.size()); }
  [[nodiscard]] bool gone(int variable) const { return gone_[variable] != 0; }
  [[nodiscard]] std::int64_t fill(int variable) const { return fill_[variable]; }
  [[nodiscard]] std::int64_t degree(int variable) const { return degree_[variable]; }
  /// Elementary steps taken so far.
  [[nodiscard]] double work() const { return work_; }
  /// Of the edges that elimination has added, in lists that grow by doubling.
  [[nodiscard]] double added_bytes() const { return 4 * sizeof(int) * added_; }

  const std::vector<int>& neighbours(int variable) {
    std::erase_if(neighbours_[variable], [&](int other) { return gone(other); });
    work_ += static_cast<double>(neighbours_[variable].size());
    return neighbours_[variable];
  }

  /// Joins the variable's neighbours and removes it. Appends to `touched` those whose fill or degree changed.
  void eliminate(int variable, std::vector<int>& touched) {
    std::vector<int> clique = neighbours(variable);
    // With the busiest last, a hub's list is read only if it gains an edge.
    std::sort(clique.begin(), clique.end(),
              [&](int a, int b) { return std::pair(degree_[a], a) < std::pair(degree_[b], b); });
    for (std::size_t i = 0; i + 1 < clique.size() && fill_[variable] > 0; ++i) {
      for (const int other : neighbours(clique[i])) mark_[other] = clique[i];
      for (std::size_t j = i + 1; j < clique.size(); ++j) {
        if (mark_[clique[j]] != clique[i]) connect(clique[i], clique[j], touched);
      }
    }
    for (const int other : clique) {
      degree_[other] -= weight_[variable];
      fill_[other] -= weight_[variable] * (degree_[other] - degree_[variable] + weight_[other]);
      touch(other, touched);
    }
    for (const int other : touched) listed_[other] = 0;
    gone_[variable] = 1;
    neighbours_[variable] = std::vector<int>();
  }

 private:
  // Finds each triangle once, from its corner of least degree.
  void discount_triangles() {
    const auto rank = [&](int variable) { return std::pair(neighbours_[variable].size(), variable); };
    const VariableIndex<int> higher(size(), [&](const auto& add) {
      for (int a = 0; a < size(); ++a) {
        run_.tick(5 * static_cast<double>(neighbours_[a].size()));
        for (const int b : neighbours_[a]) {
          if (rank(b) > rank(a)) add(a, b);
        }
      }
    });
    for (int a = 0; a < size(); ++a) {
      for (const int b : higher[a]) mark_[b] = a;
      for (const int b : higher[a]) {
        run_.tick(10 + 2 * static_cast<double>(higher[b].size()));
        for (const int c : higher[b]) {
          if (mark_[c] != a) continue;
          fill_[a] -= weight_[b] * weight_[c];
          fill_[b] -= weight_[a] * weight_[c];
          fill_[c] -= weight_[a] * weight_[b];
        }
      }
    }
  }

  void touch(int variable, std::vector<int>& touched) {
    if (std::exchange(listed_[variable], 1) == 0) touched.push_back(variable);
  }

  // The neighbours of `a` are marked with `a`.
  void connect(int a, int b, std::vector<int>& touched) {
    std::int64_t common = 0;
    for (const int other : neighbours_[b]) {
      if (mark_[other] != a || gone(other)) continue;
      common += weight_[other];
      fill_[other] -= weight_[a] * weight_[b];
      touch(other, touched);
    }
    work_ += static_cast<double>(neighbours_[b].size());
    ++added_;
    run_.tick(2 * static_cast<double>(neighbours_[b].size()));
    fill_[a] += weight_[b] * (degree_[a] - common);
    fill_[b] += weight_[a] * (degree_[b] - common);
    degree_[a] += weight_[b];
    degree_[b] += weight_[a];
    neighbours_[a].push_back(b);
    neighbours_[b].push_back(a);
    mark_[b] = a;
  }

  Run& run_;
  std::vector<std::vector<int>> neighbours_;
  std::vector<char> gone_, listed_;
  std::vector<int> mark_;
  std::vector<std::int64_t> weight_, degree_, fill_;
  double work_ = 0, added_ = 0;
};

/// Always eliminates the variable of least `score(variable)`, the first of equals. Gives nothing once
/// `admit(variable)`, asked before each step, is false.
template <class Score, class Admit>
std::optional<std::vector<int>> greedy_order(FillGraph<>& graph, const Score& score, const Admit& admit) {
  using Entry = std::pair<double, int>;
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> queue;
  std::vector<double> current(graph.size());
  for (int variable = 0; variable < graph.size(); ++variable)
    queue.emplace(current[variable] = score(variable), variable);

  std::vector<int> order;
  std::vector<int> touched;
  while (!queue.empty()) {
    const auto [value, variable] = queue.top();
    queue.pop();
    if (graph.gone(variable) || value != current[variable]) continue;
    if (!admit(variable)) return std::nullopt;
    order.push_back(variable);
    touched.clear();
    graph.eliminate(variable, touched);
    for (const int other : touched) {
      const double now = score(other);
      if (std::exchange(current[other], now) != now) queue.emplace(now, other);
    }
  }
  return order;
}

/// The last variable that a breadth-first search from `start` reaches. Marks what it reaches with `stamp`.
QUADRILLE_ON_DEMAND
int farthest_from(const Lists<>& neighbours, int start, std::vector<int>& marks, int stamp) {
  std::vector<int> reached{start};
  marks[start] = stamp;
  for (std::size_t next = 0; next < reached.size(); ++next) {
    for (const int other : neighbours[reached[next]]) {
      if (std::exchange(marks[other], stamp) != stamp) reached.push_back(other);
    }
  }
  return reached.back();
}

/// Moves one front across each connected part, from the end that is farthest from `start`. Each step takes the
/// variable on the front that brings the fewest new ones to it, the oldest of equals: on a grid, the diagonals.
QUADRILLE_ON_DEMAND
std::vector<int> sweep_order(const Lists<>& neighbours, int start, Run& run) {
  const int size = neighbours.size();
  using Entry = std::tuple<int, int, int>;  // Neighbours still ahead, time of arrival, variable.
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> front;
  std::vector<int> ahead(size);
  std::vector<int> arrival(size, -1);
  std::vector<bool> gone(size);
  for (int variable = 0; variable < size; ++variable) ahead[variable] = static_cast<int>(neighbours[variable].size());
  int clock = 0;
  const auto reach = [&](int variable) {
    if (arrival[variable] >= 0) return;
    run.tick(50 * static_cast<double>(neighbours[variable].size()));
    arrival[variable] = clock++;
    front.emplace(ahead[variable], arrival[variable], variable);
    for (const int other : neighbours[variable]) {
      --ahead[other];
      if (arrival[other] >= 0 && !gone[other]) front.emplace(ahead[other], arrival[other], other);
    }
  };

  std::vector<int> order;
  std::vector<int> marks(size, -1);
  for (int k = 0; k < size; ++k) {
    const int seed = (start + k) % size;
    if (!gone[seed]) reach(farthest_from(neighbours, seed, marks, seed));
    while (!front.empty()) {
      const int variable = std::get<2>(front.top());
      front.pop();
      if (gone[variable]) continue;
      gone[variable] = true;
      order.push_back(variable);
      for (const int other : neighbours[variable]) reach(other);
    }
  }
  return order;
}

}  // namespace quadrille::detail::QUADRILLE_ISA
