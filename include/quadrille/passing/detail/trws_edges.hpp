// The edges of a layout, of every form: their messages, and their costs given the label of one end.
#pragma once

#include <array>
#include <vector>

#include "quadrille/passing/detail/trws_layout.hpp"
#include "quadrille/passing/detail/value_kernels.hpp"

QUADRILLE_BEGIN_KERNELS
namespace quadrille::detail::QUADRILLE_KERNELS {

/// An edge, as the link `e` on one side of a variable. Its message leaves that variable or, if `reversed`, comes to it.
struct TrwsHop {
  Variable variable;
  std::size_t e;
  bool side;
  bool reversed = false;
};

/// Messages in precision Real for a graph in precision T. Each thread has its own.
template <Cost Real, Cost T>
class TrwsEdges {
 public:
  explicit TrwsEdges(const TrwsLayout<T>& layout)
      : layout_(&layout), in_(margin + layout.longest_row(), std::numeric_limits<Real>::infinity()) {}

  /// The row that `send` reads. Its padding must be +inf.
  [[nodiscard]] Real* in() { return in_.data() + margin; }

  /// The message of a row of this padded length, whose least cost is given. The padding of `out` is anything but NaN
  /// and -inf.
  template <class K>
  [[gnu::always_inline]] void send(TrwsHop hop, Label length, Real least, Real* out) {
    const Link& link = layout_->sides[hop.side].links[hop.e];
    const PairForm& form = layout_->forms[link.form];
    const Real weight = link.weight * static_cast<Real>(form.slope);
    const auto limit = static_cast<Real>(form.limit);
    const Real ceiling = least + weight * limit;
    switch (form.kind) {
      case Kind::potts:
        return K::potts(in(), out, length, ceiling);
      case Kind::matched:
        return K::matched(in(), layout_->matches_of(link, hop.side != hop.reversed), out, form.rows, ceiling);
      case Kind::linear:
        return K::template truncated<1>(in(), out, length, weight, limit, ceiling);
      case Kind::quadratic:
        return K::template truncated<2>(in(), out, length, weight, limit, ceiling);
      case Kind::values:
        return send_values(hop, least, out);
      default:
        return send_table(hop, out);
    }
  }

  /// Adds what link `e` of a backward pass costs each label of its variable, given the label of the `other` end.
  template <class K>
  [[gnu::always_inline]] void add_costs(Variable variable, std::size_t e, Label other, Label count, Real* score) {
    const Link& link = layout_->sides[0].links[e];
    const PairForm& form = layout_->forms[link.form];
    if (!form.is_distance()) return add_listed_costs(variable, e, other, count, score);
    const Real weight = link.weight * static_cast<Real>(form.slope);
    const auto limit = K::all(static_cast<Real>(form.limit));
    for (Label k = 0; k < count; k += K::width) {
      const auto d = K::rising() + static_cast<Real>(k - other - 1);
      K::put(score + k, K::get(score + k) + weight * vmin(form.kind == Kind::quadratic ? d * d : vmax(d, -d), limit));
    }
  }

 private:
  using Link = typename TrwsLayout<T>::Link;
  using Kind = PairForm::Kind;
  static constexpr std::size_t margin = 16;  // Of +inf, for `matched`.

  [[gnu::noinline]] void send_values(TrwsHop hop, Real least, Real* out) {
    constexpr auto rounding = std::same_as<Real, double> ? DistanceRounding::below : DistanceRounding::ignored;
    const Link& link = layout_->sides[hop.side].links[hop.e];
    const Variable other = layout_->sides[hop.side].others[hop.e];
    const ValueEdge edge =
        layout_->lists.edge(layout_->graph(), layout_->forms[link.form].potential->declared(), link.weight,
                            hop.reversed ? other : hop.variable, hop.reversed ? hop.variable : other, rounding);
    vector_value_message(edge, in(), least, out, values_);
  }

  [[gnu::noinline]] void send_table(TrwsHop hop, Real* out) {
    const auto& side = layout_->sides[hop.side];
    const Link link = side.links[hop.e];
    const PairForm& form = layout_->forms[link.form];
    const bool from_rows = link.is_row != hop.reversed;
    if (form.kind == Kind::own) {
      std::vector<double>& costs = values_.numbers;
      const std::size_t size = form.rows + form.columns;
      costs.assign(2 * size, 0);
      std::copy_n(in(), from_rows ? form.rows : form.columns, &costs[from_rows ? 0 : form.rows]);
      form.potential->messages(false, link.weight, {costs.data(), size}, {costs.data() + size, size});
      std::copy_n(&costs[size + (from_rows ? form.rows : 0)], from_rows ? form.columns : form.rows, out);
      return;
    }
    const auto through = [&](const auto* table) {
      from_rows ? table_message_to_columns<Real>(in(), out, table, form.rows, form.columns, link.weight)
                : table_message_to_rows<Real>(in(), out, table, form.rows, form.columns, link.weight);
    };
    if (layout_->streams_tables) prefetch_tables(side, hop.e, hop.side);
    form.kind == Kind::table ? through(side.tables[hop.e]) : through(form.potential->table().data());
  }

  /// Tables lie in the graph's order, not in that of the pass, so the hardware cannot foresee them. One line of a far
  /// table readies its page, and then a near one is fetched whole.
  [[gnu::always_inline]] void prefetch_tables(const typename TrwsLayout<T>::Side& side, std::size_t e,
                                              bool forward) const {
    constexpr std::size_t most_entries = 2048 / sizeof(T);
    const std::size_t far = forward ? e + 24 : e - 24;
    const std::size_t near = forward ? e + 6 : e - 6;
    if (far >= side.tables.size() || side.tables[near] == nullptr) return;
    __builtin_prefetch(side.tables[far], 0, 2);
    const PairForm& form = layout_->forms[side.links[near].form];
    const std::size_t entries = std::min(std::size_t{1} * form.rows * form.columns, most_entries);
    for (std::size_t k = 0; k < entries; k += cache_line / sizeof(T)) __builtin_prefetch(side.tables[near] + k, 0, 2);
  }

  [[gnu::noinline]] void add_listed_costs(Variable variable, std::size_t e, Label other, Label count, Real* score) {
    const Link link = layout_->sides[0].links[e];
    const PairForm& form = layout_->forms[link.form];
    const Real weight = link.weight;
    const auto add_line = [&](const auto* table) {
      const std::size_t stride = link.is_row ? form.columns : 1;
      table += link.is_row ? other : std::size_t{1} * other * form.columns;
      for (Label l = 0; l < count; ++l) score[l] += weight * static_cast<Real>(table[l * stride]);
    };
    if (form.kind == Kind::table) return add_line(layout_->sides[0].tables[e]);
    if (form.kind == Kind::tabulated) return add_line(form.potential->table().data());
    if (form.kind == Kind::values) return add_distances(variable, e, other, count, score);
    if (form.kind == Kind::matched) {
      const std::uint8_t* const matches = layout_->matches_of(link, true);
      for (Label l = 0; l < count; ++l) score[l] += matches[l] == other + 1 ? 0 : weight;
      return;
    }
    for (Label l = 0; l < count; ++l) {
      const auto labels = link.is_row ? std::array{l, other} : std::array{other, l};
      score[l] += static_cast<Real>(weight * form.potential->cost(labels));
    }
  }

  /// They are the message of a neighbour that has only one label left.
  void add_distances(Variable variable, std::size_t e, Label other, Label count, Real* score) {
    std::fill_n(in(), layout_->graph().label_count(layout_->sides[0].others[e]), std::numeric_limits<Real>::infinity());
    in()[other] = 0;
    distances_.resize(layout_->longest_row());
    send_values({variable, e, false, true}, 0, distances_.data());
    for (Label l = 0; l < count; ++l) score[l] += distances_[l];
  }

  const TrwsLayout<T>* layout_;
  Buffer<Real> in_, distances_;
  ValueScratch<Real> values_;
};

}  // namespace quadrille::detail::QUADRILLE_KERNELS
QUADRILLE_END_KERNELS
