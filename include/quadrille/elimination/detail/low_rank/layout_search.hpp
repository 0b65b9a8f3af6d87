// The layouts that are worth a trial.
#pragma once

#include "quadrille/elimination/detail/low_rank/front.hpp"
#include "quadrille/elimination/detail/order_impl.hpp"

namespace quadrille::detail::trains::QUADRILLE_ISA {

/// A few layouts by ascending stretch, none of them above `most_stretch`; or one, if it is as good as planar. `order`
/// is the only order without `other_orders`, and else a good one for exact elimination, or empty. Throws `Stopped` when
/// the run ends.
QUADRILLE_ON_DEMAND
std::vector<Layout> find_layouts(const Structure& structure, std::span<const int> order, bool other_orders,
                                 double most_stretch, Run& run) {
  constexpr std::size_t most_layouts = 5;
  constexpr double planar = 0.05;
  const Lists<> neighbours = neighbours_of(structure, &run);
  std::vector<Layout> layouts;
  const auto line = [&] { return FrontLine<>(neighbours, most_stretch, run); };
  const auto ends_search = [&](std::optional<Layout> layout) {
    if (!layout || std::ranges::any_of(layouts, [&](const Layout& other) { return other.order == layout->order; })) {
      return false;
    }
    most_stretch = std::min(most_stretch, 3 * layout->stretch + 1);
    layouts.push_back(std::move(*layout));
    sort_by(layouts, [](const Layout& other) { return other.stretch; });
    const bool found = layouts.front().stretch <= planar;
    while (layouts.size() > 1 && (found || layouts.size() > most_layouts || layouts.back().stretch > most_stretch)) {
      layouts.pop_back();
    }
    return found;
  };
  if (!other_orders) {
    ends_search(line().along(order));
    return layouts;
  }
  if (ends_search(line().by_levels(0)) || ends_search(line().along(sweep_order(neighbours, 0, run))) ||
      ends_search(line().along(variable_range(0, structure.size())))) {
    return layouts;
  }
  // A start from where the best sweep ends gives it a check from the other side.
  const int start = layouts.empty() ? structure.size() / 2 : layouts.front().order.front();
  if (ends_search(line().along(sweep_order(neighbours, start, run))) || ends_search(line().by_levels(start))) {
    return layouts;
  }
  const std::vector<int> greedy = order.empty() ? any_order(structure, {}, run, 0).variables : std::vector<int>();
  ends_search(line().along(depth_first(structure, order.empty() ? greedy : order, run)));
  return layouts;
}

}  // namespace quadrille::detail::trains::QUADRILLE_ISA
