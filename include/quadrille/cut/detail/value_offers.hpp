// The moves of expansion on labels with values: which label each of them offers to which variables.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <numeric>
#include <unordered_map>
#include <vector>

#include "quadrille/core/detail/random.hpp"
#include "quadrille/graph/detail/solver.hpp"
#include "quadrille/graph/detail/variable_index.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Equal values have equal keys. Others almost never do, and would then only share a move.
[[nodiscard]] inline std::uint64_t key_of_value(const CandidateLists& lists, Variable v, Label label) {
  std::uint64_t key = lists.dimensions(v);
  for (int d = lists.dimensions(v); d-- > 0;)
    key = Random(std::bit_cast<std::uint64_t>(lists.value(v, label, d)), key).bits();
  return key;
}

/// What a sample of the distances shows of one position in the lists.
struct PositionSample {
  int seen = 0;
  int unshared = 0;  ///< The other end lacks the value,
  int near = 0;      ///< and its own at this position is nearer than the limit.

  /// Then the expansion of a value would move single variables.
  [[nodiscard]] bool is_unshared() const { return 8 * unshared > 7 * seen; }
  /// Then its values vary smoothly, as those of one proposed solution do.
  [[nodiscard]] bool is_smooth() const { return 8 * near > seen; }
};

template <Cost T>
[[nodiscard]] std::vector<PositionSample> sample_positions(const FactorGraph<T>& graph, Run& run) {
  constexpr std::size_t about = 1024;
  const CandidateLists& lists = Inside::candidates(graph);
  std::vector<PositionSample> samples(graph.max_label_count());
  std::vector<std::uint64_t> keys;
  const auto sample = [&](const Description& distance, Variable u, Variable v) {
    run.tick(50.0 * (graph.label_count(u) + graph.label_count(v)));
    keys.resize(graph.label_count(v));
    for (Label l = 0; l < graph.label_count(v); ++l) keys[l] = key_of_value(lists, v, l);
    std::sort(keys.begin(), keys.end());
    for (Label l = 0; l < graph.label_count(u); ++l) {
      ++samples[l].seen;
      if (std::binary_search(keys.begin(), keys.end(), key_of_value(lists, u, l))) continue;
      ++samples[l].unshared;
      if (l < graph.label_count(v) && lists.cost<double>(distance, u, l, v, l) < distance.limit) ++samples[l].near;
    }
  };
  std::size_t distances = 0;
  for (std::size_t b = 0; b < graph.batch_count(); ++b)
    distances += graph.batch(b).compares_values() ? graph.batch(b).size : 0;
  Random random;
  const auto step = [&] { return 1 + random.below(1 + 2 * distances / about); };
  for (std::size_t b = 0, k = 0; b < graph.batch_count(); ++b) {
    const Batch<T> batch = graph.batch(b);
    if (!batch.compares_values()) continue;
    for (; k < batch.size; k += step()) {
      if (batch.weight(k) != 0) sample(description(batch.potential), batch.variable(k, 0), batch.variable(k, 1));
    }
    k -= batch.size;
  }
  return samples;
}

/// A move offers one value to all variables that have it. Where neighbours have values of their own, a move offers one
/// position in the lists instead, which is the fusion of a proposal; those moves come first.
///
/// Consecutive variables with the same values form a group, which is indexed once.
class ValueOffers {
 public:
  /// Throws `LimitExceeded` unless it fits the run's memory with `bytes_per_move` more, and `Stopped` when the run
  /// ends.
  template <Cost T>
  ValueOffers(const FactorGraph<T>& graph, double bytes_per_move, Run& run) {
    constexpr std::size_t few_labels = 4096;
    count_bytes(8.0 * graph.variable_count() + 48.0 * graph.max_label_count(), run);
    const std::vector<PositionSample> samples = sample_positions(graph, run);
    std::vector<Label> by_value;
    for (Label l = 0; l < graph.max_label_count(); ++l) {
      if (samples[l].is_unshared() || samples[l].is_smooth()) positions_.push_back(l);
      if (!samples[l].is_unshared() || graph.total_labels() <= few_labels) by_value.push_back(l);
    }
    count_bytes(bytes_per_move * static_cast<double>(positions_.size()), run);

    const CandidateLists& lists = Inside::candidates(graph);
    groups_.reserve(graph.variable_count() + 1);
    for (Variable v = 0; v < graph.variable_count(); ++v) {
      if (v == 0 || lists.list_of(v) != lists.list_of(v - 1) || graph.label_count(v) != graph.label_count(v - 1))
        groups_.push_back({v, graph.label_count(v)});
    }
    groups_.push_back({graph.variable_count(), 0});
    index_values(lists, by_value, bytes_per_move, run);
  }

  /// With those that it took for a moment.
  [[nodiscard]] double bytes() const { return bytes_; }
  [[nodiscard]] std::size_t size() const { return positions_.size() + value_count_; }

  /// Calls `visit(variable, label)` for each offer of a move, by ascending variables.
  template <std::invocable<Variable, Label> Visit>
  void for_each(std::size_t move, const Visit& visit) const {
    Variable v = 0;
    const auto offer = [&](Holder holder) {
      const Variable end = groups_[holder.group + 1].first;
      for (v = std::max(v, groups_[holder.group].first); v < end; ++v) visit(v, holder.label);
    };
    if (move >= positions_.size()) {
      for (const Holder holder : holders_[static_cast<Variable>(move - positions_.size())]) offer(holder);
      return;
    }
    for (std::uint32_t group = 0; group < groups_.size(); ++group) {
      if (positions_[move] < groups_[group].labels) offer({group, positions_[move]});
    }
  }

 private:
  /// It ends where the next one starts.
  struct Group {
    Variable first;
    Label labels;
  };

  struct Holder {
    std::uint32_t group;
    Label label;
  };

  void count_bytes(double more, const Run& run) {
    bytes_ += more;
    run.require_memory(bytes_, "the index of values for expansion");
  }

  /// Lists who holds each value at these positions. The values come in random order: in that of their appearance, each
  /// would often overwrite the last.
  void index_values(const CandidateLists& lists, std::span<const Label> positions, double bytes_per_move, Run& run) {
    constexpr double bytes_of_a_value = 72;
    const auto for_each_holder = [&](const auto& visit) {
      for (std::uint32_t group = 0; group < groups_.size(); ++group) {
        run.tick(20.0 * groups_[group].labels);
        for (std::size_t k = 0; k < positions.size() && positions[k] < groups_[group].labels; ++k)
          visit(Holder{group, positions[k]});
      }
    };
    std::size_t holders = 0;
    for_each_holder([&](Holder /*holder*/) { ++holders; });
    count_bytes(static_cast<double>(holders * (sizeof(Holder) + sizeof(Variable))), run);

    std::vector<Variable> numbers;  // of each holder's value
    numbers.reserve(holders);
    std::unordered_map<std::uint64_t, Variable> known;
    for_each_holder([&](Holder holder) {
      const std::uint64_t key = key_of_value(lists, groups_[holder.group].first, holder.label);
      const auto [entry, fresh] = known.try_emplace(key, known.size());
      if (fresh) count_bytes(bytes_of_a_value + bytes_per_move, run);
      numbers.push_back(entry->second);
    });
    value_count_ = known.size();
    std::vector<Variable> turns(value_count_);
    std::iota(turns.begin(), turns.end(), 0);
    Random().shuffle(turns);
    holders_ = VariableIndex<Holder>(value_count_, [&](const auto& add) {
      auto number = numbers.begin();
      for_each_holder([&](Holder holder) { add(turns[*number++], holder); });
    });
  }

  std::vector<Label> positions_;
  std::vector<Group> groups_;      // and one past the last, with no labels
  VariableIndex<Holder> holders_;  // of each value
  std::size_t value_count_ = 0;
  double bytes_ = 0;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
