// The passes of TRW-S (Kolmogorov, PAMI 2006).
//
// At each variable a pass sums its belief, keeps the least entry, and moves equal shares of what is above that into the
// factors that lie ahead. Every factor then ends the pass with a least cost of 0, so the kept entries add up to a lower
// bound, whatever the messages were before. Normalising beliefs, and not messages, keeps the costs of good labels small
// beside huge ones.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <vector>

#include "quadrille/core/detail/large_pages.hpp"
#include "quadrille/passing/detail/cost_row.hpp"
#include "quadrille/passing/detail/trws_certificate.hpp"
#include "quadrille/passing/detail/trws_passes.hpp"
#include "quadrille/passing/detail/trws_run.hpp"

QUADRILLE_BEGIN_KERNELS
namespace quadrille::detail::QUADRILLE_KERNELS {

/// Messages in precision Real for a graph in precision T. Where those differ, it has none of the tuned paths.
template <Cost Real, Cost T>
class TrwsSweep final : public TrwsPasses {
 public:
  /// All messages are 0.
  TrwsSweep(const TrwsLayout<T>& layout, Run& run)
      : layout_(&layout), messages_(layout.message_size), kept_(layout.nodes.size() - 1), cliques_(layout.cliques) {
    prefer_large_pages(messages_.data(), messages_.size() * sizeof(Real));
    parallel_pieces(messages_.size(), 1 << 18, run.threads(), [&](std::size_t begin, std::size_t end, int worker) {
      run.check(worker);
      std::fill_n(&messages_[begin], end - begin, Real{0});
    });
  }

  void read_unaries(double constant, bool revive, Run& run) override {
    constant_ = constant + layout_->constant;
    find_unaries(run);
    if (revive) {
      forget_extremes<Real>(messages_);
      cliques_.revive();
    }
    if (layout_->cliques.sum_count == 0) return;
    layout_->schedule.pass(true, run, [&](std::size_t begin, std::size_t end, int /*worker*/) {
      for (std::size_t p = begin; p < end; ++p) cliques_.recount(layout_->nodes[p].variable, layout_->nodes[p].labels);
    });
  }

  void pass(bool forward, Run& run) override {
    void (TrwsSweep::*visit)(std::size_t, std::size_t, bool, Scratch&) = &TrwsSweep::update<piece, false>;
    if constexpr (tuned) {
      if (layout_->fixed_row() == unit) visit = &TrwsSweep::update<unit, true>;
      if (layout_->fixed_row() == piece) visit = &TrwsSweep::update<piece, true>;
    }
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

  [[nodiscard]] std::variant<float*, double*> messages() override { return messages_.data(); }
  [[nodiscard]] double certified_bound(const SeamCosts& seams, Run& run) const override {
    return certificate(run).bound(seams);
  }
  [[nodiscard]] std::vector<double> label_bounds(Run& run) const override { return certificate(run).label_bounds(); }

  [[nodiscard]] Labels decode(Run& run) override {
    Labels labels(kept_.size());
    CliqueState<Real, T> conditioned = cliques_;
    const auto visit = layout_->fixed_row() == unit ? &TrwsSweep::choose<unit> : &TrwsSweep::choose<piece>;
    make_scratch(run.threads().count);
    layout_->schedule.pass(true, run, [&](std::size_t begin, std::size_t end, int worker) {
      for (std::size_t p = begin; p < end; ++p) (this->*visit)(p, labels.data(), conditioned, scratch_[worker]);
    });
    return labels;
  }

 private:
  using Node = typename TrwsLayout<T>::Node;
  using Link = typename TrwsLayout<T>::Link;
  using Kind = PairForm::Kind;
  static constexpr bool tuned = std::same_as<Real, T>;
  static constexpr Label unit = TrwsLayout<T>::small_row;
  static constexpr Label piece = tuned ? TrwsLayout<T>::row_unit : unit;  // Of a long row.
  static constexpr Real forbidden = std::numeric_limits<Real>::infinity();

  struct alignas(cache_line) Scratch {
    Buffer<Real> belief;
    TrwsEdges<Real, T> edges;
    std::vector<double> cliques;
  };

  [[nodiscard]] TrwsCertificate<T> certificate(Run& run) const {
    return {*layout_, constant_, StoredCosts(messages_.data()), StoredCosts(cliques_.costs()), run};
  }

  void make_scratch(int threads) {
    if (std::ssize(scratch_) >= threads) return;
    scratch_.resize(threads, {Buffer<Real>(layout_->longest_row()), TrwsEdges<Real, T>(*layout_), {}});
  }

  /// The graph's own array serves, if it holds all that a variable costs alone.
  void find_unaries(Run& run) {
    const FactorGraph<T>& graph = layout_->graph();
    if constexpr (tuned) {
      if (graph.has_unary_array() && !layout_->has_unary_factors) {
        unaries_ = graph.unaries().data();
        copied_unaries_ = decltype(copied_unaries_)();
        return;
      }
    }
    copied_unaries_.resize(graph.total_labels());
    prefer_large_pages(copied_unaries_.data(), copied_unaries_.size() * sizeof(Real));
    unaries_ = copied_unaries_.data();
    const std::size_t variables = 1 + (1 << 18) / (layout_->longest_row() + 16);
    parallel_pieces(kept_.size(), variables, run.threads(), [&](std::size_t begin, std::size_t end, int worker) {
      run.check(worker);
      std::vector<T> buffer;
      for (auto v = static_cast<Variable>(begin); v < static_cast<Variable>(end); ++v)
        layout_->read_unaries(v, buffer, &copied_unaries_[graph.label_start(v)]);
    });
  }

  /// The unaries of a node, which may be read up to its padded length. Those at the end of the array go into `spare`.
  [[nodiscard, gnu::always_inline]] const Real* unaries_of(const Node& node, Label length, Real* spare) const {
    if (std::size_t{node.start} + length <= layout_->graph().total_labels()) [[likely]]
      return unaries_ + node.start;
    std::fill(std::copy_n(unaries_ + node.start, node.labels, spare), spare + length, forbidden);
    return spare;
  }

  [[nodiscard, gnu::always_inline]] Real* message_of(const Link& link) {
    return messages_.data() + std::size_t{link.message} * unit;
  }

  /// The first and the last node of a level have neighbours in other bands, whose messages have left the cache; and
  /// runs skip the nodes and links in between. So for each of the next three levels, which are about as large as this
  /// one, it fetches one more of these. This level ends at `border`.
  [[gnu::always_inline]] void prefetch_borders(std::size_t border, std::size_t size, bool forward) {
    const std::vector<Node>& nodes = layout_->nodes;
    const auto at = [&](std::size_t levels) { return &nodes[ahead_of(border, levels * size, forward, kept_.size())]; };
    for (const int offset : {-2, 0, 2}) __builtin_prefetch(at(3) + offset);
    const Node* const near = at(1);
    for (const bool side : {false, true}) {
      const Link* const links = layout_->sides[side].links.data();
      for (const int offset : {-3, 3}) __builtin_prefetch(links + at(2)->links[side] + offset);
      const std::uint32_t first = near[near == nodes.data() ? 0 : -1].links[side];
      for (auto e = first; e < std::min(first + 4, near[1].links[side]); ++e) __builtin_prefetch(message_of(links[e]));
    }
  }

  /// Rows are one `Piece` of labels if they are `Fixed`, and else any number.
  template <Label Piece, bool Fixed>
  void update(std::size_t begin, std::size_t end, bool forward, Scratch& scratch) {
    if (end - begin >= 8 && !messages_.empty()) prefetch_borders(forward ? end : begin, end - begin, forward);
    while (begin < end) {
      const std::size_t p = forward ? begin : end - 1;
      const Node& node = layout_->nodes[p];
      if constexpr (Fixed) {
        if (node.run[1] - node.run[0] > 1) {  // Not by `count`: where threads cut a run must not change a sum.
          const std::size_t count =
              forward ? std::min<std::size_t>(node.run[1], end) - p : end - std::max<std::size_t>(node.run[0], begin);
          forward ? begin += count : end -= count;
          const bool four_neighbours = layout_->nodes[p + 1].links[0] - node.links[0] == 2;
          four_neighbours ? update_run<Piece, 2>(p, count, forward) : update_run<Piece, 0>(p, count, forward);
          continue;
        }
      }
      forward ? ++begin : --end;
      update_node<Piece>(p, Fixed ? Piece : layout_->row_length(node.labels), forward, scratch);
    }
  }

  /// Sums the unaries of a node and its messages, on the later side or on both. Returns the least sum in every lane.
  /// Meanwhile it fetches the unaries of a node that is `soon` to come.
  template <Label Piece>
  [[gnu::always_inline]] auto sum_belief(const Node* node, const Node& soon, Label length, bool both, Real* belief) {
    using Row = CostRow<Real, Piece>;
    const Real* const unaries = unaries_of(*node, length, belief);
    const Link* const earlier = layout_->sides[0].links.data();
    const Link* const later = layout_->sides[1].links.data();
    auto low = Row::K::all(forbidden);
    for (Label k = 0; k < length; k += Piece) {
      Row::prefetch(unaries_ + soon.start + k);
      Row sum = Row::get(unaries + k);
      sum.raise_to(Row::padding(node->labels - k));
      for (auto e = node->links[0]; both && e < node[1].links[0]; ++e) sum.add(message_of(earlier[e]) + k);
      for (auto e = node->links[1]; e < node[1].links[1]; ++e) sum.add(message_of(later[e]) + k);
      sum.put(belief + k);
      low = vmin(low, sum.folded());
    }
    return Row::K::least_everywhere(low);
  }

  /// How many nodes ahead of its work a pass fetches memory.
  [[nodiscard]] static std::size_t lead(Label length) { return length < 64 ? 6 : 1; }

  /// The index so far on, or the nearest of `size` to it.
  [[nodiscard]] static std::size_t ahead_of(std::size_t index, std::size_t steps, bool forward, std::size_t size) {
    return forward ? std::min(index + steps, size - 1) : index - std::min(index, steps);
  }

  template <Label Piece>
  [[gnu::always_inline]] void update_node(std::size_t p, Label length, bool forward, Scratch& scratch) {
    using Row = CostRow<Real, Piece>;
    using K = typename Row::K;
    const Node* const node = &layout_->nodes[p];
    Real* const belief = scratch.belief.data();
    const Node& soon = layout_->nodes[ahead_of(p, lead(length), forward, kept_.size())];
    auto least = sum_belief<Piece>(node, soon, length, true, belief);
    const bool has_cliques = !layout_->cliques.cliques.empty();
    if (has_cliques) {
      cliques_.take(node->variable, node->labels, belief, scratch.cliques);
      least = K::all(K::least(belief, length));
    }
    kept_[p] = least[0];

    const Real part = node->share[forward];
    const std::vector<Link>& links = layout_->sides[forward].links;
    Real* const in = scratch.edges.in();
    for (std::size_t e = node->links[forward], end = node[1].links[forward]; e < end; ++e) {
      Real* const message = message_of(links[e]);
      const Real* const next = message_of(links[ahead_of(e, 2 * lead(length), forward, links.size())]);
      auto low = K::all(forbidden);
      for (Label k = 0; k < length; k += Piece) {
        Row::prefetch(next + k);
        const Row row = Row::get(belief + k).outgoing(least, part, message + k);
        row.put(in + k);
        low = vmin(low, row.folded());
      }
      scratch.edges.template send<K>({node->variable, e, forward}, length, K::least_lane(low), message);
    }
    if (!has_cliques) return;
    for (Label k = 0; k < length; k += K::width) K::put(belief + k, (K::get(belief + k) - least) * part);
    cliques_.give(node->variable, node->labels, belief, forward);
  }

  /// `update_node` for the nodes of a run from `p` on, with no indices to read and all rows in registers.
  /// They have `Degree` edges on either side, or any number if that is 0.
  template <Label Length, int Degree>
  [[gnu::noinline]] void update_run(std::size_t p, std::ptrdiff_t count, bool forward) {
    const Node& node = layout_->nodes[p];
    const std::ptrdiff_t degree = Degree > 0 ? Degree : layout_->nodes[p + 1].links[0] - node.links[0];
    const Link* const links = &layout_->sides[forward].links[node.links[forward]];
    const PairForm& form = layout_->forms[links->form];
    RunOfNodes<Real, Length, Degree> run{.count = count,
                                         .edges = degree,
                                         .step = forward ? 1 : -1,
                                         .unaries = unaries_ + node.start,
                                         .unary_stride = layout_->unary_stride(node.run[0] + 1),
                                         .labels = node.labels,
                                         .part = node.share[forward],
                                         .slope = static_cast<Real>(form.slope),
                                         .limit = static_cast<Real>(form.limit),
                                         .links = links,
                                         .kept = &kept_[p]};
    for (int e = 0; e < degree; ++e) {
      run.ahead[e] = message_of(links[e]);
      run.behind[e] = message_of(layout_->sides[!forward].links[node.links[!forward] + e]);
    }
    if constexpr (Degree > 0) {  // The commonest kinds get loops of their own.
      if (form.kind == Kind::potts) return run.update(Kind::potts);
      if (form.kind == Kind::linear) return run.update(Kind::linear);
    }
    run.update(Degree > 0 ? Kind::quadratic : form.kind);
  }

  template <Label Piece>
  void choose(std::size_t p, Label* labels, CliqueState<Real, T>& conditioned, Scratch& scratch) {
    using K = typename CostRow<Real, Piece>::K;
    const Node* const node = &layout_->nodes[p];
    const Label length = layout_->row_length(node->labels);
    Real* const score = scratch.belief.data();
    sum_belief<Piece>(node, layout_->nodes[ahead_of(p, lead(length), true, kept_.size())], length, false, score);
    auto first = node->links[0];
    if (layout_->has_seam(node->variable, false)) [[unlikely]] {  // Its copy has no label here.
      const Real* const message = message_of(layout_->sides[0].links[first++]);
      for (Label l = 0; l < node->labels; ++l) score[l] += message[l];
    }
    for (auto e = first; e < node[1].links[0]; ++e)
      scratch.edges.template add_costs<K>(node->variable, e, labels[layout_->sides[0].others[e]], node->labels, score);
    const bool has_cliques = !layout_->cliques.cliques.empty();
    if (has_cliques) conditioned.take(node->variable, node->labels, score, scratch.cliques);
    const auto least = K::all(K::least(score, length));
    Label best = 0;
    for (Label k = length; (k -= K::width) >= 0;) {
      const int above = std::countr_one(lanes_below(least, K::get(score + k)));
      best = above < K::width ? k + above : best;
    }
    labels[node->variable] = std::min(best, node->labels - 1);
    if (has_cliques) conditioned.fix(node->variable, node->labels, labels[node->variable]);
  }

  const TrwsLayout<T>* layout_;
  const Real* unaries_ = nullptr;  // Laid out as the graph's.
  std::vector<Real, UnsetAllocator<Real>> copied_unaries_, messages_;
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
  if (in_double) return std::unique_ptr<TrwsPasses>(new TrwsSweep<double, T>(layout, run));
  return std::unique_ptr<TrwsPasses>(new TrwsSweep<T, T>(layout, run));
}
