// Pattern lists, equation (4) of Rother, Kohli, Feng and Jia (CVPR 2009), with listed costs on either side of the
// default.
#pragma once

#include <algorithm>
#include <compare>
#include <numeric>
#include <span>
#include <vector>

#include "quadrille/core/detail/lazy.hpp"
#include "quadrille/core/values.hpp"
#include "quadrille/potentials/detail/description.hpp"
#include "quadrille/potentials/detail/range_merge.hpp"
#include "quadrille/potentials/envelope.hpp"

namespace quadrille {

template <>
inline detail::Description detail::description_of(const Patterns& potential);

/// Listed labellings have their own cost, and all others a default. Evaluation is a binary search. Messages, for minima
/// and for sums, walk the trie of the list in time patterns x arity x log(labels), plus the labels, and subtract
/// nothing.
class Patterns : public detail::Shaped {
 public:
  /// `patterns` has a row of labels for each of `costs`. Throws `InvalidInput` for sizes that do not match, a label out
  /// of range, a repeated row, NaN or -inf.
  QUADRILLE_ON_DEMAND
  Patterns(Shape label_counts, Values<Label> patterns, Values<double> costs, double default_cost)
      : Shaped(std::move(label_counts)), default_cost_(detail::checked_cost(default_cost, "the default cost")) {
    patterns.require_size(costs.size(), shape().size(), "patterns");
    patterns_ = std::move(patterns).take();
    costs_ = std::move(costs).take();
    for (std::size_t q = 0; q < costs_.size(); ++q) {
      costs_[q] = detail::checked_cost(costs_[q], "the cost of pattern ", q);
      for (int i = 0; i < arity(); ++i) {
        detail::require(pattern(q)[i] >= 0 && pattern(q)[i] < label_count(i), "pattern ", q, " has label ",
                        pattern(q)[i], " at position ", i, ", which has ", label_count(i), " labels");
      }
    }
    sorted_.resize(costs_.size());
    std::iota(sorted_.begin(), sorted_.end(), std::size_t{0});
    std::sort(sorted_.begin(), sorted_.end(), [&](std::size_t a, std::size_t b) { return precedes(a, pattern(b)); });
    for (std::size_t k = 1; k < sorted_.size(); ++k) {
      detail::require(precedes(sorted_[k - 1], pattern(sorted_[k])), "patterns ", std::min(sorted_[k - 1], sorted_[k]),
                      " and ", std::max(sorted_[k - 1], sorted_[k]), " are the same labelling");
    }
  }

  [[nodiscard]] static std::string_view name() { return "patterns"; }
  [[nodiscard]] std::size_t pattern_count() const { return costs_.size(); }
  [[nodiscard]] std::span<const Label> pattern(std::size_t index) const {
    return std::span(patterns_).subspan(index * shape().size(), shape().size());
  }
  [[nodiscard]] double cost(std::size_t index) const { return costs_[index]; }
  [[nodiscard]] double default_cost() const { return default_cost_; }

  [[nodiscard]] double operator()(std::span<const Label> labels) const {
    const auto found =
        std::partition_point(sorted_.begin(), sorted_.end(), [&](std::size_t q) { return precedes(q, labels); });
    return found != sorted_.end() &&
                   std::equal(labels.begin(), labels.end(), pattern(*found).begin(), pattern(*found).end())
               ? costs_[*found]
               : default_cost_;
  }

  QUADRILLE_ON_DEMAND
  void min_messages(double weight, std::span<const double> in, std::span<double> out) const {
    messages<detail::MinSum>(weight, in, out);
  }
  QUADRILLE_ON_DEMAND
  void sum_messages(double weight, std::span<const double> in, std::span<double> out) const {
    messages<detail::SumProduct>(weight, in, out);
  }

  /// One function for each pattern, under the default as the cap. A cap would erase the patterns that cost more than
  /// the default, so if there are any, boxes that cover all other labellings take its place: at most `arity` for each.
  QUADRILLE_ON_DEMAND
  [[nodiscard]] Envelope envelope() const {
    Envelope envelope{.cap = default_cost_, .functions = {}};
    for (std::size_t q = 0; q < costs_.size(); ++q) {
      if (costs_[q] < infinity && costs_[q] != default_cost_) envelope.functions.push_back(box(q, arity(), costs_[q]));
    }
    std::vector<std::size_t> costlier;
    std::copy_if(sorted_.begin(), sorted_.end(), std::back_inserter(costlier),
                 [&](std::size_t q) { return costs_[q] > default_cost_; });
    if (costlier.empty()) return envelope;

    envelope.cap = infinity;
    const Trie trie = make_trie(costlier);
    detail::require_within(static_cast<double>(trie.nodes.size()) * arity() * sizeof(Envelope::Term) / 2,
                           limits::working_bytes, "bytes of the envelope of a pattern list");
    for (int i = 0; i < arity(); ++i) {
      for (std::size_t n = trie.levels[i]; n < trie.levels[i + 1]; ++n) {
        const Node& node = trie.nodes[n];
        if (node.end_child - node.first_child == static_cast<std::size_t>(label_count(i))) continue;
        Envelope::Function& rest = envelope.functions.emplace_back(box(node.row, i, default_cost_));
        for (std::size_t c = node.first_child; c < node.end_child; ++c) {
          rest.terms.push_back({i, trie.nodes[c].label, infinity, 0});
        }
      }
    }
    return envelope;
  }

 private:
  friend detail::Description detail::description_of<>(const Patterns& potential);

  /// A prefix of pattern `row`, which ends in `label`.
  struct Node {
    std::size_t row = 0, first_child = 0, end_child = 0;
    Label label = 0;
  };

  /// The prefixes of length `i` are the nodes from `levels[i]` to `levels[i + 1]`, in lexicographic order.
  struct Trie {
    std::vector<Node> nodes;
    std::vector<std::size_t> levels;
  };

  [[nodiscard]] bool precedes(std::size_t row, std::span<const Label> labels) const {
    return std::lexicographical_compare(pattern(row).begin(), pattern(row).end(), labels.begin(), labels.end());
  }

  /// Costs `offset` where the first `length` labels are those of pattern `row`, and forbids all else.
  [[nodiscard]] Envelope::Function box(std::size_t row, int length, double offset) const {
    Envelope::Function function{.offset = offset, .terms = {}};
    for (int i = 0; i < length; ++i) function.terms.push_back({i, pattern(row)[i], 0, infinity});
    return function;
  }

  QUADRILLE_ON_DEMAND
  [[nodiscard]] Trie make_trie(std::span<const std::size_t> rows) const {
    Trie trie{.nodes = {Node{}}, .levels = {0, 1}};
    std::vector<std::size_t> parents(rows.size(), 0);
    for (int i = 0; i < arity(); ++i) {
      for (std::size_t k = 0; k < rows.size(); ++k) {
        const std::size_t parent = parents[k];
        const Label label = pattern(rows[k])[i];
        const bool first = trie.nodes[parent].end_child == 0;
        if (first) trie.nodes[parent].first_child = trie.nodes.size();
        if (first || trie.nodes.back().label != label) trie.nodes.push_back({.row = rows[k], .label = label});
        trie.nodes[parent].end_child = trie.nodes.size();
        parents[k] = trie.nodes.size() - 1;
      }
      trie.levels.push_back(trie.nodes.size());
    }
    return trie;
  }

  /// Calls `stay(label, child)` for each label of `position` that stays in the trie, and `leave(first, end)` for each
  /// range of labels between them.
  template <class Stay, class Leave>
  void for_each_branch(const Trie& trie, std::size_t node, int position, Stay stay, Leave leave) const {
    Label first = 0;
    for (std::size_t child = trie.nodes[node].first_child; child < trie.nodes[node].end_child; ++child) {
      const Label label = trie.nodes[child].label;
      if (first < label) leave(first, label);
      stay(label, child);
      first = label + 1;
    }
    if (first < label_count(position)) leave(first, label_count(position));
  }

  template <detail::Semiring S>
  void messages(double weight, std::span<const double> in, std::span<double> out) const {
    const Trie& trie = trie_.get([&] { return make_trie(sorted_); });
    const std::vector<std::size_t> starts = detail::label_starts(shape());
    // Backward: the cost of all completions of a prefix, which is in the trie (`below`) or has left it (`unlisted`).
    std::vector<double> below(trie.nodes.size(), infinity);
    std::vector<double> unlisted(shape().size() + 1, weight * default_cost_);
    for (std::size_t n = trie.levels[arity()]; n < trie.nodes.size() && arity() > 0; ++n) {
      below[n] = weight * costs_[trie.nodes[n].row];
    }
    detail::RangeMerge<S> incoming;
    for (int i = arity() - 1; i >= 0; --i) {
      incoming.assign(in.subspan(starts[i], label_count(i)));
      unlisted[i] = unlisted[i + 1] + incoming.over(0, label_count(i));
      for (std::size_t n = trie.levels[i]; n < trie.levels[i + 1]; ++n) {
        const auto stay = [&](Label label, std::size_t child) {
          below[n] = S::merge(below[n], in[starts[i] + label] + below[child]);
        };
        const auto leave = [&](Label first, Label end) {
          below[n] = S::merge(below[n], incoming.over(first, end) + unlisted[i + 1]);
        };
        for_each_branch(trie, n, i, stay, leave);
      }
    }
    // Forward: the cost of a prefix in the trie (`above`), and of all prefixes that have left it (`outside`).
    std::vector<double> above(trie.nodes.size(), 0);
    double outside = infinity;
    detail::RangeMerge<S> outgoing;
    for (int i = 0; i < arity(); ++i) {
      incoming.assign(in.subspan(starts[i], label_count(i)));
      outgoing.reset(label_count(i), outside + unlisted[i + 1]);
      outside += incoming.over(0, label_count(i));
      for (std::size_t n = trie.levels[i]; n < trie.levels[i + 1]; ++n) {
        const auto stay = [&](Label label, std::size_t child) {
          outgoing.spread(label, label + 1, above[n] + below[child]);
          above[child] = above[n] + in[starts[i] + label];
        };
        const auto leave = [&](Label first, Label end) {
          outgoing.spread(first, end, above[n] + unlisted[i + 1]);
          outside = S::merge(outside, above[n] + incoming.over(first, end));
        };
        for_each_branch(trie, n, i, stay, leave);
      }
      std::copy_n(outgoing.collect().begin(), label_count(i), &out[starts[i]]);
    }
  }

  double default_cost_;
  std::vector<Label> patterns_;
  std::vector<double> costs_;
  std::vector<std::size_t> sorted_;
  detail::Lazy<Trie> trie_;
};

template <>
inline detail::Description detail::description_of(const Patterns& potential) {
  constexpr int widest_in_boxes = 128;
  Description description{.kind = Description::Kind::patterns, .cap = potential.default_cost(), .patterns = &potential};
  description.range.include(description.cap);
  bool any_costlier = false;
  for (const double cost : potential.costs_) {
    const bool costlier = cost > description.cap;
    any_costlier = any_costlier || costlier;
    description.functions += costlier && potential.arity() <= widest_in_boxes ? 1 + potential.arity() : 1;
    description.range.include(cost);
  }
  description.terms = description.functions * potential.arity();
  if (any_costlier && potential.arity() > widest_in_boxes) {
    auto listed = std::make_shared<Envelope>(Envelope{.cap = description.cap, .functions = {}});
    for (std::size_t q = 0; q < potential.pattern_count(); ++q) {
      listed->functions.push_back(potential.box(q, potential.arity(), potential.cost(q)));
    }
    description.listed = std::move(listed);
  }
  return description;
}

}  // namespace quadrille
