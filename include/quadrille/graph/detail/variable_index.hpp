// For each variable, the places in which it occurs.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "quadrille/core/types.hpp"

namespace quadrille::detail {

/// A variable's place in the scope of a factor, by any numbering of the factors.
struct Use {
  std::uint32_t factor, position;
};

/// A list of entries for each variable, all in one array. It holds fewer than 2^32.
template <class Entry = Use>
class VariableIndex {
 public:
  VariableIndex() = default;

  /// `list(add)` calls `add(variable, entry)` for each entry. It is called twice: to count them, and to place them.
  /// The entries of a variable keep their order.
  template <class List>
  VariableIndex(std::size_t variables, const List& list) : starts_(variables + 2, 0) {
    // The counts lie two places ahead, so that placing the entries leaves the starts behind.
    list([&](Variable v, const Entry& /*entry*/) { ++starts_[v + 2]; });
    for (std::size_t k = 2; k < starts_.size(); ++k) starts_[k] += starts_[k - 1];
    entries_.resize(starts_.back());
    list([&](Variable v, const Entry& entry) { entries_[starts_[v + 1]++] = entry; });
  }

  /// The uses in the scopes `scope_of(0)` to `scope_of(factors - 1)`.
  template <std::invocable<std::uint32_t> ScopeOf>
  VariableIndex(std::size_t variables, std::size_t factors, const ScopeOf& scope_of)
      : VariableIndex(variables, [&](const auto& add) {
          for (std::uint32_t f = 0; f < factors; ++f) {
            for (std::uint32_t position = 0; const Variable v : scope_of(f)) add(v, Use{f, position++});
          }
        }) {}

  [[nodiscard]] std::span<const Entry> operator[](Variable v) const {
    return {entries_.data() + starts_[v], entries_.data() + starts_[v + 1]};
  }

 private:
  std::vector<std::uint32_t> starts_;
  std::vector<Entry> entries_;
};

}  // namespace quadrille::detail
