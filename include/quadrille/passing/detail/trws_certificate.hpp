// The bound of TRW-S in `double`, from messages of any precision, which it only reads.
//
// Any messages are a valid start for a pass, so one more forward pass in `double` gives a true bound. What that pass
// sends to a variable is read once, when it reaches that variable. So it keeps only its front: a sum of messages for
// each variable next to those that it has visited, and the sums of the cliques that it has entered and not left.
#pragma once

#include <algorithm>
#include <vector>

#include "quadrille/passing/detail/trws_cliques.hpp"
#include "quadrille/passing/detail/trws_edges.hpp"
#include "quadrille/passing/detail/trws_front.hpp"

QUADRILLE_BEGIN_KERNELS
namespace quadrille::detail::QUADRILLE_KERNELS {

/// An array of `float` or of `double`.
class StoredCosts {
 public:
  explicit StoredCosts(const float* costs) : floats_(costs) {}
  explicit StoredCosts(const double* costs) : doubles_(costs) {}

  template <class K>
  [[nodiscard, gnu::always_inline]] typename K::V get(std::size_t index) const {
    return floats_ != nullptr ? K::get(floats_ + index) : K::get(doubles_ + index);
  }
  void copy(std::size_t index, std::size_t count, double* out) const {
    floats_ != nullptr ? std::copy_n(floats_ + index, count, out) : std::copy_n(doubles_ + index, count, out);
  }

 private:
  const float* floats_ = nullptr;
  const double* doubles_ = nullptr;
};

/// Stands in for a `CliqueState` in one forward pass. The row of a clique holds its sums or, if it is general, its
/// costs. Cliques own the rows of the front from `first_row` on.
template <Cost T>
class FrontCliques {
 public:
  FrontCliques(const TrwsLayout<T>& layout, StoredCosts costs, FrontRows& front, std::size_t first_row)
      : graph_(layout.graph()), layout_(layout.cliques), stored_(costs), front_(front), first_row_(first_row) {}

  void take(Variable v, Label labels, double* belief, std::vector<double>& scratch) {
    own_.resize(layout_.slots_of(v).size() * labels);
    stored_.copy(layout_.first_cost[v], own_.size(), own_.data());
    for (double* costs = own_.data(); const Slot slot : layout_.slots_of(v)) {
      if (layout_.cliques[slot.clique].lowest == v) enter(slot.clique, scratch);
      const Place at = place(slot, std::exchange(costs, costs + labels));
      if (at.form.kind == Kind::general) {
        scratch.resize(2 * at.form.columns);
        std::copy_n(row_of(slot.clique), at.form.columns, scratch.data());
        at.take_general(labels, scratch.data());
      } else {
        at.template take_sparse<0>(labels);
      }
      for (Label l = 0; l < labels; ++l) belief[l] += at.costs[l];
    }
  }

  void give(Variable v, Label labels, const double* share, bool /*forward*/) {
    for (double* costs = own_.data(); const Slot slot : layout_.slots_of(v)) {
      const Place at = place(slot, std::exchange(costs, costs + labels));
      const bool last = at.clique.highest == v;
      at.give(labels, share, last);
      if (at.form.kind == Kind::general) std::copy_n(at.costs, labels, row_of(slot.clique) + slot.column);
      if (!last) continue;
      if (at.functions > 0) residual_ += least_cost(at.rest, static_cast<Label>(at.functions));
      front_.close(first_row_ + slot.clique, row_size(at.form));
    }
  }

  [[nodiscard]] double residual() const { return residual_; }

 private:
  using Slot = typename CliqueLayout<T>::Slot;
  using Kind = typename CliqueForm<T>::Kind;
  using Place = CliquePlace<double, T>;

  [[nodiscard]] static std::size_t row_size(const CliqueForm<T>& form) {
    return form.kind == Kind::general ? form.columns : 2 * form.functions;
  }
  [[nodiscard]] double* row_of(std::uint32_t clique) const { return front_.find(first_row_ + clique); }
  [[nodiscard]] Place place(Slot slot, double* costs) const {
    return Place::of(layout_, slot, costs, row_of(slot.clique));
  }

  /// Builds the row of a clique from the stored costs of all its variables.
  void enter(std::uint32_t index, std::vector<double>& scratch) {
    const auto& clique = layout_.cliques[index];
    const CliqueForm<T>& form = layout_.forms[clique.form];
    double* const row = front_.open(first_row_ + index, row_size(form));
    std::uint32_t column = 0;
    for (const Variable v : graph_.batch(clique.batch).scope(clique.k, scope_)) {
      const Label labels = graph_.label_count(v);
      scratch.resize(labels);
      double* const costs = form.kind == Kind::general ? row + column : scratch.data();
      stored_.copy(layout_.first_cost[v] + layout_.slot_index(v, index) * labels, labels, costs);
      place({index, column}, costs).count_as_done(labels, column + labels == form.columns);
      column += labels;
    }
  }

  const FactorGraph<T>& graph_;
  const CliqueLayout<T>& layout_;
  StoredCosts stored_;
  FrontRows& front_;
  std::size_t first_row_;
  std::vector<double> own_;  // The costs of the variable at hand, slot by slot.
  std::vector<Variable> scope_;
  double residual_ = 0;
};

/// It serves one call. The messages are those that a backward pass leaves. Members throw `Stopped` when the run ends,
/// and `std::bad_alloc` if the front passes the memory that it has left.
template <Cost T>
class TrwsCertificate {
 public:
  TrwsCertificate(const TrwsLayout<T>& layout, double constant, StoredCosts messages, StoredCosts clique_costs,
                  Run& run)
      : layout_(layout),
        constant_(constant),
        messages_(messages),
        clique_costs_(clique_costs),
        run_(run),
        edges_(layout),
        belief_(layout.longest_row()),
        out_(layout.longest_row()) {}

  [[nodiscard]] double bound() {
    const std::size_t variables = layout_.graph().variable_count();
    FrontRows front(variables + layout_.cliques.cliques.size(), run_.memory_left());
    FrontCliques<T> cliques(layout_, clique_costs_, front, variables);
    return forward(front, cliques, nullptr);
  }

  /// A backward pass after the forward one. When it reaches a variable, all terms together are still worth the bound at
  /// least, so each label costs that plus what its belief is above the least.
  ///
  /// Until then the answer holds what the variable shared out in the forward pass, from which those messages are found
  /// again. Those of the cliques cannot be, so their costs are copied.
  [[nodiscard]] std::vector<double> label_bounds() {
    const FactorGraph<T>& graph = layout_.graph();
    const std::size_t numbers = graph.total_labels() + layout_.cliques.cost_count + layout_.cliques.sum_count;
    FrontRows front(graph.variable_count(), run_.memory_left() - 8.0 * static_cast<double>(numbers));
    std::vector<double> bounds(graph.total_labels());
    CliqueState<double, T> cliques(layout_.cliques);
    if (has_cliques()) clique_costs_.copy(0, layout_.cliques.cost_count, cliques.costs());
    for (Variable v = 0; v < graph.variable_count() && has_cliques(); ++v) {
      run_.tick(layout_.mean_work);
      cliques.recount(v, graph.label_count(v));
    }
    const double base = forward(front, cliques, bounds.data());
    if (!(base < infinity)) std::fill(bounds.begin(), bounds.end(), base);
    for (std::size_t p = graph.variable_count(); p-- > 0 && base < infinity;)
      step_back(p, front, cliques, base, bounds);
    return bounds;
  }

 private:
  using Node = typename TrwsLayout<T>::Node;
  static constexpr Label unit = TrwsLayout<T>::small_row;
  using K = PairKernels<double, std::min<int>(unit, lanes<double>)>;

  [[nodiscard]] bool has_cliques() const { return !layout_.cliques.cliques.empty(); }
  [[nodiscard]] std::size_t message_of(bool side, std::size_t e) const {
    return std::size_t{layout_.sides[side].links[e].message} * unit;
  }

  /// Returns the bound. If there are `shares`, it leaves there what each variable gave to each factor ahead.
  template <class Cliques>
  [[nodiscard]] double forward(FrontRows& front, Cliques& cliques, double* shares) {
    double total = constant_;
    double lost = 0;  // To the rounding of the total.
    for (const Node* node = layout_.nodes.data(); node != &layout_.nodes.back() && total < infinity; ++node) {
      const Label length = start_belief(*node, front);
      for (auto e = node->links[1]; e < node[1].links[1]; ++e) {
        for (Label k = 0; k < length; k += K::width)
          K::put(&belief_[k], K::get(&belief_[k]) + messages_.get<K>(message_of(true, e) + k));
      }
      if (has_cliques()) cliques.take(node->variable, node->labels, belief_.data(), scratch_);
      const double least = K::least(belief_.data(), length);
      const double before = std::exchange(total, total + least);
      lost += std::abs(before) >= std::abs(least) ? (before - total) + least : (least - total) + before;
      cut_share(length, least, node->share[1]);
      if (has_cliques()) cliques.give(node->variable, node->labels, belief_.data(), true);
      if (shares != nullptr) std::copy_n(belief_.data(), node->labels, shares + node->start);
      for (auto e = node->links[1]; e < node[1].links[1]; ++e) {
        send_forward({node->variable, e, true}, belief_.data(), length);
        deliver(layout_.sides[1].others[e], front);
      }
    }
    return std::isfinite(total) ? total + (lost + cliques.residual()) : total;
  }

  void step_back(std::size_t p, FrontRows& front, CliqueState<double, T>& cliques, double base,
                 std::vector<double>& bounds) {
    const FactorGraph<T>& graph = layout_.graph();
    const Node* const node = &layout_.nodes[p];
    const auto receive = [&](std::size_t e) {
      const Variable other = layout_.sides[0].others[e];
      const Label length = layout_.row_length(graph.label_count(other));
      double* const end = std::copy_n(&bounds[graph.label_start(other)], graph.label_count(other), edges_.in());
      std::fill(end, edges_.in() + length, infinity);
      send_forward({node->variable, e, false, true}, edges_.in(), length);
    };
    const Label length = start_belief(*node, front);
    for (auto e = node->links[0]; e < node[1].links[0]; ++e) {
      receive(e);
      add_out(belief_.data(), length);
    }
    if (has_cliques()) cliques.take(node->variable, node->labels, belief_.data(), scratch_);
    const double least = K::least(belief_.data(), length);
    for (Label l = 0; l < node->labels; ++l) bounds[node->start + l] = base + or_forbidden<double>(belief_[l] - least);
    cut_share(length, least, node->share[0]);
    if (has_cliques()) cliques.give(node->variable, node->labels, belief_.data(), false);
    for (auto e = node->links[0]; e < node[1].links[0]; ++e) {
      receive(e);
      for (Label k = 0; k < length; k += K::width)
        K::put(edges_.in() + k, or_forbidden<double>(K::get(&belief_[k]) - K::get(&out_[k])));
      send({node->variable, e, false}, length);
      deliver(layout_.sides[0].others[e], front);
    }
  }

  /// The unaries and what the pass has sent. Returns the padded length.
  Label start_belief(const Node& node, FrontRows& front) {
    run_.tick(4 * layout_.mean_work);
    const Label length = layout_.row_length(node.labels);
    layout_.read_unaries(node.variable, buffer_, belief_.data());
    std::fill(belief_.data() + node.labels, belief_.data() + length, infinity);
    if (const double* const sent = front.find(node.variable)) {
      for (Label k = 0; k < length; k += K::width) K::put(&belief_[k], K::get(&belief_[k]) + K::get(sent + k));
      front.close(node.variable, length);
    }
    return length;
  }

  void cut_share(Label length, double least, double part) {
    for (Label k = 0; k < length; k += K::width) K::put(&belief_[k], (K::get(&belief_[k]) - least) * part);
  }

  void send_forward(TrwsHop hop, const double* share, Label length) {
    const std::size_t message = message_of(hop.side, hop.e);
    for (Label k = 0; k < length; k += K::width)
      K::put(edges_.in() + k, or_forbidden<double>(K::get(share + k) - messages_.get<K>(message + k)));
    send(hop, length);
  }

  [[gnu::noinline]] void send(TrwsHop hop, Label length) {
    edges_.template send<K>(hop, length, K::least(edges_.in(), length), out_.data());
  }

  void deliver(Variable target, FrontRows& front) {
    const Label length = layout_.row_length(layout_.graph().label_count(target));
    add_out(front.open(target, length), length);
  }

  void add_out(double* sums, Label length) const {
    for (Label k = 0; k < length; k += K::width) K::put(sums + k, K::get(sums + k) + K::get(&out_[k]));
  }

  const TrwsLayout<T>& layout_;
  double constant_;
  StoredCosts messages_, clique_costs_;
  Run& run_;
  TrwsEdges<double, T> edges_;
  Buffer<double> belief_, out_;
  std::vector<T> buffer_;
  std::vector<double> scratch_;
};

}  // namespace quadrille::detail::QUADRILLE_KERNELS
QUADRILLE_END_KERNELS
