// The candidates of all variables of a graph, and the distances between them.
#pragma once

#include <bit>
#include <cstdint>
#include <vector>

#include "quadrille/graph/candidates.hpp"
#include "quadrille/potentials/detail/description.hpp"

namespace quadrille::detail {

/// Equal lists are stored once, and have one number. A variable without a list has its labels for values.
class CandidateLists {
 public:
  using ListId = std::int32_t;
  static constexpr ListId no_list = -1;

  [[nodiscard]] ListId list_count() const { return static_cast<ListId>(lists_.size()); }
  [[nodiscard]] ListId list_of(Variable variable) const {
    return static_cast<std::size_t>(variable) < list_of_.size() ? list_of_[variable] : no_list;
  }
  [[nodiscard]] int list_dimensions(ListId list) const { return list == no_list ? 1 : lists_[list].dimensions; }
  /// The values of a list, one after another.
  [[nodiscard]] std::span<const double> list_values(ListId list) const {
    return std::span(values_).subspan(lists_[list].start, lists_[list].numbers);
  }

  [[nodiscard]] int dimensions(Variable variable) const { return list_dimensions(list_of(variable)); }
  [[nodiscard]] double value(Variable variable, Label label, int dimension = 0) const {
    const ListId list = list_of(variable);
    if (list == no_list) return label;
    return values_[lists_[list].start + static_cast<std::size_t>(label) * lists_[list].dimensions + dimension];
  }

  /// What a built-in distance costs between label `a` of `u` and label `b` of `v`. It is rounded as an entry of a table
  /// would be, so that a graph and its form as tables have one energy.
  template <Cost T>
  [[nodiscard]] T cost(const Description& distance, Variable u, Label a, Variable v, Label b) const {
    double sum = 0;
    for (int d = dimensions(u); d-- > 0;) {
      const double gap = std::abs(value(u, a, d) - value(v, b, d));
      sum += distance.power == 2 ? gap * gap : gap;
    }
    return static_cast<T>(distance.power == 0 ? sum > 0 : std::min(sum, distance.limit));
  }

  /// Gives a list to the variables from `first` to `end`.
  void assign(Variable first, Variable end, const Candidates& candidates) {
    const ListId list = find_or_add(candidates);
    if (std::ssize(list_of_) < end) list_of_.resize(end, no_list);
    std::fill(list_of_.begin() + first, list_of_.begin() + end, list);
  }

 private:
  struct List {
    std::size_t start;
    std::uint32_t numbers;
    int dimensions;
  };

  /// The slot of these values, or the free one where they belong.
  [[nodiscard]] ListId& slot_of(std::span<const double> values, int dimensions) {
    std::uint64_t hash = 0;
    for (const double number : values)
      hash = (std::rotl(hash, 29) ^ std::bit_cast<std::uint64_t>(number)) * 0x9e3779b97f4a7c15;
    for (std::size_t at = hash >> std::countl_zero(std::uint64_t{slots_.size() - 1});; at = (at + 1) % slots_.size()) {
      const ListId list = slots_[at];
      if (list == no_list) return slots_[at];
      const std::span<const double> known = list_values(list);
      if (lists_[list].dimensions == dimensions && std::equal(known.begin(), known.end(), values.begin(), values.end()))
        return slots_[at];
    }
  }

  [[nodiscard]] ListId find_or_add(const Candidates& candidates) {
    if (2 * lists_.size() >= slots_.size()) {
      slots_ = std::vector<ListId>(std::max<std::size_t>(16, 4 * slots_.size()), no_list);
      for (ListId list = 0; list < list_count(); ++list) slot_of(list_values(list), lists_[list].dimensions) = list;
    }
    const std::span<const double> values = candidates.values();
    ListId& slot = slot_of(values, candidates.dimensions());
    if (slot != no_list) return slot;
    values_.insert(values_.end(), values.begin(), values.end());
    lists_.push_back(
        {values_.size() - values.size(), static_cast<std::uint32_t>(values.size()), candidates.dimensions()});
    slot = list_count() - 1;
    return slot;
  }

  std::vector<ListId> list_of_;  // It ends with the last variable that has a list.
  std::vector<List> lists_;
  std::vector<double> values_;
  std::vector<ListId> slots_;  // A hash table of the lists, with linear probing.
};

}  // namespace quadrille::detail
