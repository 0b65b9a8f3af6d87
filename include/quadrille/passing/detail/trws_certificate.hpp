// The bound of TRW-S in `double`, from messages of any precision, which it only reads.
//
// Any messages are a valid start for a pass, so one more forward pass in `double` gives a true bound. That pass stores
// no message: a variable computes each from the share that its neighbour has left. So it keeps only its front: the
// shares of the variables that have a neighbour still to come, and the sums of the cliques that it has not finished.
#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "quadrille/passing/detail/compensated_sum.hpp"
#include "quadrille/passing/detail/trws_edges.hpp"
#include "quadrille/passing/detail/trws_front_cliques.hpp"

QUADRILLE_BEGIN_KERNELS
namespace quadrille::detail::QUADRILLE_KERNELS {

/// It serves one call. The messages are those that a backward pass leaves. Members throw `Stopped` when the run ends,
/// and `std::bad_alloc` if the front passes the memory that it has left.
template <Cost T>
class TrwsCertificate {
 public:
  TrwsCertificate(const TrwsLayout<T>& layout, double constant, StoredCosts messages, StoredCosts clique_costs,
                  Run& run)
      : layout_(layout), constant_(constant), messages_(messages), clique_costs_(clique_costs), run_(run) {}

  [[nodiscard]] double bound(const SeamCosts& seams) {
    start(0);
    return forward(seams);
  }

  /// A backward pass after the forward one. When it reaches a variable, all terms together are still worth the bound at
  /// least, so each label costs that plus what its belief is above the least.
  ///
  /// Until then the answer holds the variable's share of the forward pass, from which those messages are found again.
  /// The messages of cliques cannot be, so their costs are copied.
  [[nodiscard]] std::vector<double> label_bounds() {
    const FactorGraph<T>& graph = layout_.graph();
    start(graph.total_labels() + layout_.cliques.cost_count + layout_.cliques.sum_count);
    bounds_.resize(graph.total_labels());
    if (has_cliques()) {
      clique_costs_.copy(0, layout_.cliques.cost_count, copied_cliques_.emplace(layout_.cliques).costs());
      visit_all(true,
                [&](const Node* node, Worker& /*worker*/) { copied_cliques_->recount(node->variable, node->labels); });
    }
    const double base = forward({});
    if (base < infinity) {
      visit_all(false, [&](const Node* node, Worker& worker) { step_back(node, base, worker); });
    } else {
      std::fill(bounds_.begin(), bounds_.end(), base);
    }
    return std::move(bounds_);
  }

 private:
  using Node = typename TrwsLayout<T>::Node;
  static constexpr Label unit = TrwsLayout<T>::small_row;
  using K = PairKernels<double, std::min<int>(unit, lanes<double>)>;

  struct alignas(cache_line) Worker {
    int index;
    TrwsEdges<double, T> edges;
    FrontCliques<T> cliques;
    Buffer<double> belief, out;
    std::vector<T> unaries = {};
    std::vector<double> scratch = {};
    double unchecked_work = 0;
  };

  [[nodiscard]] bool has_cliques() const { return !layout_.cliques.cliques.empty(); }
  [[nodiscard]] Label length_of(Variable v) const { return layout_.row_length(layout_.graph().label_count(v)); }
  [[nodiscard]] std::size_t message_of(bool side, std::size_t e) const {
    return std::size_t{layout_.sides[side].links[e].message} * unit;
  }

  [[nodiscard]] std::uint32_t seam_links(const Node* node, bool later) const {
    return layout_.has_seam(node->variable, later) ? 1 : 0;
  }

  /// Leaves memory for so many numbers more.
  void start(std::size_t numbers) {
    const std::size_t variables = layout_.graph().variable_count();
    const double spare_bytes = run_.memory_left() - static_cast<double>((variables + numbers) * sizeof(double));
    front_.emplace(variables + layout_.cliques.cliques.size(), run_.threads().count, spare_bytes);
    kept_.resize(variables);
    const Buffer<double> row(layout_.longest_row());
    workers_.reserve(run_.threads().count);
    for (int index = 0; index < run_.threads().count; ++index)
      workers_.push_back({index, TrwsEdges<double, T>(layout_), {layout_, clique_costs_, *front_, index}, row, row});
  }

  void visit_all(bool forward, FunctionRef<void(const Node*, Worker&)> visit) {
    layout_.schedule.pass(forward, run_, [&](std::size_t begin, std::size_t end, int index) {
      Worker& worker = workers_[index];
      for (std::size_t p = begin; p < end; ++p) {
        worker.unchecked_work += 8 * layout_.mean_work;
        if (worker.unchecked_work > Run::work_between_checks) {
          worker.unchecked_work = 0;
          run_.check(index);
        }
        visit(&layout_.nodes[p], worker);
      }
    });
  }

  /// Returns the bound.
  [[nodiscard]] double forward(const SeamCosts& seams) {
    visit_all(true, [&](const Node* node, Worker& worker) { step_forward(node, seams, worker); });
    CompensatedSum total(constant_ + (copied_cliques_ ? copied_cliques_->residual() : 0));
    for (const double least : kept_) total.add(least);
    return total.value();
  }

  /// An edge to another rank gives way to the costs of `seams`.
  void step_forward(const Node* node, const SeamCosts& seams, Worker& worker) {
    const Label length = read_unaries(*node, worker);
    double* const belief = worker.belief.data();
    seams.add_to(node->variable, belief);
    for (auto e = node->links[0] + seam_links(node, false); e < node[1].links[0]; ++e) {
      const Variable other = layout_.sides[0].others[e];
      send_forward({node->variable, e, false, true}, (*front_)[other], length_of(other), worker);
      front_->leave(other, length_of(other), worker.index);
      receive(length, worker);
    }
    for (auto e = node->links[1]; e < node[1].links[1] - seam_links(node, true); ++e) {
      const std::size_t message = message_of(true, e);
      for (Label k = 0; k < length; k += K::width)
        K::put(belief + k, K::get(belief + k) + messages_.get<K>(message + k));
    }
    if (copied_cliques_) {
      copied_cliques_->take(node->variable, node->labels, belief, worker.scratch);
    } else if (has_cliques()) {
      worker.cliques.take(node->variable, node->labels, belief, worker.scratch);
    }
    double& kept = kept_[node - layout_.nodes.data()];
    kept = K::least(belief, length);
    const double* const share = leave_share(node, length, kept, true, worker);
    if (copied_cliques_) {
      copied_cliques_->give(node->variable, node->labels, share, true);
    } else if (has_cliques()) {
      kept += worker.cliques.give(node->variable, node->labels, share);
    }
    if (!bounds_.empty()) std::copy_n(share, node->labels, &bounds_[node->start]);
  }

  void step_back(const Node* node, double base, Worker& worker) {
    const Label length = read_unaries(*node, worker);
    double* const belief = worker.belief.data();
    double* const in = worker.edges.in();
    const auto repeat_forward = [&](TrwsHop hop, Variable sender) {
      const Label labels = layout_.graph().label_count(sender);
      std::fill(std::copy_n(&bounds_[layout_.graph().label_start(sender)], labels, in), in + length_of(sender),
                infinity);
      send_forward(hop, in, length_of(sender), worker);
    };
    for (auto e = node->links[0]; e < node[1].links[0]; ++e) {
      repeat_forward({node->variable, e, false, true}, layout_.sides[0].others[e]);
      receive(length, worker);
    }
    for (auto e = node->links[1]; e < node[1].links[1]; ++e) {
      const Variable other = layout_.sides[1].others[e];
      repeat_forward({node->variable, e, true}, node->variable);
      for (Label k = 0; k < length_of(other); k += K::width)
        K::put(in + k, or_forbidden<double>(K::get((*front_)[other] + k) - K::get(&worker.out[k])));
      front_->leave(other, length_of(other), worker.index);
      send({node->variable, e, true, true}, length_of(other), worker);
      receive(length, worker);
    }
    if (copied_cliques_) copied_cliques_->take(node->variable, node->labels, belief, worker.scratch);
    const double least = K::least(belief, length);
    for (Label l = 0; l < node->labels; ++l) bounds_[node->start + l] = base + or_forbidden<double>(belief[l] - least);
    const double* const share = leave_share(node, length, least, false, worker);
    if (copied_cliques_) copied_cliques_->give(node->variable, node->labels, share, false);
  }

  /// Starts the worker's belief, and returns its padded length.
  Label read_unaries(const Node& node, Worker& worker) const {
    const Label length = layout_.row_length(node.labels);
    layout_.read_unaries(node.variable, worker.unaries, worker.belief.data());
    std::fill(worker.belief.data() + node.labels, worker.belief.data() + length, infinity);
    return length;
  }

  /// Turns the worker's belief into the share of each factor ahead, and leaves that in the front if an edge needs it.
  const double* leave_share(const Node* node, Label length, double least, bool forward, Worker& worker) {
    const std::uint32_t readers = node[1].links[forward] - node->links[forward] - seam_links(node, forward);
    double* const belief = worker.belief.data();
    double* const share = readers > 0 ? front_->open(node->variable, length, readers, worker.index) : belief;
    const double part = node->share[forward];
    for (Label k = 0; k < length; k += K::width) K::put(share + k, (K::get(belief + k) - least) * part);
    return share;
  }

  /// The message to the later end of an edge, for the share of the earlier one.
  void send_forward(TrwsHop hop, const double* share, Label length, Worker& worker) const {
    const std::size_t message = message_of(hop.side, hop.e);
    double* const in = worker.edges.in();
    for (Label k = 0; k < length; k += K::width)
      K::put(in + k, or_forbidden<double>(K::get(share + k) - messages_.get<K>(message + k)));
    send(hop, length, worker);
  }

  [[gnu::noinline]] static void send(TrwsHop hop, Label length, Worker& worker) {
    worker.edges.template send<K>(hop, length, K::least(worker.edges.in(), length), worker.out.data());
  }

  /// Adds the last message to the worker's belief.
  static void receive(Label length, Worker& worker) {
    double* const belief = worker.belief.data();
    const double* const out = worker.out.data();
    for (Label k = 0; k < length; k += K::width) K::put(belief + k, K::get(belief + k) + K::get(out + k));
  }

  const TrwsLayout<T>& layout_;
  double constant_;
  StoredCosts messages_, clique_costs_;
  Run& run_;
  std::optional<FrontRows> front_;
  std::vector<Worker> workers_;
  std::vector<double> kept_;  // Each node's least belief.
  // Only for the bounds of labels.
  std::vector<double> bounds_;
  std::optional<CliqueState<double, T>> copied_cliques_;
};

}  // namespace quadrille::detail::QUADRILLE_KERNELS
QUADRILLE_END_KERNELS
