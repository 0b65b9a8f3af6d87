// The plan of an exact elimination: which buckets run as one, in what sequence, and in how much memory.
#pragma once

#include "quadrille/core/detail/sort.hpp"
#include "quadrille/elimination/detail/bucket_tree.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Consecutive variables that are removed in one pass, so that the messages between them are never stored.
struct Cluster {
  int first = 0, end = 0;
  std::vector<int> separator;  ///< The scope of its message, ascending.
  int parent = -1;
  std::vector<int> children;
  bool stored = true;  ///< Whether its message waits for the backward pass, or is computed again there.
};

/// Variables are numbered by their place in `order`. Each cluster comes straight after those below it.
struct ClusterTree {
  std::vector<int> order;
  std::vector<Cluster> clusters;
};

/// Entries from which a message is worth some planning to save its memory.
inline constexpr double large_message = 1 << 16;

/// Of each variable, the child whose pass it joins, or -1. Joining must not add arithmetic: so the child's message
/// already spans the bucket, or two large buckets differ by so little that one pass does for both.
QUADRILLE_ON_DEMAND
std::vector<int> fused_children(std::span<const int> labels, const BucketTree& tree, std::span<const int> order) {
  std::vector<int> fused(order.size(), -1);
  std::vector<double> message(order.size());
  std::vector<double> removed(order.size(), 1);  // Labellings of the variables of the pass so far.
  std::vector<double> work(order.size(), 0);
  for (const int variable : order) message[variable] = entries_over(labels, tree.separator[variable]);
  for (const int variable : order) {
    const int child = fused[variable];
    removed[variable] = labels[variable] * (child < 0 ? 1 : removed[child]);
    work[variable] = labels[variable] * message[variable] + (child < 0 ? 0 : work[child]);
    const int parent = tree.parent[variable];
    if (parent < 0) continue;
    const double bucket = labels[parent] * message[parent];
    const bool free = message[variable] == bucket ||
                      (message[variable] >= large_message && removed[variable] * bucket <= work[variable] + bucket);
    if (free && (fused[parent] < 0 || message[variable] > message[fused[parent]])) fused[parent] = variable;
  }
  return fused;
}

/// The clusters' children, in the sequence that holds the least memory. A cluster is known by its last variable.
QUADRILLE_ON_DEMAND
class ClusterForest {
 public:
  ClusterForest(std::span<const int> labels, const BucketTree& buckets, std::span<const int> order,
                std::span<const int> fused, Run* run)
      : buckets_(buckets),
        position_(positions_in(order)),
        children_(order.size()),
        message_(order.size()),
        peak_(order.size()) {
    for (const int variable : order) {
      tick(run, 200);
      std::vector<int>& own = children_[variable];
      const int parent = buckets.parent[variable];
      if (parent >= 0 && fused[parent] == variable) {
        if (children_[parent].size() < own.size()) std::swap(children_[parent], own);
        children_[parent].insert(children_[parent].end(), own.begin(), own.end());
        continue;
      }
      message_[variable] = entries_over(labels, buckets.separator[variable]);
      chain_nested(own);
      schedule(variable);
      (parent < 0 ? roots_ : children_[parent]).push_back(variable);
    }
  }

  [[nodiscard]] const std::vector<int>& roots() const { return roots_; }
  [[nodiscard]] const std::vector<int>& children(int last) const { return children_[last]; }

 private:
  // A large message whose scope lies within a sibling's goes to that sibling, so that the two need not both wait.
  void chain_nested(std::vector<int>& siblings) {
    sort_by(siblings, [&](int child) { return message_[child]; });
    const auto place = [&](int variable) { return position_[variable]; };
    for (auto inner = siblings.begin(); inner != siblings.end(); ++inner) {
      if (message_[*inner] < large_message) continue;
      const auto outer = std::find_if(inner + 1, siblings.end(), [&](int other) {
        return std::ranges::includes(buckets_.separator[other], buckets_.separator[*inner], {}, place, place);
      });
      if (outer == siblings.end()) continue;
      children_[*outer].push_back(std::exchange(*inner, -1));
      schedule(*outer);
    }
    std::erase(siblings, -1);
  }

  // Of two subtrees the one that needs more runs first, while less is held.
  void schedule(int last) {
    sort_by(children_[last], [&](int child) { return message_[child] - peak_[child]; });
    double held = 0;
    double peak = 0;
    for (const int child : children_[last]) {
      peak = std::max(peak, held + peak_[child]);
      held += message_[child];
    }
    peak_[last] = std::max(peak, held + message_[last]);
  }

  const BucketTree& buckets_;
  std::vector<int> position_;
  std::vector<std::vector<int>> children_;
  std::vector<double> message_, peak_;
  std::vector<int> roots_;
};

/// Without `fuse`, each cluster is one variable.
QUADRILLE_ON_DEMAND
ClusterTree cluster_tree(const Structure& structure, std::span<const int> order, Run* run, bool fuse = true) {
  const BucketTree buckets = bucket_tree(structure, order, run);
  const std::vector<int> fused =
      fuse ? fused_children(structure.labels, buckets, order) : std::vector<int>(order.size(), -1);
  const ClusterForest forest(structure.labels, buckets, order, fused, run);
  std::vector<int> lasts;
  for (std::vector<int> stack = forest.roots(); !stack.empty();) {
    lasts.push_back(stack.back());
    stack.pop_back();
    stack.insert(stack.end(), forest.children(lasts.back()).begin(), forest.children(lasts.back()).end());
  }
  std::ranges::reverse(lasts);

  ClusterTree tree;
  std::vector<int> index(order.size());
  for (const int last : lasts) {
    tick(run, 200);
    index[last] = static_cast<int>(tree.clusters.size());
    Cluster& cluster = tree.clusters.emplace_back();
    cluster.first = static_cast<int>(tree.order.size());
    for (int variable = last; variable >= 0; variable = fused[variable]) tree.order.push_back(variable);
    std::reverse(tree.order.begin() + cluster.first, tree.order.end());
    cluster.end = static_cast<int>(tree.order.size());
    cluster.separator = buckets.separator[last];
    for (const int child : forest.children(last)) {
      cluster.children.push_back(index[child]);
      tree.clusters[index[child]].parent = index[last];
    }
  }
  const std::vector<int> position = positions_in(tree.order);
  for (Cluster& cluster : tree.clusters) {
    tick(run, 100);
    for (int& variable : cluster.separator) variable = position[variable];
    std::ranges::sort(cluster.separator);
  }
  return tree;
}

/// The clusters below `top` whose messages must be computed again before those of its children are at hand, each
/// after those below it.
template <class Present>
std::vector<int> missing_below(const ClusterTree& tree, int top, const Present& present) {
  std::vector<int> missing;
  for (std::vector<int> stack = tree.clusters[top].children; !stack.empty();) {
    const int index = stack.back();
    stack.pop_back();
    if (present(index)) continue;
    missing.push_back(index);
    stack.insert(stack.end(), tree.clusters[index].children.begin(), tree.clusters[index].children.end());
  }
  std::ranges::reverse(missing);
  return missing;
}

/// Counts the memory of a dry run. Tables from 4 MiB on are mapped and unmapped one by one, but the heap may keep all
/// that the smaller ones ever took: so the two have a peak each.
class MemoryGauge {
 public:
  void hold(double entries) {
    Pool& pool = pool_for(entries);
    pool.peak = std::max(pool.peak, pool.held += entries);
  }
  void release(double entries) { pool_for(entries).held -= entries; }
  [[nodiscard]] double peak_bytes() const { return (mapped_.peak + heap_.peak) * sizeof(double); }

 private:
  struct Pool {
    double held = 0, peak = 0;
  };

  Pool& pool_for(double entries) { return entries >= 1 << 19 ? mapped_ : heap_; }

  Pool mapped_, heap_;
};

/// The most bytes that the messages take. `labels` is in the tree's numbering.
QUADRILLE_ON_DEMAND
double peak_bytes(const ClusterTree& tree, std::span<const int> labels, Query query) {
  std::vector<double> size;
  std::vector<bool> present(tree.clusters.size(), true);
  MemoryGauge memory;
  for (const Cluster& cluster : tree.clusters) {
    memory.hold(size.emplace_back(entries_over(labels, cluster.separator)));
    for (const int child : cluster.children) {
      present[child] = query != Query::sum && tree.clusters[child].stored;
      if (!present[child]) memory.release(size[child]);
    }
  }
  for (int index = static_cast<int>(size.size()) - 1; index >= 0 && query != Query::sum; --index) {
    for (const int missing : missing_below(tree, index, [&](int below) { return present[below]; })) {
      present[missing] = true;
      memory.hold(size[missing]);
    }
    // Marginals swap each child's message for one that goes down; labels need at most half of it, as a slice.
    const std::vector<int>& children = tree.clusters[index].children;
    for (const int child : children) memory.hold(query == Query::marginals ? size[child] : size[child] / 2);
    for (const int child : children) {
      memory.release(size[child]);
      if (query == Query::minimum) memory.release(size[child] / 2);
    }
    if (query == Query::marginals) memory.release(size[index]);
  }
  return memory.peak_bytes();
}

/// Chooses the messages to store for the backward pass: all that fit in `bytes`, and otherwise checkpoints, for the
/// price of a second forward pass. Returns the peak, which is the least that it found if none fits.
QUADRILLE_ON_DEMAND
double choose_checkpoints(ClusterTree& tree, std::span<const int> labels, Query query, double bytes, Run* run) {
  const auto peak_with = [&](double stretch) {
    tick(run, 100 * static_cast<double>(tree.clusters.size()));
    std::vector<double> unstored;
    for (Cluster& cluster : tree.clusters) {
      const double own = entries_over(labels, cluster.separator);
      double below = 0;
      for (const int child : cluster.children) below += unstored[child];
      cluster.stored = below + own > stretch;
      unstored.push_back(cluster.stored ? 0 : below + own);
    }
    return peak_bytes(tree, labels, query);
  };
  const double all = peak_with(0);
  std::pair best(all, 0.0);
  for (int halvings = 1; halvings <= 10 && all > bytes && query != Query::sum; ++halvings) {
    const double stretch = std::ldexp(all / sizeof(double), -halvings);
    best = std::min(best, {peak_with(stretch), stretch});
  }
  return peak_with(best.second);
}

}  // namespace quadrille::detail::QUADRILLE_ISA
