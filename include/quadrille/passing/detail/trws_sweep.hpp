// The passes of TRW-S (Kolmogorov, PAMI 2006).
//
// At each variable a pass sums its belief, keeps the least entry, and moves equal shares of what is above that into the
// factors that lie ahead. Every factor then ends the pass with a least cost of 0, so the kept entries add up to a lower
// bound, whatever the messages were before. Normalising beliefs, and not messages, keeps the costs of good labels small
// beside huge ones.
#pragma once

#include <algorithm>
#include <array>
#include <numeric>
#include <vector>

#include "quadrille/passing/detail/pair_messages.hpp"
#include "quadrille/passing/detail/trws_cliques.hpp"
#include "quadrille/passing/detail/trws_passes.hpp"

QUADRILLE_BEGIN_KERNELS
namespace quadrille::detail::QUADRILLE_KERNELS {

/// Messages in precision Real for a graph in precision T.
template <Cost Real, Cost T>
class TrwsSweep final : public TrwsPasses {
 public:
  /// The messages of `other`, or if that is null all 0.
  template <Cost Other>
  TrwsSweep(const TrwsLayout<T>& layout, const TrwsSweep<Other, T>* other, Run& run)
      : layout_(&layout),
        messages_(layout.message_size),
        cliques_(layout.cliques, other != nullptr ? other->cliques_.costs() : std::span<const Other>()) {
    parallel_pieces(messages_.size(), 1 << 18, run.threads(), [&](std::size_t begin, std::size_t end, int worker) {
      run.check(worker);
      if (other == nullptr) std::fill_n(&messages_[begin], end - begin, Real{0});
      if (other != nullptr) std::copy_n(&other->messages_[begin], end - begin, &messages_[begin]);
    });
  }

  [[nodiscard]] std::unique_ptr<TrwsPasses> copy_in_double(Run& run) const override {
    return std::unique_ptr<TrwsPasses>(new TrwsSweep<double, T>(*layout_, this, run));
  }

  void read_unaries(double constant, bool revive, Run& run) override {
    const FactorGraph<T>& graph = layout_->graph();
    const std::vector<Node>& nodes = layout_->nodes;
    unaries_.resize(nodes.back().row * unit);
    kept_.resize(nodes.size() - 1);
    std::vector<std::uint32_t> rows(layout_->small_batches.empty() ? 0 : kept_.size());
    parallel_pieces(kept_.size(), 1 << 13, run.threads(), [&](std::size_t begin, std::size_t end, int worker) {
      run.check(worker);
      std::vector<T> buffer;
      for (std::size_t p = begin; p < end; ++p) {
        const std::span<const T> costs = graph.unaries(nodes[p].variable, buffer);
        Real* const padding = std::copy(costs.begin(), costs.end(), &unaries_[nodes[p].row * unit]);
        std::fill(padding, unaries_.data() + nodes[p + 1].row * unit, forbidden);
        if (!rows.empty()) rows[nodes[p].variable] = nodes[p].row;
      }
    });
    constant_ = constant;
    for (const std::size_t index : layout_->small_batches) {
      const Batch<T> batch = graph.batch(index);
      const std::vector<double> costs = batch.potential.tabulate();
      for (std::size_t k = 0; k < batch.size; ++k) {
        if (batch.weight(k) == 0) continue;
        if (batch.potential.arity() == 0) {
          constant_ += batch.weight(k) * costs[0];
          continue;
        }
        Real* row = &unaries_[rows[batch.variable(k, 0)] * unit];
        for (std::size_t l = 0; l < costs.size(); ++l) row[l] = static_cast<Real>(row[l] + batch.weight(k) * costs[l]);
      }
    }
    if (revive) {
      std::replace(messages_.begin(), messages_.end(), forbidden, Real{0});
      cliques_.revive();
    }
    if (layout_->cliques.sum_count == 0) return;
    layout_->schedule.pass(true, run, [&](std::size_t begin, std::size_t end, int /*worker*/) {
      for (std::size_t p = begin; p < end; ++p) {
        const Variable v = layout_->nodes[p].variable;
        cliques_.recount(v, layout_->graph().label_count(v));
      }
    });
  }

  void pass(bool forward, Run& run) override {
    const Label fixed = layout_->fixed_row();
    const auto visit = fixed == 0      ? &TrwsSweep::update<0>
                       : fixed == unit ? &TrwsSweep::update<unit>
                                       : &TrwsSweep::update<TrwsLayout<T>::row_unit>;
    make_scratch(run.threads().count);
    layout_->schedule.pass(forward, run, [&](std::size_t begin, std::size_t end, int worker) {
      (this->*visit)(begin, end, forward, scratch_[worker]);
    });
  }

  [[nodiscard]] double bound() const override {
    std::array<double, 16> sums{};
    std::size_t p = 0;
    for (; p + sums.size() <= kept_.size(); p += sums.size()) {
      for (std::size_t k = 0; k < sums.size(); ++k) sums[k] += kept_[p + k];
    }
    const double rest = std::accumulate(kept_.begin() + p, kept_.end(), constant_ + cliques_.residual());
    return std::accumulate(sums.begin(), sums.end(), rest);
  }

  [[nodiscard]] std::vector<double> label_bounds(Run& run) override {
    constexpr bool forward = false;
    const FactorGraph<T>& graph = layout_->graph();
    const double base = bound();
    std::vector<double> bounds(graph.total_labels(), infinity);
    if (base == infinity) return bounds;
    make_scratch(run.threads().count);
    const auto visit = layout_->fixed_row() == unit ? &TrwsSweep::update_node<unit> : &TrwsSweep::update_node<0>;
    layout_->schedule.pass(forward, run, [&](std::size_t begin, std::size_t end, int worker) {
      for (std::size_t p = begin; p < end; ++p) {
        (this->*visit)(p, forward, scratch_[worker]);
        const Node& node = layout_->nodes[p];
        for (Label l = 0; l < graph.label_count(node.variable); ++l) {
          const Real excess = or_forbidden<Real>(scratch_[worker].belief[l] / node.share[forward]);
          bounds[graph.label_start(node.variable) + l] = base + excess;
        }
      }
    });
    return bounds;
  }

  [[nodiscard]] Labels decode(Run& run) override {
    Labels labels(kept_.size());
    CliqueState<Real, T> conditioned = cliques_;
    make_scratch(run.threads().count);
    layout_->schedule.pass(true, run, [&](std::size_t begin, std::size_t end, int worker) {
      for (std::size_t p = begin; p < end; ++p) choose(p, labels.data(), conditioned, scratch_[worker]);
    });
    return labels;
  }

 private:
  template <Cost, Cost>
  friend class TrwsSweep;

  using Node = typename TrwsLayout<T>::Node;
  using Link = typename TrwsLayout<T>::Link;
  using Kind = PairForm::Kind;
  static constexpr std::size_t unit = TrwsLayout<T>::small_row;
  static constexpr Real forbidden = std::numeric_limits<Real>::infinity();

  struct alignas(cache_line) Scratch {
    Buffer<Real> belief, outgoing;
    typename CliqueState<Real, T>::Scratch cliques;
  };

  template <Label Fixed>
  using Kernels = PairKernels<Real, std::min<int>(Fixed > 0 ? Fixed : lanes<Real>, lanes<Real>)>;

  void make_scratch(int threads) {
    if (std::ssize(scratch_) >= threads) return;
    const Buffer<Real> row(layout_->row_length(layout_->graph().max_label_count()));
    scratch_.resize(threads, {row, row, {}});
  }

  /// Rows have `Fixed` labels, or any multiple of 16 if that is 0.
  template <Label Fixed>
  void update(std::size_t begin, std::size_t end, bool forward, Scratch& scratch) {
    while (begin < end) {
      const std::size_t p = forward ? begin : end - 1;
      const Node& node = layout_->nodes[p];
      const std::size_t count =
          forward ? std::min<std::size_t>(node.run[1], end) - p : end - std::max<std::size_t>(node.run[0], begin);
      forward ? begin += count : end -= count;
      if constexpr (Fixed > 0) {
        if (node.run[1] - node.run[0] > 1) {  // Not by `count`: where threads cut a run must not change a sum.
          const bool four_neighbours = layout_->nodes[p + 1].links[0] - node.links[0] == 2;
          four_neighbours ? update_run<Fixed, 2>(p, count, forward) : update_run<Fixed, 0>(p, count, forward);
          continue;
        }
      }
      update_node<Fixed>(p, forward, scratch);
    }
  }

  /// Turns a belief into the share that a factor gets, and returns its least entry.
  template <class K>
  [[gnu::always_inline]] static Real cut_share(Real* belief, Label length, Real share) {
    const Real least = K::least(belief, length);
    for (Label k = 0; k < length; k += K::width) K::put(belief + k, (K::get(belief + k) - least) * share);
    return least;
  }

  /// What goes into an edge: the share, less what came out of it.
  template <class K>
  [[gnu::always_inline]] static Real* subtract(const Real* share, const Real* message, Label length, Real* in) {
    for (Label k = 0; k < length; k += K::width) {
      K::put(in + k, or_forbidden<Real>(K::get(share + k) - K::get(message + k)));
    }
    return in;
  }

  template <class K>
  [[gnu::always_inline]] static void send_distance(Kind kind, const Real* in, Real* out, Label length, Real weight,
                                                   Real limit) {
    if (kind == Kind::potts) return K::potts(in, out, length, weight);
    if (kind == Kind::linear) return K::template truncated<1>(in, out, length, weight, limit);
    K::template truncated<2>(in, out, length, weight, limit);
  }

  template <Label Fixed>
  void update_node(std::size_t p, bool forward, Scratch& scratch) {
    using K = Kernels<Fixed>;
    const Node* const node = &layout_->nodes[p];
    const Label length = Fixed > 0 ? Fixed : static_cast<Label>((node[1].row - node->row) * unit);
    Real* const messages = messages_.data();
    Real* const belief = scratch.belief.data();
    for (Label k = 0; k < length; k += K::width) {
      auto sum = K::get(&unaries_[node->row * unit + k]);
      for (const int side : {0, 1}) {
        const Link* const links = layout_->sides[side].links.data();
        for (auto e = node->links[side]; e < node[1].links[side]; ++e) {
          sum += K::get(messages + links[e].message * unit + k);
        }
      }
      K::put(belief + k, sum);
    }
    const Label labels = layout_->cliques.cliques.empty() ? 0 : layout_->graph().label_count(node->variable);
    if (labels > 0) cliques_.take(node->variable, labels, belief, scratch.cliques);
    kept_[p] = cut_share<K>(belief, length, node->share[forward]);
    if (labels > 0) cliques_.give(node->variable, labels, belief, forward);

    const Link* const links = layout_->sides[forward].links.data();
    for (std::size_t e = node->links[forward], end = node[1].links[forward]; e < end; ++e) {
      Real* const message = messages + links[e].message * unit;
      const Real* const in = subtract<K>(belief, message, length, scratch.outgoing.data());
      const PairForm& form = layout_->forms[links[e].form];
      form.is_distance() ? send_distance<K>(form.kind, in, message, length,
                                            links[e].weight * static_cast<Real>(form.slope), form.limit)
                         : send_table(in, message, e, forward, scratch.cliques);
    }
  }

  /// `update_node` for the nodes of a run from `p` on, with no indices to read and all rows in registers.
  /// They have `Degree` edges on either side, or any number if that is 0.
  template <Label Fixed, int Degree>
  void update_run(std::size_t p, std::size_t count, bool forward) {
    using K = Kernels<Fixed>;
    using Row = std::array<Real, Fixed>;
    const Node& node = layout_->nodes[p];
    const std::ptrdiff_t degree = Degree > 0 ? Degree : layout_->nodes[p + 1].links[0] - node.links[0];
    const std::ptrdiff_t step = forward ? 1 : -1;
    const std::ptrdiff_t stride = step * degree * Fixed;
    std::array<std::array<Real*, TrwsLayout<T>::max_run_degree>, 2> messages;
    for (const int side : {0, 1}) {
      for (int e = 0; e < degree; ++e) {
        messages[side][e] = &messages_[layout_->sides[side].links[node.links[side] + e].message * unit];
      }
    }
    const Real* const unaries = &unaries_[node.row * unit];
    Real* const kept = &kept_[p];
    const Real part = node.share[forward];
    const auto& ahead = messages[forward];
    const Link* const links = &layout_->sides[forward].links[node.links[forward]];
    const Kind kind = layout_->forms[links->form].kind;
    const auto limit = static_cast<Real>(layout_->forms[links->form].limit);
    const auto slope = static_cast<Real>(layout_->forms[links->form].slope);

    const auto share_of = [&](std::ptrdiff_t n) __attribute__((always_inline)) {
      Row row;
      __builtin_prefetch(unaries + (n + 24) * step * Fixed);
      for (Label k = 0; k < Fixed; k += K::width) {
        auto sum = K::get(unaries + n * step * Fixed + k);
        for (int e = 0; e < degree; ++e) {
          __builtin_prefetch(ahead[e] + (n + 24) * stride);
          sum += K::get(messages[0][e] + n * stride + k) + K::get(messages[1][e] + n * stride + k);
        }
        K::put(&row[k], sum);
      }
      kept[n * step] = cut_share<K>(row.data(), Fixed, part);
      return row;
    };
    Row next = share_of(0);
    for (std::ptrdiff_t n = 0; n < static_cast<std::ptrdiff_t>(count); ++n) {
      const Row share = next;
      if (n + 1 < static_cast<std::ptrdiff_t>(count)) next = share_of(n + 1);
      for (int e = 0; e < degree; ++e) {
        Row in;
        Real* const message = ahead[e] + n * stride;
        subtract<K>(share.data(), message, Fixed, in.data());
        send_distance<K>(kind, in.data(), message, Fixed, links[n * step * degree + e].weight * slope, limit);
      }
    }
  }

  [[gnu::noinline]] void send_table(const Real* in, Real* out, std::size_t e, bool forward,
                                    std::vector<double>& scratch) const {
    const auto& side = layout_->sides[forward];
    const Link link = side.links[e];
    const PairForm& form = layout_->forms[link.form];
    if (form.kind == Kind::own) {
      const std::size_t size = form.rows + form.columns;
      scratch.assign(2 * size, 0);
      std::copy_n(in, link.is_row ? form.rows : form.columns, &scratch[link.is_row ? 0 : form.rows]);
      form.potential->messages(false, link.weight, {scratch.data(), size}, {scratch.data() + size, size});
      std::copy_n(&scratch[size + (link.is_row ? form.rows : 0)], link.is_row ? form.columns : form.rows, out);
      return;
    }
    const auto through = [&](const auto* table) {
      link.is_row ? table_message_to_columns<Real>(in, out, table, form.rows, form.columns, link.weight)
                  : table_message_to_rows<Real>(in, out, table, form.rows, form.columns, link.weight);
    };
    if (layout_->streams_tables) prefetch_tables(side, e, forward);
    form.kind == Kind::table ? through(side.tables[e]) : through(form.potential->table().data());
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

  /// Rows are whole multiples of these.
  using Narrow = PairKernels<Real, 16 / sizeof(Real)>;

  void choose(std::size_t p, Label* labels, CliqueState<Real, T>& conditioned, Scratch& scratch) const {
    const Node* const node = &layout_->nodes[p];
    const Link* const later = layout_->sides[1].links.data();
    const Label count = layout_->graph().label_count(node->variable);
    Real* const score = scratch.belief.data();
    for (Label k = 0; k < count; k += Narrow::width) {
      auto sum = Narrow::get(&unaries_[node->row * unit + k]);
      for (auto e = node->links[1]; e < node[1].links[1]; ++e) {
        sum += Narrow::get(&messages_[later[e].message * unit + k]);
      }
      Narrow::put(score + k, sum);
    }
    for (auto e = node->links[0]; e < node[1].links[0]; ++e) add_edge_costs(e, labels, count, score);
    const bool has_cliques = !layout_->cliques.cliques.empty();
    if (has_cliques) conditioned.take(node->variable, count, score, scratch.cliques);
    const Real least = least_cost(score, count);
    Label best = 0;
    for (Label l = count; l-- > 0;) best = score[l] == least ? l : best;
    labels[node->variable] = best;
    if (has_cliques) conditioned.fix(node->variable, count, best);
  }

  /// Adds what an edge costs each label of its later end, given the label of the earlier one.
  void add_edge_costs(std::size_t e, const Label* labels, Label count, Real* score) const {
    const Link link = layout_->sides[0].links[e];
    const Label other = labels[layout_->earlier[e]];
    const PairForm& form = layout_->forms[link.form];
    const Real weight = link.weight;
    const auto add_line = [&](const auto* table) {
      const std::size_t stride = link.is_row ? form.columns : 1;
      table += link.is_row ? other : std::size_t{1} * other * form.columns;
      for (Label l = 0; l < count; ++l) score[l] += weight * static_cast<Real>(table[l * stride]);
    };
    if (form.kind == Kind::table) return add_line(layout_->sides[0].tables[e]);
    if (form.kind == Kind::tabulated) return add_line(form.potential->table().data());
    if (form.kind == Kind::own) {
      for (Label l = 0; l < count; ++l) {
        score[l] +=
            static_cast<Real>(weight * form.potential->cost(link.is_row ? std::array{l, other} : std::array{other, l}));
      }
      return;
    }
    constexpr std::array<Real, 4> ramp = {0, 1, 2, 3};
    const auto limit = Narrow::all(static_cast<Real>(form.limit));
    for (Label k = 0; k < count; k += Narrow::width) {
      const auto d = Narrow::get(ramp.data()) + static_cast<Real>(k - other);
      const auto cost = vmin(form.kind == Kind::quadratic ? d * d : vmax(d, -d), limit);
      Narrow::put(score + k, Narrow::get(score + k) + weight * static_cast<Real>(form.slope) * cost);
    }
  }

  const TrwsLayout<T>* layout_;
  std::vector<Real, UnsetAllocator<Real>> unaries_, messages_;
  Buffer<Real> kept_;  // Each node's least belief.
  double constant_ = 0;
  CliqueState<Real, T> cliques_;
  std::vector<Scratch> scratch_;
};

}  // namespace quadrille::detail::QUADRILLE_KERNELS
QUADRILLE_END_KERNELS

template <std::size_t Bytes, quadrille::Cost T>
auto quadrille::detail::TrwsKernels<Bytes, T>::passes(const TrwsLayout<T>& layout, bool in_double, Run& run)
    -> std::unique_ptr<TrwsPasses> {
  const TrwsSweep<T, T>* const none = nullptr;
  if (in_double) return std::unique_ptr<TrwsPasses>(new TrwsSweep<double, T>(layout, none, run));
  return std::unique_ptr<TrwsPasses>(new TrwsSweep<T, T>(layout, none, run));
}
