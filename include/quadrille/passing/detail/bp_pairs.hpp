// Min-sum kernels for pairwise factors whose costs are all finite.
#pragma once

#include <array>
#include <vector>

#include "quadrille/passing/detail/bp_kernel.hpp"
#include "quadrille/passing/detail/pair_form.hpp"
#include "quadrille/passing/detail/pair_messages.hpp"

QUADRILLE_BEGIN_KERNELS
namespace quadrille::detail::QUADRILLE_KERNELS {

/// The costs of a binary pair, less that of (0, 0). V is a number or a pack.
template <class V>
struct BinaryPair {
  V c01, c10, c11;

  [[nodiscard]] BinaryPair scaled(V weight) const { return {c01 * weight, c10 * weight, c11 * weight}; }

  /// The new messages to both ends, from their cavities. A message is `c01` where the sender's label is surely 0,
  /// `c11 - c10` where it is surely 1, and moves with slope 1 between them.
  [[nodiscard, gnu::always_inline]] std::array<V, 2> messages(V first, V second) const {
    const V coupling = c11 - c10 - c01;
    const V low = vmin(coupling, V{});
    const V high = vmax(coupling, V{});
    // min(0, t + coupling) - min(0, t), in a form that is right for infinite t.
    const auto shift = [&](V t) { return vmin(vmax(t + coupling, low), V{}) + vmin(vmax(-t, V{}), high); };
    return {c10 + shift(second + c01), c01 + shift(first + c10)};
  }
};

template <Cost T>
[[nodiscard]] BinaryPair<T> binary_pair(const PotentialView<T>& potential) {
  const auto cost = [&](Label a, Label b) { return potential(std::array{a, b}); };
  const double base = cost(0, 0);
  return {static_cast<T>(cost(0, 1) - base), static_cast<T>(cost(1, 0) - base), static_cast<T>(cost(1, 1) - base)};
}

/// A pack, or one number.
template <class V, Cost T>
[[nodiscard]] inline V load_as(const T* from) {
  V value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

/// Updates one pair, or a pack of pairs on distinct variables, and returns the size of the change.
template <class V, Cost T>
[[gnu::always_inline]] inline V update_binary_pair(const BinaryPair<V>& pair, std::array<T*, 2> beliefs,
                                                   std::array<T*, 2> messages, T damping) {
  const std::array<V, 2> old = {load_as<V>(messages[0]), load_as<V>(messages[1])};
  const std::array<V, 2> cavity = {load_as<V>(beliefs[0]) - old[0], load_as<V>(beliefs[1]) - old[1]};
  const std::array<V, 2> target = pair.messages(cavity[0], cavity[1]);
  V change{};
  for (std::size_t end = 0; end < 2; ++end) {
    const V fresh = damping * old[end] + (1 - damping) * target[end];
    const V belief = cavity[end] + fresh;
    std::memcpy(messages[end], &fresh, sizeof fresh);
    std::memcpy(beliefs[end], &belief, sizeof belief);
    change = vmax(change, vmax(fresh - old[end], old[end] - fresh));
  }
  return change;
}

/// One stencil in a binary graph. It takes a pack of sites at a time wherever their variables are distinct.
template <Cost T>
class BinaryStencilKernel final : public BpKernel<T> {
 public:
  explicit BinaryStencilKernel(const Batch<T>& batch)
      : batch_(batch), pair_(binary_pair(batch.potential)), messages_(2 * batch.size) {}

  [[nodiscard]] Phases plan(Variable variables) const override {
    return make_phases(batch_.size, 16384, variables, [&](Chunk chunk, TouchedBlocks& touched) {
      touched.add(*batch_.stencil, chunk.begin, chunk.end);
    });
  }

  T update(Chunk chunk, Sweep<T>& sweep) override {
    const std::size_t row = batch_.stencil->row_size();
    return update_each(Chunk{chunk.begin / row, (chunk.end + row - 1) / row}, sweep, [&](std::size_t y) {
      return update_row({std::max(chunk.begin, y * row), std::min(chunk.end, (y + 1) * row)}, sweep);
    });
  }

  void visit_messages(const MessageVisitor<T>& visit) const override {
    std::vector<Variable> scope;
    for (std::size_t k = 0; k < batch_.size; ++k) {
      const std::array<T, 2> both = {messages_[k], messages_[batch_.size + k]};
      if (batch_.weight(k) > 0) visit(batch_.factor(k, scope), both.data());
    }
  }

 private:
  T update_row(Chunk sites, const Sweep<T>& sweep) {
    const Stencil& stencil = *batch_.stencil;
    const std::span<const Variable> deltas = stencil.deltas();
    T* const origin = sweep.beliefs->at(stencil.origin(sites.begin));
    const auto update_at = [&, first = sites.begin](std::size_t k, const auto& pair) {
      T* const site = origin + (k - first) * stencil.step();
      return update_binary_pair(pair, std::array{site + deltas[0], site + deltas[1]},
                                std::array{&messages_[k], &messages_[batch_.size + k]}, sweep.damping);
    };
    Pack<T> change{};
    if (stencil.step() == 1 && std::abs(deltas[1] - deltas[0]) >= TouchedBlocks::block) {
      const BinaryPair<Pack<T>> pairs{broadcast(pair_.c01), broadcast(pair_.c10), broadcast(pair_.c11)};
      for (; sites.begin + lanes<T> <= sites.end; sites.begin += lanes<T>) {
        const Pack<T> weight =
            batch_.weights.size() == 1 ? broadcast(batch_.weights[0]) : load(&batch_.weights[sites.begin]);
        change = vmax(change, update_at(sites.begin, pairs.scaled(weight)));
      }
    }
    return vmax(reduce_max(change),
                update_each(sites, sweep, [&](std::size_t k) { return update_at(k, pair_.scaled(batch_.weight(k))); }));
  }

  Batch<T> batch_;
  BinaryPair<T> pair_;
  std::vector<T> messages_;  // To the first variable of every site, then to the second.
};

/// Pairs with any scopes and label counts. Their messages are vectorised along the labels.
template <Cost T>
class PairKernel final : public BpKernel<T> {
 public:
  /// Each batch is binary, a table or a distance. Throws `Stopped` when the run ends.
  PairKernel(const FactorGraph<T>& graph, std::span<const std::size_t> batches, Run& run)
      : graph_(&graph), binary_(graph.common_label_count() == 2) {
    std::size_t edges = 0;
    for (const std::size_t b : batches) edges += graph.batch(b).size;
    edges_.reserve(edges);
    forms_.reserve(batches.size());
    std::size_t size = 0;
    for (const std::size_t b : batches) {
      const Batch<T> batch = graph.batch(b);
      const PairForm form(batch.potential);
      forms_.push_back({form.kind, static_cast<T>(std::min(form.limit, largest_message<T>)),
                        batch.potential.table().data(), binary_ ? binary_pair(batch.potential) : BinaryPair<T>{}, b});
      for (std::uint32_t k = 0; k < batch.size; ++k) {
        if (batch.weight(k) == 0) continue;
        run.tick(16);
        const auto weight = static_cast<T>(batch.weight(k) * form.slope);
        edges_.push_back({{batch.variable(k, 0), batch.variable(k, 1)},
                          static_cast<std::uint32_t>(forms_.size() - 1),
                          k,
                          weight,
                          size});
        size += binary_ ? 2 : form.rows + form.columns;
      }
    }
    messages_.resize(size);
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
      return update_binary_pair(forms_[edge.form].pair.scaled(edge.weight),
                                std::array{beliefs + edge.ends[0], beliefs + edge.ends[1]},
                                std::array{&messages_[2 * k], &messages_[2 * k + 1]}, sweep.damping);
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
    BinaryPair<T> pair = {};
    std::size_t batch = 0;
  };

  struct Edge {
    std::array<Variable, 2> ends;
    std::uint32_t form, k;
    T weight;
    std::size_t messages;
  };

  void send(const Edge& edge, std::size_t to, const T* in, T* out, std::array<Label, 2> labels) const {
    const Form& form = forms_[edge.form];
    switch (form.kind) {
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
      send(edge, 1 - end, beliefs[end], targets[1 - end], labels);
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
};

}  // namespace quadrille::detail::QUADRILLE_KERNELS
QUADRILLE_END_KERNELS
