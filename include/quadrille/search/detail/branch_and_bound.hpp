// AND/OR branch and bound with a mini-bucket heuristic and caching (Marinescu and Dechter, 2009).
//
// The least excess of a subtree of the bucket tree is a function of its separator, independent of its siblings, and can
// be remembered.
#pragma once

#include <algorithm>
#include <bit>
#include <optional>
#include <vector>

#include "quadrille/core/detail/random.hpp"
#include "quadrille/search/detail/bucket_excess.hpp"
#include "quadrille/search/detail/fingerprint.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// One search, with its cache of solved subtrees.
QUADRILLE_ON_DEMAND
class BranchAndBound {
 public:
  /// The search recurses once for each level of the tree.
  static constexpr int max_depth = 2000;

  struct Outcome {
    double bound = 0;
    std::vector<int> labels = {};  ///< If not empty, they are optimal.
  };

  /// `model` is numbered in the order of elimination, and `pass` is its pass, with a finite bound.
  BranchAndBound(const TableModel& model, const MiniBucketPass<>& pass, double cache_bytes)
      : pass_(pass), nodes_(model.size() + 1), labelling_(model.size(), 0) {
    BucketTree tree = bucket_tree(structure_of(model), variable_range(0, model.size()));
    Random random;
    for (int v = 0; v < model.size(); ++v) {
      Node& node = nodes_[v];
      Node& parent = tree.parent[v] < 0 ? nodes_.back() : nodes_[tree.parent[v]];
      node.separator = std::move(tree.separator[v]);
      // Where the separator is all that the parent knows, a labelling of it never comes twice.
      node.cached = tree.parent[v] >= 0 && node.separator.size() <= tree.separator[tree.parent[v]].size();
      for (int label = 0; label <= model.labels[v]; ++label) node.keys.push_back({random.bits(), random.bits()});
      node.excess = BucketExcess(model, pass, v);
      const auto is_whole = [&](const auto& message) { return message->scope.size() == node.separator.size(); };
      const bool exact = pass.sent(v).size() <= 1 && std::all_of(pass.sent(v).begin(), pass.sent(v).end(), is_whole);
      node.searched = !exact || !node.children.empty();
      if (node.searched) parent.children.push_back(v);
      parent.height = std::max(parent.height, node.searched ? node.height + 1 : 0);
    }
    most_entries_ = std::bit_floor(static_cast<std::size_t>(std::max(64.0, cache_bytes / sizeof(Entry) / 1.25)));
    cache_.resize(std::min<std::size_t>(most_entries_, 1 << 10));
  }

  /// Looks for the optimum among labellings below `cutoff`, for about `effort` nanoseconds of counted work. The bound
  /// is at least `cutoff` if there is none. Throws `Stopped` when the run ends.
  [[nodiscard]] Outcome search(double cutoff, double effort, Run& run) {
    Outcome outcome{pass_.bound()};
    if (nodes_.back().height > max_depth) return outcome;
    WorkMeter meter(run, "search", effort);
    meter_ = &meter;
    effort_ = effort;
    try {
      // A poor cutoff would cost far more than a few searches under lower ones, each of which also raises the bound.
      const double allowed = cutoff - pass_.bound();
      double excess = 0;
      for (double limit = 0; excess >= limit && excess < allowed;) {
        limit = std::min(allowed, std::max(1.3 * excess, allowed < infinity ? excess + allowed / 64 : excess + 0.1));
        excess = solve_children(nodes_.back(), limit);
        outcome.bound = pass_.bound() + excess;
      }
      effort_ = infinity;
      if (excess < allowed) outcome.labels = trace(excess);
      if (excess >= allowed) outcome.bound = std::max(outcome.bound, cutoff);
    } catch (const OutOfEffort&) {
      return outcome;
    }
    return outcome;
  }

 private:
  struct OutOfEffort : std::exception {};

  struct Node {
    BucketExcess<> excess;
    std::vector<int> separator;
    std::vector<int> children;      // Those that are `searched`.
    std::vector<Fingerprint> keys;  // One for each label, and last the variable's own.
    int height = 0;
    bool cached = false;
    bool searched = false;  // Whether any bucket of its subtree was relaxed.
  };

  /// The least excess of a subtree and the label that has it; or with no label, a lower bound.
  struct Value {
    double excess = 0;
    int label = -1;
  };

  struct Entry {
    Fingerprint key;
    Value value;
  };

  /// The labels of a variable, by their excess.
  std::span<const std::pair<double, int>> rank_choices(Node& node) {
    const double work = node.excess.work();
    meter_->advance(work);
    effort_ -= work;
    if (effort_ < 0) throw OutOfEffort();
    return node.excess.rank(labelling_);
  }

  [[nodiscard]] Fingerprint key_of(const Node& node) const {
    Fingerprint key = node.keys.back();
    for (const int other : node.separator) key += nodes_[other].keys[labelling_[other]];
    return key;
  }

  [[nodiscard]] Entry& entry_of(Fingerprint key) { return cache_[key.low & (cache_.size() - 1)]; }

  /// A newer entry takes the place of an older one, so the table grows while it may.
  void remember(Fingerprint key, Value value) {
    if (++stores_ > cache_.size() / 2 && cache_.size() * 4 <= most_entries_) {
      for (const Entry& entry : std::exchange(cache_, std::vector<Entry>(cache_.size() * 4))) {
        if (entry.key != Fingerprint{}) entry_of(entry.key) = entry;
      }
    }
    entry_of(key) = {key, value};
  }

  /// The least excess if it is below `limit`, and otherwise a lower bound of at least `limit`.
  [[nodiscard]] double solve_children(const Node& node, double limit) {
    double total = 0;
    for (const int child : node.children) {
      const Value value = solve(child, limit - total);
      total += value.excess;
      if (value.label < 0 || total >= limit) return std::max(total, limit);
    }
    return total;
  }

  [[nodiscard]] Value solve(int variable, double limit) {
    Node& node = nodes_[variable];
    const Fingerprint key = node.cached ? key_of(node) : Fingerprint{};
    if (node.cached) {
      const Entry& known = entry_of(key);
      if (known.key == key && (known.value.label >= 0 || known.value.excess >= limit)) return known.value;
    }
    Value best{infinity, -1};
    for (const auto& [own, label] : rank_choices(node)) {
      if (own >= limit) {
        if (best.label < 0) best.excess = std::min(best.excess, own);
        break;
      }
      labelling_[variable] = label;
      const double below = solve_children(node, limit - own);
      if (below < limit - own) {
        limit = own + below;
        best = {limit, label};
      } else if (best.label < 0) {
        best.excess = std::min(best.excess, std::max(limit, own + below));
      }
    }
    if (node.cached) remember(key, best);
    return best;
  }

  /// The labels behind the least excess, from the roots down. Most of the way is in the cache.
  [[nodiscard]] std::vector<int> trace(double excess) {
    const double slack = 1e-9 * std::max({1.0, excess, std::abs(pass_.bound())});
    std::vector<double> limits(labelling_.size(), excess + slack);
    for (auto v = static_cast<int>(labelling_.size()); v-- > 0;) {
      Node& node = nodes_[v];
      Value value = node.searched ? solve(v, limits[v]) : Value{};
      if (value.label < 0) value.label = rank_choices(node).front().second;
      labelling_[v] = value.label;
      for (const int child : node.children) limits[child] = value.excess + slack;
    }
    return labelling_;
  }

  const MiniBucketPass<>& pass_;
  std::vector<Node> nodes_;  // The last stands above the roots.
  std::vector<int> labelling_;
  std::vector<Entry> cache_;
  std::size_t stores_ = 0, most_entries_ = 0;
  WorkMeter* meter_ = nullptr;
  double effort_ = 0;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
