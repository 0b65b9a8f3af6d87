// Min-sum kernels for pairwise factors whose costs are all finite.
#pragma once

#include <array>
#include <vector>

#include "quadrille/passing/detail/bp_binary_pairs.hpp"
#include "quadrille/passing/detail/bp_kernel.hpp"
#include "quadrille/passing/detail/pair_form.hpp"
#include "quadrille/passing/detail/value_kernels.hpp"

QUADRILLE_BEGIN_KERNELS
namespace quadrille::detail::QUADRILLE_KERNELS {

/// Pairs with any scopes and label counts. Their messages are vectorised along the labels.
template <Cost T>
class PairKernel final : public BpKernel<T> {
 public:
  /// Each batch is binary, a table or a distance; in a binary graph, none compares values. Throws `Stopped` when the
  /// run ends.
  [[gnu::cold]] PairKernel(const FactorGraph<T>& graph, std::span<const std::size_t> batches, Run& run)
      : graph_(&graph), binary_(graph.common_label_count() == 2) {
    if (!binary_) lists_ = ValueLists(graph, run);
    std::size_t edges = 0;
    for (const std::size_t b : batches) edges += graph.batch(b).size;
    edges_.reserve(edges);
    forms_.reserve(batches.size());
    std::size_t size = 0;
    bool matched = false;
    for (const std::size_t b : batches) {
      const Batch<T> batch = graph.batch(b);
      const PairForm form(batch.potential);
      matched = matched || has_matched_pairs(graph, batch);
      forms_.push_back({batch.compares_values() ? Kind::values : form.kind,
                        static_cast<T>(std::min(form.limit, largest_message<T>)), batch.potential.table().data(),
                        binary_ ? BinaryCosts<T>(batch.potential) : BinaryCosts<T>(), b,
                        &description(batch.potential)});
      size = add_edges(batch, form.slope, size, run);
    }
    messages_.resize(size);
    if (matched) match_lists(run);
  }

  [[nodiscard]] Phases plan(Variable variables) const override {
    return make_phases(edges_.size(), 2048, variables, [&](Chunk chunk, TouchedBlocks& touched) {
      for (std::size_t k = chunk.begin; k < chunk.end; ++k) touched.add(edges_[k].ends);
    });
  }

  T update(Chunk chunk, Sweep<T>& sweep) override {
    if (!binary_) return update_each(chunk, sweep, [&](std::size_t k) { return update_edge(edges_[k], sweep); });
    T* const beliefs = sweep.beliefs->at(0);
    return update_each(chunk, sweep, [&](std::size_t k) {
      const Edge& edge = edges_[k];
      std::array<T, 2> both = {messages_[2 * k], messages_[2 * k + 1]};
      std::array<T, 2> ends = {beliefs[edge.ends[0]], beliefs[edge.ends[1]]};
      const T change = update_binary_pair(forms_[edge.form].pair.scaled(edge.weight), ends, both, sweep.damping);
      for (const std::size_t end : {0, 1}) {
        beliefs[edge.ends[end]] = ends[end];
        messages_[2 * k + end] = both[end];
      }
      return change;
    });
  }

  void visit_messages(const MessageVisitor<T>& visit) const override {
    std::vector<Variable> scope;
    for (const Edge& edge : edges_)
      visit(graph_->batch(forms_[edge.form].batch).factor(edge.k, scope), &messages_[edge.messages]);
  }

 private:
  using Kind = PairForm::Kind;

  struct Form {
    Kind kind = Kind::table;
    T limit = 0;
    const T* table = nullptr;
    BinaryCosts<T> pair = {};
    std::size_t batch = 0;
    const Description* known = nullptr;
  };

  struct Edge {
    std::array<Variable, 2> ends;
    std::uint32_t form, k;
    T weight;
    std::size_t messages;
  };

  /// Of the batch with the latest form. Returns the end of their messages, which begin at `size`.
  [[gnu::noinline]] std::size_t add_edges(const Batch<T>& batch, double slope, std::size_t size, Run& run) {
    const auto form = static_cast<std::uint32_t>(forms_.size() - 1);
    for (std::uint32_t k = 0; k < batch.size; ++k) {
      if (batch.weight(k) == 0) continue;
      run.tick(16);
      const Variable u = batch.variable(k, 0);
      const Variable v = batch.variable(k, 1);
      edges_.push_back({{u, v}, form, k, static_cast<T>(batch.weight(k) * slope), size});
      size += binary_ ? 2 : graph_->label_count(u) + graph_->label_count(v);
    }
    return size;
  }

  [[nodiscard]] Kind kind_of(const Edge& edge) const {
    const Form& form = forms_[edge.form];
    if (form.kind != Kind::values) return form.kind;
    return PairForm::kind_between(*graph_, form.known->power, edge.ends[0], edge.ends[1]);
  }

  [[gnu::noinline]] void match_lists(Run& run) {
    matches_.resize(messages_.size());
    for (const Edge& edge : edges_) {
      if (kind_of(edge) != Kind::matched) continue;
      const ValueList first = lists_.list(edge.ends[0], graph_->label_count(edge.ends[0]));
      const ValueList second = lists_.list(edge.ends[1], graph_->label_count(edge.ends[1]));
      run.tick(4.0 * (first.size + second.size));
      write_matches(first, second, &matches_[edge.messages], &matches_[edge.messages + first.size]);
    }
  }

  /// Distances between values may be of any size, so the limit keeps these messages within `largest_message`.
  [[gnu::noinline]] void send_values(const Edge& edge, std::size_t to, const T* in, T* out, std::array<Label, 2> labels,
                                     Sweep<T>& sweep) const {
    const Label sources = labels[1 - to];
    const T least = least_cost(in, sources);
    const double weight = std::min<double>(edge.weight, largest_message<T>);
    if (kind_of(edge) == Kind::matched) {
      std::array<T, most_matched_labels + 1> costs;
      costs[0] = infinity;
      std::copy_n(in, sources, &costs[1]);
      const std::uint8_t* const matches = &matches_[edge.messages + (to == 0 ? 0 : labels[0])];
      return matched_message(&costs[1], matches, out, labels[to], static_cast<T>(least + weight));
    }
    ValueEdge between = lists_.edge(*graph_, *forms_[edge.form].known, weight, edge.ends[1 - to], edge.ends[to]);
    between.limit = std::min(between.limit, largest_message<T> / weight);
    vector_value_message(between, in, least, out, sweep.values);
  }

  void send(const Edge& edge, std::size_t to, const T* in, T* out, std::array<Label, 2> labels, Sweep<T>& sweep) const {
    const Form& form = forms_[edge.form];
    switch (form.kind) {
      case Kind::values:
        return send_values(edge, to, in, out, labels, sweep);
      case Kind::potts:
        return potts_message(in, out, labels[0], edge.weight);
      case Kind::linear:
        return truncated_message<1>(in, out, labels[0], edge.weight, form.limit);
      case Kind::quadratic:
        return truncated_message<2>(in, out, labels[0], edge.weight, form.limit);
      default:
        return to == 0 ? table_message_to_rows(in, out, form.table, labels[0], labels[1], edge.weight)
                       : table_message_to_columns(in, out, form.table, labels[0], labels[1], edge.weight);
    }
  }

  /// Calls `step(tag, l)` to cover the labels with whole packs, then with numbers; `tag` has the type.
  template <class Step>
  [[gnu::always_inline]] static void across(Label labels, Step step) {
    Label l = 0;
    for (; l + Label{lanes<T>} <= labels; l += lanes<T>) step(PairKernels<T, lanes<T>>{}, l);
    for (constexpr int narrow = 16 / sizeof(T); l + narrow <= labels; l += narrow) step(PairKernels<T, narrow>{}, l);
    for (; l < labels; ++l) step(PairKernels<T, 1>{}, l);
  }

  T update_edge(const Edge& edge, Sweep<T>& sweep) {
    const std::array<Label, 2> labels = {graph_->label_count(edge.ends[0]), graph_->label_count(edge.ends[1])};
    const std::array<T*, 2> beliefs = {sweep.beliefs->at(edge.ends[0]), sweep.beliefs->at(edge.ends[1])};
    const std::array<T*, 2> messages = {&messages_[edge.messages], &messages_[edge.messages + labels[0]]};
    sweep.scratch.resize(2 * padded<T>(graph_->max_label_count()));
    const std::array<T*, 2> targets = {sweep.scratch.data(), sweep.scratch.data() + sweep.scratch.size() / 2};
    for (std::size_t end = 0; end < 2; ++end) {
      across(labels[end],
             [&](auto on, Label l) { on.put(beliefs[end] + l, on.get(beliefs[end] + l) - on.get(messages[end] + l)); });
      send(edge, 1 - end, beliefs[end], targets[1 - end], labels, sweep);
    }
    T change = 0;
    for (std::size_t end = 0; end < 2; ++end) {
      const T least = least_cost(targets[end], labels[end]);
      // The other end has no label left, which its own belief proves. The message stays as it is.
      if (least == infinity) std::copy_n(messages[end], labels[end], targets[end]);
      across(labels[end], [&, shift = least == infinity ? 0 : least](auto on, Label l) {
        const auto old = on.get(messages[end] + l);
        const auto fresh = sweep.damping * old + (1 - sweep.damping) * (on.get(targets[end] + l) - shift);
        on.put(messages[end] + l, fresh);
        on.put(beliefs[end] + l, on.get(beliefs[end] + l) + fresh);
        change = vmax(change, -on.least_lane(vmin(fresh - old, old - fresh)));
      });
    }
    return change;
  }

  const FactorGraph<T>* graph_;
  bool binary_;
  std::vector<Form> forms_;
  std::vector<Edge> edges_;
  std::vector<T> messages_;
  ValueLists lists_;
  std::vector<std::uint8_t> matches_;  // Beside `messages_`, if any edge is `matched`.
};

}  // namespace quadrille::detail::QUADRILLE_KERNELS
QUADRILLE_END_KERNELS
