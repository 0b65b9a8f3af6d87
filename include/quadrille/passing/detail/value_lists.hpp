// The candidates of a graph as min-sum messages read them. Each list is prepared once: it is sorted, and it is noted
// whether its values are evenly spaced or fill a box.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <vector>

#include "quadrille/core/detail/budget.hpp"
#include "quadrille/graph/factor_graph.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// One coordinate of a box. It rises every `stride` labels, through `size` values at any distances.
struct BoxAxis {
  Label size, stride;
  int dimension;
  double spacing = 0;  ///< Of those values, if it is even.
};

/// A view of the values of one variable.
struct ValueList {
  const double* values;  ///< Null where they are the labels themselves.
  const Label* order;    ///< The labels by ascending value. Null where that is their own order.
  const BoxAxis* axes;   ///< One for each dimension, the slowest first. Null unless the list is a box of vectors.
  Label size;
  int dimensions;
  std::size_t step;  ///< The numbers from one label's value to the next.

  [[nodiscard]] Label label(Label rank) const { return order != nullptr ? order[rank] : rank; }
  [[nodiscard]] double value(Label label, int dimension = 0) const {
    return values != nullptr ? values[label * step + dimension] : label;
  }
  /// The coordinates along one axis of a box.
  [[nodiscard]] ValueList axis(int index) const {
    return {values + axes[index].dimension, nullptr, nullptr, axes[index].size, 1, step * axes[index].stride};
  }
};

/// Calls `visit(a, b)` for the labels of two lists that have the same value.
template <std::invocable<Label, Label> Visit>
void for_each_match(const ValueList& from, const ValueList& to, Visit visit) {
  for (Label i = 0, j = 0; i < from.size && j < to.size;) {
    const Label a = from.label(i);
    const Label b = to.label(j);
    int d = 0;
    while (d + 1 < from.dimensions && from.value(a, d) == to.value(b, d)) ++d;
    const double first = from.value(a, d);
    const double second = to.value(b, d);
    if (first == second) visit(a, b);
    i += first <= second;
    j += first >= second;
  }
}

/// The most labels of a list whose matches fit in bytes.
inline constexpr Label most_matched_labels = 255;

/// Writes, at each label of one list, one more than the label of the other that has its value. The rest stay 0.
inline void write_matches(const ValueList& first, const ValueList& second, std::uint8_t* at_first,
                          std::uint8_t* at_second) {
  for_each_match(first, second, [&](Label a, Label b) {
    at_first[a] = static_cast<std::uint8_t>(b + 1);
    at_second[b] = static_cast<std::uint8_t>(a + 1);
  });
}

/// A `float` graph rounds each distance, which no distance transform does. So a message must say what it needs.
enum class DistanceRounding : std::uint8_t {
  ignored,  ///< It only steers.
  below,    ///< It is never above the true one, and within the rounding of it.
  exact     ///< It is the true one, if need be in quadratic time.
};

/// The term `weight * min(distance(a, b), limit)` between two lists, and how its message from one to the other is
/// found.
struct ValueEdge {
  enum class Method : std::uint8_t {
    regular,   ///< Both ends have one list, and the term is a distance between labels, `spacing` apart.
    matching,  ///< Potts.
    sorted,    ///< Numbers.
    box,       ///< Boxes whose axes are in one order.
    direct,    ///< Every pair of values,
    rounded    ///< with each distance rounded to `float`.
  };

  ValueList from, to;
  Method method;
  int power;
  double weight, limit, spacing;

  /// Whether the price of one step is safe in `float`.
  [[nodiscard]] static bool is_moderate(double price) { return price > 1e-30 && price < 1e30; }

  /// About the nanoseconds that a message takes.
  [[nodiscard]] double work() const {
    if (method >= Method::direct) return 0.5 * from.size * to.size * from.dimensions;
    return (method == Method::regular || method == Method::box ? 0.5 : 4.0) * (from.size + to.size);
  }
};

/// It points into the graph's lists.
class ValueLists {
 public:
  ValueLists() = default;

  /// Throws `Stopped` when the run ends.
  template <Cost T>
  ValueLists(const FactorGraph<T>& graph, Run& run) {
    if (graph.compares_values()) prepare(Inside::candidates(graph), has_distances(graph), run);
  }

  /// What the constructor would take.
  template <Cost T>
  [[nodiscard]] static double bytes(const FactorGraph<T>& graph) {
    const CandidateLists& lists = Inside::candidates(graph);
    double total = 0;
    for (ListId id = 0; id < lists.list_count() && graph.compares_values(); ++id) {
      const ValueList list = unsorted(lists, id);
      total += sizeof(Notes) + (is_ascending(list) ? 0 : list.size * sizeof(Label));
      if (list.dimensions > 1) total += list.dimensions * sizeof(BoxAxis);
    }
    return total;
  }

  /// `labels` is the variable's label count.
  [[nodiscard]] ValueList list(Variable variable, Label labels) const {
    const ListId id = lists_->list_of(variable);
    if (id == CandidateLists::no_list) return {nullptr, nullptr, nullptr, labels, 1, 1};
    const Notes& notes = notes_[id];
    const int dimensions = lists_->list_dimensions(id);
    return {lists_->list_values(id).data(),
            notes.order != none ? &orders_[notes.order] : nullptr,
            notes.axes != none ? &axes_[notes.axes] : nullptr,
            labels,
            dimensions,
            static_cast<std::size_t>(dimensions)};
  }

  /// The message of a built-in distance from `u` to `v`.
  template <Cost T>
  [[nodiscard]] ValueEdge edge(const FactorGraph<T>& graph, const Description& distance, double weight, Variable u,
                               Variable v, DistanceRounding rounding = DistanceRounding::ignored) const {
    using Method = ValueEdge::Method;
    constexpr double most_direct_pairs = 1024;
    const double limit = distance.limit < 1e36 ? static_cast<T>(distance.limit) : infinity;  // No distance is as long.
    ValueEdge edge{list(u, graph.label_count(u)), list(v, graph.label_count(v)), {}, distance.power, weight, limit, 1};
    choose_method(edge, notes_of(u));
    if (std::same_as<T, double> || rounding == DistanceRounding::ignored || fits_float(edge, notes_of(u), notes_of(v)))
      return edge;
    const bool few = 1.0 * edge.from.size * edge.to.size <= most_direct_pairs;
    if (few || rounding == DistanceRounding::exact || edge.method == Method::direct) {
      edge.method = Method::rounded;
    } else {
      edge.weight *= 1 - 0x1p-24;
    }
    return edge;
  }

 private:
  using ListId = CandidateLists::ListId;
  static constexpr std::uint32_t none = ~std::uint32_t{0};

  /// The defaults are those of a variable without a list.
  struct Notes {
    std::uint32_t order = none, axes = none;
    std::int16_t grain = 0;  // Each number is a multiple of 2^grain,
    std::int16_t top = 22;   // and its size is below 2^top.
    bool regular = true;     // Whether the values are numbers, evenly spaced in the order of the labels.
  };

  template <Cost T>
  [[nodiscard]] static bool has_distances(const FactorGraph<T>& graph) {
    for (std::size_t b = 0; b < graph.batch_count(); ++b) {
      if (graph.batch(b).compares_values() && description(graph.batch(b).potential).power > 0) return true;
    }
    return false;
  }

  [[nodiscard]] static ValueList unsorted(const CandidateLists& lists, ListId id) {
    const std::span<const double> values = lists.list_values(id);
    const auto step = static_cast<std::size_t>(lists.list_dimensions(id));
    return {values.data(), nullptr, nullptr, static_cast<Label>(values.size() / step), static_cast<int>(step), step};
  }

  [[nodiscard]] static bool precedes(const ValueList& list, Label a, Label b) {
    int d = 0;
    while (d + 1 < list.dimensions && list.value(a, d) == list.value(b, d)) ++d;
    return list.value(a, d) < list.value(b, d);
  }

  [[nodiscard]] static bool is_ascending(const ValueList& list) {
    Label next = 1;
    while (next < list.size && precedes(list, next - 1, next)) ++next;
    return next == list.size;
  }

  [[nodiscard]] static double spacing_of(const ValueList& list) {
    return list.size > 1 ? (list.value(list.size - 1) - list.value(0)) / (list.size - 1) : 1;
  }

  /// Whether some numbers are evenly spaced, but for the rounding of `double`.
  [[nodiscard]] static bool is_regular(const ValueList& list) {
    const double spacing = spacing_of(list);
    for (Label l = 0; l < list.size; ++l) {
      if (std::abs(list.value(l) - list.value(0) - l * spacing) > 1e-12 * std::abs(spacing)) return false;
    }
    return true;
  }

  [[nodiscard]] Notes notes_of(Variable variable) const {
    const ListId id = lists_->list_of(variable);
    return id != CandidateLists::no_list ? notes_[id] : Notes();
  }

  /// Potts terms alone need no more than the order.
  [[gnu::cold]] void prepare(const CandidateLists& lists, bool distances, Run& run) {
    lists_ = &lists;
    notes_.resize(lists.list_count());
    std::size_t sorted = 0;
    std::size_t axes = 0;
    for (ListId id = 0; id < lists.list_count(); ++id) {
      const ValueList list = unsorted(lists, id);
      run.tick(2.0 * list.size);
      if (!is_ascending(list)) notes_[id].order = std::exchange(sorted, sorted + list.size);
      if (distances && list.dimensions > 1) axes += list.dimensions;
    }
    orders_.resize(sorted);
    axes_.reserve(axes);
    for (ListId id = 0; id < lists.list_count(); ++id) {
      const ValueList list = unsorted(lists, id);
      run.tick(20.0 * list.size * list.dimensions);
      if (notes_[id].order != none) {
        Label* const order = &orders_[notes_[id].order];
        std::iota(order, order + list.size, 0);
        std::sort(order, order + list.size, [&](Label a, Label b) { return precedes(list, a, b); });
      }
      if (distances) measure(list, notes_[id]);
    }
  }

  [[gnu::noinline]] void measure(const ValueList& list, Notes& notes) {
    int grain = 1024;
    int top = -1074;
    for (const double number : std::span(list.values, list.size * list.step)) {
      if (number == 0) continue;
      const auto bits = std::bit_cast<std::uint64_t>(number);
      const int exponent = static_cast<int>(bits >> 52 & 2047) - 1075;
      grain = std::min(grain, exponent + std::countr_zero(bits | std::uint64_t{1} << 52));
      top = std::max(top, exponent + 53);
    }
    notes.grain = static_cast<std::int16_t>(grain);
    notes.top = static_cast<std::int16_t>(top);
    notes.regular = list.dimensions == 1 && is_regular(list);
    const std::size_t first = axes_.size();
    if (list.dimensions > 1 && add_axes(list)) notes.axes = static_cast<std::uint32_t>(first);
    if (notes.axes == none) axes_.resize(first);
  }

  /// Finds the axes from the fastest on, and says whether the list is the box that they span.
  [[nodiscard, gnu::cold]] bool add_axes(const ValueList& list) {
    const auto first = std::ssize(axes_);
    std::uint32_t found = 0;  // A bit for each dimension.
    for (Label stride = 1; stride < list.size; stride *= axes_.back().size) {
      int d = 0;
      while (list.value(stride, d) == list.value(0, d)) ++d;
      Label size = 1;
      while (size * stride < list.size && list.value(size * stride, d) > list.value((size - 1) * stride, d)) ++size;
      if (size == 1 || list.size % (size * stride) != 0 || (found >> d & 1) != 0) return false;
      found |= 1U << d;
      axes_.push_back({size, stride, d});
    }
    for (int d = 0; d < list.dimensions; ++d) {
      if ((found >> d & 1) == 0) axes_.push_back({1, list.size, d});
    }
    std::reverse(axes_.begin() + first, axes_.end());
    for (auto& [size, stride, d, spacing] : std::span(axes_).subspan(first)) {
      for (Label l = 0; l < list.size; ++l) {
        if (list.value(l, d) != list.value(l / stride % size * stride, d)) return false;
      }
      const ValueList line{list.values + d, nullptr, nullptr, size, 1, list.step * stride};
      spacing = is_regular(line) ? spacing_of(line) : 0;
    }
    return true;
  }

  /// Whether two lists are boxes, and no mixture of their sides is far larger than both.
  [[nodiscard]] static bool are_like_boxes(const ValueList& from, const ValueList& to) {
    if (from.axes == nullptr || to.axes == nullptr) return false;
    double largest = 1;
    for (int k = 0; k < from.dimensions; ++k) {
      if (from.axes[k].dimension != to.axes[k].dimension) return false;
      largest *= std::max(from.axes[k].size, to.axes[k].size);
    }
    return largest <= 2.0 * (from.size + to.size);
  }

  static void choose_method(ValueEdge& edge, const Notes& notes) {
    using Method = ValueEdge::Method;
    const bool same = edge.from.values == edge.to.values;
    if (edge.power == 0) {
      edge.method = same ? Method::regular : Method::matching;
    } else if (edge.from.dimensions > 1) {
      edge.method = are_like_boxes(edge.from, edge.to) ? Method::box : Method::direct;
    } else {
      if (same && notes.regular) edge.spacing = std::abs(spacing_of(edge.from));
      const double slope = edge.weight * (edge.power == 2 ? edge.spacing * edge.spacing : edge.spacing);
      edge.method = same && notes.regular && ValueEdge::is_moderate(slope) ? Method::regular : Method::sorted;
    }
  }

  /// Whether `float` holds every distance under the limit.
  [[nodiscard]] static bool fits_float(const ValueEdge& edge, const Notes& from, const Notes& to) {
    const int grain = edge.power * std::min(from.grain, to.grain);
    const int top = edge.power * (std::max(from.top, to.top) + 1) + std::bit_width(edge.from.dimensions - 1U);
    return edge.power == 0 || (grain > -126 && (top <= grain + 24 || edge.limit <= std::ldexp(1.0, grain + 24)));
  }

  const CandidateLists* lists_ = nullptr;
  std::vector<Notes> notes_;
  std::vector<Label> orders_;
  std::vector<BoxAxis> axes_;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
