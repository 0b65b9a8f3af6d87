// Improves an order by simulated annealing on its tree of pairwise products, after Kalachev, Panteleev and Yung,
// "Multi-tensor contraction for XEB verification of quantum circuits", 2021.
#pragma once

#include <array>
#include <bit>

#include "quadrille/core/detail/random.hpp"
#include "quadrille/core/detail/sort.hpp"
#include "quadrille/elimination/detail/bucket_tree.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// A binary tree whose leaves are the factors. A node's boundary is the variables that occur both below it and
/// elsewhere; a product costs the entries over its children's boundaries. Sets are bit masks over all variables.
QUADRILLE_ON_DEMAND
class ProductTree {
 public:
  ProductTree(const Structure& structure, std::span<const int> order, Run& run)
      : labels_(structure.labels), words_((labels_.size() + 63) / 64), scratch_(words_) {
    const std::vector<int> position = positions_in(order);
    std::vector<std::vector<int>> buckets(order.size());
    boundaries_.reserve(2 * words_ * structure.scopes.size());
    for (int k = 0; k < structure.scopes.size(); ++k) {
      const std::span<const int> scope = structure.scopes[k];
      run.tick(8.0 * words_);
      const int leaf = add_node({-1, -1});
      for (const int variable : scope) boundary(leaf)[variable / 64] |= bit(variable);
      buckets[first_eliminated(scope, position)].push_back(leaf);
    }
    const BucketTree tree = bucket_tree(structure, order, &run);
    for (const int variable : order) {
      std::vector<int>& bucket = buckets[variable];
      if (bucket.empty()) continue;
      run.tick(16.0 * words_ * bucket.size());
      sort_by(bucket, [&](int node) { return entries(boundary(node), boundary(node)); });
      int product = bucket.front();
      for (const int node : std::span(bucket).subspan(1)) product = join(product, node);
      boundary(product)[variable / 64] &= ~bit(variable);
      (tree.parent[variable] < 0 ? roots_ : buckets[tree.parent[variable]]).push_back(product);
    }
  }

  /// Two nodes for each factor, each with a bit for each variable.
  [[nodiscard]] static double bytes(const Structure& structure) {
    return 2.0 * structure.scopes.size() * (48 + structure.size() / 8.0);
  }

  /// Proposes one rotation at each node. One that raises the cost of its two products by a factor r is taken with
  /// probability r^-beta.
  void sweep(double beta, Random& random) {
    for (int top = 0; std::cmp_less(top, nodes_.size()); ++top) {
      if (is_leaf(top)) continue;
      const std::uint64_t draw = random.bits();
      const std::size_t side = is_leaf(nodes_[top].children[draw & 1]) ? ~draw & 1 : draw & 1;
      const int middle = nodes_[top].children[side];
      if (is_leaf(middle)) continue;
      int& rises = nodes_[middle].children[draw >> 1 & 1];
      const int stays = nodes_[middle].children[~draw >> 1 & 1];
      int& sinks = nodes_[top].children[1 - side];

      for (std::size_t w = 0; w < words_; ++w) {
        scratch_[w] = (boundary(stays)[w] | boundary(sinks)[w]) & (boundary(rises)[w] | boundary(top)[w]);
      }
      const double middle_cost = entries(boundary(stays), boundary(sinks));
      const double top_cost = entries(scratch_.data(), boundary(rises));
      const double ratio = (middle_cost + top_cost) / (nodes_[middle].cost + nodes_[top].cost);
      if (ratio > 1 && random.uniform() >= std::pow(ratio, -beta)) continue;
      std::swap(rises, sinks);
      std::ranges::copy(scratch_, boundary(middle));
      nodes_[middle].cost = middle_cost;
      nodes_[top].cost = top_cost;
    }
  }

  /// Each variable goes where it leaves the boundary, so no bucket is larger than a product of the tree.
  [[nodiscard]] std::vector<int> order() {
    std::vector<int> reversed;
    std::vector<bool> placed(labels_.size());
    for (std::vector<int> stack = roots_; !stack.empty();) {
      const Node node = nodes_[stack.back()];
      stack.pop_back();
      if (node.children[0] < 0) continue;
      stack.insert(stack.end(), node.children.begin(), node.children.end());
      for_each_in_union(boundary(node.children[0]), boundary(node.children[1]), [&](int variable) {
        if (!placed[variable]) reversed.push_back(variable);
        placed[variable] = true;
      });
    }
    for (int variable = 0; std::cmp_less(variable, placed.size()); ++variable) {
      if (!placed[variable]) reversed.push_back(variable);
    }
    return {reversed.rbegin(), reversed.rend()};
  }

 private:
  struct Node {
    std::array<int, 2> children;
    double cost;
  };

  static std::uint64_t bit(int variable) { return std::uint64_t{1} << variable % 64; }
  [[nodiscard]] bool is_leaf(int node) const { return nodes_[node].children[0] < 0; }
  std::uint64_t* boundary(int node) { return &boundaries_[node * words_]; }

  template <class Visit>
  void for_each_in_union(const std::uint64_t* a, const std::uint64_t* b, const Visit& visit) const {
    for (std::size_t w = 0; w < words_; ++w) {
      for (std::uint64_t bits = a[w] | b[w]; bits != 0; bits &= bits - 1) {
        visit(static_cast<int>(w * 64) + std::countr_zero(bits));
      }
    }
  }

  double entries(const std::uint64_t* a, const std::uint64_t* b) const {
    double product = 1;
    for_each_in_union(a, b, [&](int variable) { product *= labels_[variable]; });
    return product;
  }

  int add_node(std::array<int, 2> children) {
    nodes_.push_back({children, 0});
    boundaries_.resize(nodes_.size() * words_);
    return static_cast<int>(nodes_.size()) - 1;
  }

  int join(int a, int b) {
    const int node = add_node({a, b});
    for (std::size_t w = 0; w < words_; ++w) boundary(node)[w] = boundary(a)[w] | boundary(b)[w];
    nodes_[node].cost = entries(boundary(a), boundary(b));
    return node;
  }

  std::vector<int> labels_;
  std::size_t words_;
  std::vector<std::uint64_t> scratch_;
  std::vector<std::uint64_t> boundaries_;
  std::vector<Node> nodes_;
  std::vector<int> roots_;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
