// A stable sort by a numeric key. Unlike std::stable_sort it is compiled once for all element types, and with
// libstdc++ 12 it does not make Clang warn.
#pragma once

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <type_traits>
#include <utility>
#include <vector>

namespace quadrille::detail {

/// Sorts by ascending `key(item)`, which is called once for each. Items with equal keys keep their order.
template <class Items, class Key>
void sort_by(Items&& items, const Key& key) {
  if (std::size(items) < 2) return;
  std::vector<std::pair<double, std::size_t>> ranks;
  ranks.reserve(std::size(items));
  for (const auto& item : items) ranks.emplace_back(static_cast<double>(key(item)), ranks.size());
  if (std::is_sorted(ranks.begin(), ranks.end())) return;
  std::sort(ranks.begin(), ranks.end());
  std::vector<std::remove_cvref_t<decltype(items[0])>> sorted;
  sorted.reserve(ranks.size());
  for (const auto& rank : ranks) sorted.push_back(std::move(items[rank.second]));
  std::move(sorted.begin(), sorted.end(), std::begin(items));
}

}  // namespace quadrille::detail
