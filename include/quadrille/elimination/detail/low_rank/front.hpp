// The front of an elimination is the variables that share a table with an eliminated one. A tensor train needs them in
// a line, and is short only if those that lie close in the graph lie close in the line. This file finds such lines.
#pragma once

#include <optional>

#include "quadrille/core/detail/sort.hpp"
#include "quadrille/elimination/detail/greedy_order.hpp"

namespace quadrille::detail::trains::QUADRILLE_ISA {

/// An order of elimination, and one line of all variables, of which the front is always a subsequence.
struct Layout {
  std::vector<int> order;
  std::vector<int> place;  ///< In the line, for each variable.
  /// The mean number of other variables of the front that lie among those of a bucket. About 0 on a planar graph.
  double stretch = 0;
};

/// Follows an elimination, and puts the variables that join the front where the eliminated one was. On a planar graph
/// that keeps the line in the order of a drawing. Members throw `Stopped` when the run ends.
QUADRILLE_ON_DEMAND
class FrontLine {
 public:
  /// It gives up once the stretch is sure to pass `most_stretch`.
  FrontLine(const Lists<>& neighbours, double most_stretch, Run& run)
      : neighbours_(neighbours),
        run_(run),
        most_skipped_(most_stretch * size()),
        position_(size(), ahead),
        next_(size() + 1, size()),
        seen_(size(), -1) {}

  /// Eliminates in the order given.
  [[nodiscard]] std::optional<Layout> along(std::span<const int> order) && {
    for (const int variable : order) {
      if (!eliminate(variable)) return std::nullopt;
    }
    return finish();
  }

  /// Eliminates each connected part by the levels of a breadth-first search from the end that is farthest from `start`,
  /// going to and fro along the line. On a grid the levels are the diagonals.
  [[nodiscard]] std::optional<Layout> by_levels(int start) && {
    std::vector<int> marks(size(), -1);
    for (int k = 0; k < size(); ++k) {
      const int seed = (start + k) % size();
      if (position_[seed] != ahead) continue;
      std::vector<int> level = {farthest_from(neighbours_, seed, marks, seed)};
      for (bool back = false; !level.empty(); level = front_, back = !back) {
        if (back) std::reverse(level.begin(), level.end());
        for (const int variable : level) {
          if (!eliminate(variable)) return std::nullopt;
        }
      }
    }
    return finish();
  }

 private:
  static constexpr int ahead = -1, gone = -2;        // The positions of variables outside the front.
  static constexpr std::size_t most_permuted = 5;    // More newcomers than this are only sorted.
  static constexpr std::size_t most_searched = 256;  // Variables that one search for the front may reach.

  /// How strongly the graph ahead ties a newcomer to the rest of the front.
  struct Ties {
    int variable = 0;
    double rightwards = 0;                          // To the front on its right, less that on its left.
    std::array<double, most_permuted> others = {};  // To each newcomer.
  };

  [[nodiscard]] int size() const { return neighbours_.size(); }

  bool eliminate(int variable) {
    if (position_[variable] == ahead) admit(variable);
    const int at = position_[variable];
    int first = at;
    int last = at;
    int inside = 0;
    std::vector<int> newcomers;
    for (const int other : neighbours_[variable]) {
      if (position_[other] == ahead) newcomers.push_back(other);
      if (position_[other] < 0) continue;
      first = std::min(first, position_[other]);
      last = std::max(last, position_[other]);
      ++inside;
    }
    run_.tick(100 + 5 * static_cast<double>(neighbours_[variable].size()));
    skipped_ += last - first - inside;
    order_.push_back(variable);
    position_[variable] = gone;
    replace(at, 1, newcomers);
    if (newcomers.size() > 1) {
      arrange(at, newcomers);
      replace(at, std::ssize(newcomers), newcomers);
    }
    for (int previous = variable; const int other : newcomers) link(std::exchange(previous, other), other);
    return skipped_ <= most_skipped_;
  }

  /// Puts a variable that no eliminated one has brought in after its middle neighbour in the front, or else first.
  void admit(int variable) {
    std::vector<int> positions;
    for (const int other : neighbours_[variable]) {
      if (position_[other] >= 0) positions.push_back(position_[other]);
    }
    std::sort(positions.begin(), positions.end());
    const int after = positions.empty() ? -1 : positions[(positions.size() - 1) / 2];
    link(after < 0 ? size() : front_[after], variable);
    replace(after + 1, 0, std::array{variable});
  }

  void link(int previous, int variable) { next_[variable] = std::exchange(next_[previous], variable); }

  /// Puts `variables` in the place of `count` of the front.
  void replace(int at, std::ptrdiff_t count, std::span<const int> variables) {
    const std::ptrdiff_t growth = std::ssize(variables) - count;
    if (growth < 0) front_.erase(front_.begin() + at, front_.begin() + at - growth);
    if (growth > 0) front_.insert(front_.begin() + at, growth, 0);
    std::copy(variables.begin(), variables.end(), front_.begin() + at);
    const int end = static_cast<int>(growth == 0 ? at + count : std::ssize(front_));
    run_.tick(end - at);
    for (int k = at; k < end; ++k) position_[front_[k]] = k;
  }

  /// Searches the variables ahead, breadth first. A tie weakens by a constant factor with each step.
  Ties ties_of(int variable, int first, int count) {
    Ties ties{variable};
    std::vector<std::pair<int, double>> reached = {{variable, 1}};
    seen_[variable] = variable;
    for (std::size_t k = 0; k < reached.size() && reached.size() < most_searched; ++k) {
      const auto [from, strength] = reached[k];
      const std::span<const int> around = neighbours_[from];
      for (const int other : around.first(std::min(around.size(), most_searched))) {
        if (position_[other] == gone || std::exchange(seen_[other], variable) == variable) continue;
        const int offset = position_[other] - first;
        if (position_[other] == ahead) {
          reached.emplace_back(other, strength / 4);
        } else if (offset < 0 || offset >= count) {
          ties.rightwards += offset < 0 ? -strength : strength;
        } else if (std::cmp_less(offset, most_permuted)) {
          ties.others[offset] = strength;
        }
      }
    }
    run_.tick(40 * static_cast<double>(reached.size()));
    return ties;
  }

  /// Orders the newcomers, which stand in the front from `first` on, so that their ties are short.
  void arrange(int first, std::vector<int>& newcomers) {
    const int count = static_cast<int>(newcomers.size());
    std::vector<Ties> ties;
    ties.reserve(count);
    for (const int variable : newcomers) ties.push_back(ties_of(variable, first, count));
    std::vector<int> best = variable_range(0, count);
    if (newcomers.size() > most_permuted) {
      sort_by(best, [&](int k) { return ties[k].rightwards; });
    } else {
      double shortest = infinity;
      std::vector<int> line = best;
      do {
        double length = 0;
        for (int i = 0; i < count; ++i) {
          length -= i * ties[line[i]].rightwards;
          for (int j = 0; j < count; ++j) length += 0.5 * std::abs(i - j) * ties[line[i]].others[line[j]];
        }
        if (length < shortest) best = line;
        shortest = std::min(shortest, length);
      } while (std::next_permutation(line.begin(), line.end()));
    }
    for (int k = 0; k < count; ++k) newcomers[k] = ties[best[k]].variable;
  }

  Layout finish() {
    Layout layout{std::move(order_), std::vector<int>(size()), skipped_ / std::max(1, size())};
    for (int variable = next_[size()], k = 0; variable != size(); variable = next_[variable]) {
      layout.place[variable] = k++;
    }
    return layout;
  }

  const Lists<>& neighbours_;
  Run& run_;
  double most_skipped_, skipped_ = 0;
  std::vector<int> order_, front_;
  std::vector<int> position_;  // In the front.
  std::vector<int> next_;      // The line of all variables so far, as a ring through `size()`.
  std::vector<int> seen_;      // The newcomer whose search last reached each variable.
};

/// An order with the same buckets that finishes each subtree of them before it begins another, the largest first. Few
/// messages then wait in the front at a time.
QUADRILLE_ON_DEMAND
std::vector<int> depth_first(const Structure& structure, std::span<const int> order, Run& run) {
  const int root = structure.size();
  const std::vector<int> position = positions_in(order);
  std::vector<int> parent(root);
  std::vector<int> sizes(root + 1, 1);
  visit_buckets(structure, order, &run, [&](int variable, const std::vector<int>& separator) {
    parent[variable] = separator.empty() ? root : first_eliminated(separator, position);
    sizes[parent[variable]] += sizes[variable];
    return true;
  });
  // A parent is larger than its children, so it has its range of the new order before they take theirs from it.
  std::vector<int> by_size(order.begin(), order.end());
  sort_by(by_size, [&](int variable) { return -sizes[variable]; });
  std::vector<int> free_from(root + 1);
  std::vector<int> reordered(root);
  for (const int variable : by_size) {
    free_from[variable] = free_from[parent[variable]];
    free_from[parent[variable]] += sizes[variable];
    reordered[free_from[variable] + sizes[variable] - 1] = variable;
  }
  return reordered;
}

}  // namespace quadrille::detail::trains::QUADRILLE_ISA
