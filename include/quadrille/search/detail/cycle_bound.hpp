// A lower bound past that of TRW-S: frustrated cycles, cut into triangles, join the dual of the local relaxation
// (Sontag, Choe and Li, UAI 2012). Every step moves costs between variables, pairs and triangles, and keeps each
// energy.
#pragma once

#include <algorithm>
#include <array>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "quadrille/graph/detail/variable_index.hpp"
#include "quadrille/potentials/envelope.hpp"
#include "quadrille/transform/detail/table_model.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Block coordinate ascent on that dual, for a model that it `takes`. The bound holds after any step.
QUADRILLE_ON_DEMAND
class CycleBound {
 public:
  /// No cost counts for more than `ceiling` above the least of its table, which keeps all finite.
  CycleBound(const TableModel& model, double ceiling)
      : labels_(model.labels), starts_(label_starts(labels_)), costs_(starts_.back()), constant_(model.constant) {
    binary_ = std::count(labels_.begin(), labels_.end(), 2) == model.size();
    for (CostTable table : model.tables) {
      const double least = merge_all<MinSum>(table.costs);
      constant_ += least;
      if (table.scope.empty() || table.scope.size() > 2 || least == infinity) continue;
      sort_scope(labels_, table);
      const std::size_t start = table.scope.size() == 1 ? starts_[table.scope[0]]
                                                        : edges_[edge_between(table.scope[0], table.scope[1])].costs;
      for (std::size_t k = 0; k < table.costs.size(); ++k)
        costs_[start + k] += std::min(table.costs[k] - least, ceiling);
    }
  }

  /// A triangle costs the cube of the labels, and wider tables add nothing.
  [[nodiscard]] static bool takes(const TableModel& model) {
    const auto is_pair = [](const CostTable& table) { return table.scope.size() <= 2; };
    return *std::max_element(model.labels.begin(), model.labels.end()) <= most_labels &&
           std::all_of(model.tables.begin(), model.tables.end(), is_pair);
  }

  /// The least cost of each variable and pair. That of a triangle is 0.
  [[nodiscard]] double bound() const {
    double total = 0;
    for (std::size_t v = 0; v < labels_.size(); ++v)
      total += merge_all<MinSum>({&costs_[starts_[v]], &costs_[starts_[v]] + labels_[v]});
    for (const Edge& edge : edges_) total += merge_all<MinSum>({&costs_[edge.costs], size_of(edge)});
    return constant_ + total;
  }

  /// Ascends and adds cycles in turn, for about `effort` operations, while it fits `bytes`. Throws `Stopped` when the
  /// run ends.
  void tighten(double effort, double bytes, Run& run) {
    constexpr int passes_between_searches = 20;
    while (effort > 0) {
      const bool searches = ++passes_ % passes_between_searches == 0 && 3 * this->bytes() < bytes;
      const double work = searches ? add_cycles(run) : ascend();
      effort -= work + 1;
      run.tick(work);
    }
  }

  [[nodiscard]] double bytes() const { return 8.0 * costs_.size() + 100.0 * edges_.size() + 80.0 * triangles_.size(); }

 private:
  static constexpr int most_labels = 8;

  /// Its table has a row for each label of `first`, the lower variable.
  struct Edge {
    int first, second;
    std::size_t costs;
  };

  /// For variables i < j < k, the edges ij, ik and jk, and what it has given to each.
  struct Triangle {
    std::array<int, 3> labels;
    std::array<std::size_t, 3> edges, given;
  };

  [[nodiscard]] std::size_t size_of(const Edge& edge) const {
    return static_cast<std::size_t>(labels_[edge.first]) * labels_[edge.second];
  }

  std::size_t allocate(std::size_t count) {
    costs_.resize(costs_.size() + count);
    return costs_.size() - count;
  }

  /// Requires `first < second`.
  std::size_t edge_between(int first, int second) {
    const auto [known, fresh] = numbers_.try_emplace(first * labels_.size() + second, edges_.size());
    if (fresh) edges_.push_back({first, second, allocate(size_of({first, second, 0}))});
    return known->second;
  }

  /// Returns whether it is new.
  bool add_triangle(std::array<int, 3> v) {
    std::sort(v.begin(), v.end());
    if (v[0] == v[1] || v[1] == v[2] || !known_.insert(edge_between(v[0], v[1]) * labels_.size() + v[2]).second)
      return false;
    Triangle triangle{{labels_[v[0]], labels_[v[1]], labels_[v[2]]}, {}, {}};
    for (int side = 0; side < 3; ++side) {
      const std::size_t e = edge_between(v[side / 2], v[side == 0 ? 1 : 2]);
      triangle.edges[side] = edges_[e].costs;
      triangle.given[side] = allocate(size_of(edges_[e]));
    }
    triangles_.push_back(triangle);
    return true;
  }

  /// An edge takes the costs of both its ends, and gives each half of what it can. `K` is their label count, or 0.
  template <int K>
  void update(const Edge& edge) {
    const int rows = K > 0 ? K : labels_[edge.first];
    const int columns = K > 0 ? K : labels_[edge.second];
    double* __restrict const table = &costs_[edge.costs];
    double* __restrict const first = &costs_[starts_[edge.first]];
    double* __restrict const second = &costs_[starts_[edge.second]];
    std::array<double, most_labels> column_least;
    std::fill_n(column_least.begin(), columns, infinity);
    for (int a = 0; a < rows; ++a) {
      double least = infinity;
      for (int b = 0; b < columns; ++b) {
        const double total = table[a * columns + b] += first[a] + second[b];
        least = std::min(least, total);
        column_least[b] = std::min(column_least[b], total);
      }
      first[a] = least / 2;
    }
    for (int b = 0; b < columns; ++b) second[b] = column_least[b] / 2;
    for (int a = 0; a < rows; ++a) {
      for (int b = 0; b < columns; ++b) table[a * columns + b] -= first[a] + second[b];
    }
  }

  /// A triangle takes back what it gave, adds up its edges, and gives each a third of what it can.
  template <int K>
  void update(const Triangle& triangle) {
    const auto count = [&](int corner) { return K > 0 ? K : triangle.labels[corner]; };
    const std::array<int, 3> sizes = {count(0) * count(1), count(0) * count(2), count(1) * count(2)};
    std::array<std::array<double, (K > 0 ? K * K : most_labels * most_labels)>, 3> own;
    decltype(own) least;
    for (int side = 0; side < 3; ++side) {
      for (int k = 0; k < sizes[side]; ++k)
        own[side][k] = costs_[triangle.edges[side] + k] - costs_[triangle.given[side] + k];
      std::fill_n(least[side].begin(), sizes[side], infinity);
    }
    for (int a = 0; a < count(0); ++a) {
      for (int b = 0; b < count(1); ++b) {
        for (int c = 0; c < count(2); ++c) {
          const std::array<int, 3> at = {a * count(1) + b, a * count(2) + c, b * count(2) + c};
          const double total = own[0][at[0]] + own[1][at[1]] + own[2][at[2]];
          for (int side = 0; side < 3; ++side) least[side][at[side]] = std::min(least[side][at[side]], total);
        }
      }
    }
    for (int side = 0; side < 3; ++side) {
      for (int k = 0; k < sizes[side]; ++k) {
        const double share = costs_[triangle.edges[side] + k] = least[side][k] * (1.0 / 3);
        costs_[triangle.given[side] + k] = share - own[side][k];
      }
    }
  }

  /// One pass, which never lowers the bound. Returns its work.
  template <int K>
  double ascend() {
    for (const Triangle& triangle : triangles_) update<K>(triangle);
    for (const Edge& edge : edges_) update<K>(edge);
    return (K > 0 ? 2.0 : 8.0) * static_cast<double>(costs_.size());
  }

  double ascend() { return binary_ ? ascend<2>() : ascend<0>(); }

  /// By how much an edge prefers that both its ends, or neither, have their cheapest label.
  [[nodiscard]] double preference(const Edge& edge) const {
    const auto cheapest = [&](int v) {
      return std::min_element(&costs_[starts_[v]], &costs_[starts_[v]] + labels_[v]) - &costs_[starts_[v]];
    };
    const auto row = cheapest(edge.first);
    const auto column = cheapest(edge.second);
    std::array<double, 2> least = {infinity, infinity};
    const double* cost = &costs_[edge.costs];
    for (int a = 0; a < labels_[edge.first]; ++a) {
      for (int b = 0; b < labels_[edge.second]; ++b, ++cost) {
        double& side = least[(a == row) == (b == column) ? 0 : 1];
        side = std::min(side, *cost);
      }
    }
    return least[1] < infinity ? least[1] - least[0] : 0;
  }

  /// A cycle on which an odd number of edges want their ends to differ must cost at least its weakest preference. So
  /// each edge in turn, strongest first, looks for the shortest such cycle through stronger ones. Returns its work.
  double add_cycles(Run& run) {
    std::vector<std::pair<double, int>> ranked;
    ranked.reserve(edges_.size());
    for (int e = 0; e < std::ssize(edges_); ++e) ranked.emplace_back(preference(edges_[e]), e);
    std::sort(ranked.begin(), ranked.end(),
              [](const auto& a, const auto& b) { return std::abs(a.first) > std::abs(b.first); });
    // Node 2v + p is the variable v, reached over p differing edges, modulo 2. A step holds its node for p = 0.
    const VariableIndex<Use> steps(labels_.size(), [&](const auto& add) {
      for (std::uint32_t rank = 0; rank < ranked.size(); ++rank) {
        const Edge& edge = edges_[ranked[rank].second];
        const std::uint32_t odd = ranked[rank].first < 0 ? 1 : 0;
        add(edge.first, Use{rank, 2U * edge.second + odd});
        add(edge.second, Use{rank, 2U * edge.first + odd});
      }
    });
    std::vector<int> from(2 * labels_.size(), -1);
    std::vector<int> queue;
    double work = 150 * static_cast<double>(ranked.size());
    const std::size_t wanted = 10 + labels_.size() / 8;
    std::size_t added = 0;
    for (std::uint32_t rank = 0; rank < ranked.size() && added < wanted && ranked[rank].first != 0; ++rank) {
      const Edge edge = edges_[ranked[rank].second];
      const int goal = 2 * edge.second + (ranked[rank].first < 0 ? 0 : 1);
      queue = {from[2 * edge.first] = 2 * edge.first};
      for (std::size_t k = 0; k < queue.size() && queue.size() < reach_ && from[goal] < 0; ++k) {
        for (const auto [stronger, node] : steps[queue[k] / 2]) {
          if (stronger >= rank) break;
          const int next = static_cast<int>(node) ^ (queue[k] & 1);
          if (from[next] < 0) from[queue.emplace_back(next)] = queue[k];
        }
      }
      bool fresh = false;
      for (int node = goal; from[goal] >= 0 && from[node] != queue[0]; node = from[node]) {
        fresh = add_triangle({edge.first, node / 2, from[node] / 2}) || fresh;
      }
      added += fresh ? 1 : 0;
      for (const int node : queue) from[node] = -1;
      work += 12 * static_cast<double>(queue.size());
      run.tick(12 * static_cast<double>(queue.size()));
    }
    if (4 * added < wanted) reach_ = std::min(2 * reach_, from.size());
    return work;
  }

  std::vector<int> labels_;
  std::vector<std::size_t> starts_;
  std::vector<double> costs_;  // Of the labels, and then the tables of edges and triangles.
  double constant_;
  bool binary_;
  std::vector<Edge> edges_;
  std::vector<Triangle> triangles_;
  std::unordered_map<std::size_t, std::size_t> numbers_;  // Of the edges, by their ends.
  std::unordered_set<std::size_t> known_;                 // Triangles, by their first edge and last corner.
  std::size_t reach_ = 24;                                // Nodes that one search for a cycle may visit.
  std::int64_t passes_ = 0;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
