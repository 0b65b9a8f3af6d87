// The definitions of qpbo.hpp.
#pragma once

#include <numeric>

#include "quadrille/core/detail/random.hpp"
#include "quadrille/cut/detail/remainder.hpp"
#include "quadrille/cut/qpbo.hpp"
#include "quadrille/graph/detail/binary_terms.hpp"
#include "quadrille/graph/detail/proof.hpp"

namespace quadrille::detail {

/// It shares the namespace of the overload for a `FactorGraph`, which it would hide from an inner one.
template <Cost T>
[[nodiscard]] CostScale scale_of(const Qpbf<T>& graph) {
  CostScale scale;
  const auto add = [&](std::span<const double> costs) {
    for (const double cost : costs) scale.note(cost);
    scale.add_term(merge_all<MinSum>(costs));
  };
  add(std::array{graph.constant()});
  for (Variable v = 0; v < graph.variable_count(); ++v) add(binary_unary(graph, v));
  graph.for_each_term([&](Variable, Variable, const PairCosts& costs) { add(costs); });
  return scale;
}

}  // namespace quadrille::detail

namespace quadrille::detail::QUADRILLE_ISA {

/// Everything that follows the first maximal flow. It may throw `Stopped` or `std::bad_alloc` at any point, and leaves
/// a solution that holds.
class QpboFinish {
 public:
  using Energy = FunctionRef<double(const Labels&)>;

  /// `solution.labels` holds the start.
  QpboFinish(QpboSolution& solution, const Proof& proof, Energy energy, const QpboOptions& options,
             StopCheck& should_stop)
      : solution_(solution), proof_(proof), energy_(energy), options_(options), should_stop_(should_stop) {}

  /// Without `has_room` for the remainder it gives only the persistent labels.
  void label(RoofDual& dual, bool has_room) {
    const Sides sides = dual.persistent(should_stop_);
    bool complete = true;
    for (FlowId v = 0; v < sides.size(); ++v) {
      complete = complete && sides[v] != undecided;
      if (sides[v] != undecided) solution_.labels[v] = solution_.persistent[v] = sides[v];
    }
    solution_.energy = energy_(solution_.labels);
    if (complete || !(options_.probe || options_.improve || solution_.energy == infinity)) return;
    if (!has_room) return solution_.skipped.push_back({"qpboi", "memory", "no room to search for a finite labelling"});

    report(options_.probe ? "qpbop" : "qpbo");
    Remainder rest(dual, sides, should_stop_);
    FlowOutcome outcome = FlowOutcome::stopped;
    try {
      outcome = options_.probe ? rest.probe(should_stop_) : rest.settle(should_stop_);
    } catch (const Stopped&) {  // NOLINT(bugprone-empty-catch): what it has proved so far stands
    }
    solution_.lower_bound = outcome == FlowOutcome::unbounded ? infinity : rest.dual().bound();
    if (outcome == FlowOutcome::unbounded) return;
    Sides current(rest.dual().size());
    for (FlowId v = 0; v < sides.size(); ++v) {
      const Literal image = rest.images()[v];
      if (image >> 1 != constant_node) current[image >> 1] = solution_.labels[v] ^ (image & 1);
    }
    offer(rest, current, options_.initial_labels.size() == 0);  // so that the labels agree with the proofs
    for (FlowId v = 0; v < sides.size(); ++v) {
      const Literal image = rest.images()[v];
      if (image >> 1 == constant_node) solution_.persistent[v] = static_cast<Label>(image & 1);
    }
    if (outcome == FlowOutcome::maximal && !current.empty()) improve(rest, current);
  }

 private:
  void report(std::string_view stage) {
    should_stop_.progress = {.stage = stage,
                             .fraction = solution_.iterations / std::max(1.0, 1.0 * options_.max_iterations),
                             .iteration = solution_.iterations,
                             .energy = solution_.energy,
                             .lower_bound = solution_.lower_bound};
  }

  /// Keeps a labelling of the remainder if it is no worse or must be kept `anyway`, and says whether it is better.
  bool offer(const Remainder& rest, const Sides& sides, bool anyway = false) {
    Labels labels(solution_.labels.size());
    for (Eigen::Index v = 0; v < labels.size(); ++v) {
      const Literal image = rest.images()[v];
      labels[v] = static_cast<Label>((image & 1) ^ (image >> 1 == constant_node ? 0 : sides[image >> 1]));
    }
    const double energy = energy_(labels);
    if (energy > solution_.energy && !anyway) return false;
    solution_.labels = std::move(labels);
    return std::exchange(solution_.energy, energy) > energy;
  }

  /// Without `improve` it still runs one round, if that is what it takes to find a finite labelling.
  void improve(Remainder& rest, Sides& current) {
    constexpr int patience = 5;
    Random random(options_.seed);
    std::vector<FlowId> order(current.size());
    std::iota(order.begin(), order.end(), 0);
    FlowNetwork<double> flow;
    for (int idle = 0; idle < patience && !proof_.meets(solution_.energy, solution_.lower_bound); ++idle) {
      if (solution_.energy < infinity && (!options_.improve || solution_.iterations >= options_.max_iterations)) {
        if (options_.improve) solution_.stop = Stop::iterations;
        return;
      }
      report("qpboi");
      if (should_stop_()) return;
      random.shuffle(order);
      flow = rest.dual().flow();
      const FlowOutcome outcome = force_in_turn(flow, order, current, should_stop_);
      if (outcome == FlowOutcome::unbounded) solution_.lower_bound = infinity;
      if (outcome != FlowOutcome::maximal) return;
      ++solution_.iterations;
      for (FlowId v = 0; v < current.size(); ++v) current[v] = flow.side(v) == undecided ? current[v] : flow.side(v);
      if (offer(rest, current)) idle = -1;
    }
  }

  QpboSolution& solution_;
  const Proof& proof_;
  Energy energy_;
  const QpboOptions& options_;
  StopCheck& should_stop_;
};

/// The pairwise terms of a graph, with those that are switched off in a batch that is not.
template <Cost T>
[[nodiscard]] std::size_t pair_count(const FactorGraph<T>& graph) {
  std::size_t pairs = 0;
  for (std::size_t b = 0; b < graph.batch_count(); ++b) {
    const Batch<T> batch = graph.batch(b);
    if (batch.potential.arity() == 2 && !batch.switched_off()) pairs += batch.size;
  }
  return pairs;
}

template <Cost T>
[[nodiscard]] std::size_t pair_count(const Qpbf<T>& graph) {
  return graph.term_count();
}

template <Cost T>
void require_quadratic(const FactorGraph<T>& graph) {
  require_binary(graph, "qpbo", "trws or expansion");
  for (std::size_t b = 0; b < graph.batch_count(); ++b) {
    const Batch<T> batch = graph.batch(b);
    if (batch.potential.arity() <= 2 || batch.switched_off()) continue;
    fail<Unsupported>("qpbo takes factors on at most two variables, not ",
                      describe(batch.first_factor, batch.potential),
                      ": transform the graph with type1, type2 or selector, or use trws");
  }
}

/// Passes terms on to a `RoofDual`, and throws `Stopped` when the run ends.
struct TermSink {
  RoofDual& dual;
  StopCheck& should_stop;

  void add_constant(double cost) const { dual.add_constant(cost); }
  void add_unary(Variable v, double cost0, double cost1) const { dual.add_unary(v, cost0, cost1); }
  void add_pairwise(Variable u, Variable v, const PairCosts& costs) const {
    should_stop.tick();
    dual.add_pairwise(u, v, costs);
  }
};

[[nodiscard]] inline double qpbo_bytes(double variables, double pairs) {
  return RoofDual::bytes(variables, pairs) + 24 * variables;
}

template <Cost T>
double qpbo_bytes(const FactorGraph<T>& graph) {
  return qpbo_bytes(graph.variable_count(), static_cast<double>(pair_count(graph)));
}

/// QPBO, with the flow that it keeps between runs.
template <Cuttable G>
class QpboEngine {
 public:
  explicit QpboEngine(const G& graph) : graph_(&graph) {}

  QpboSolution operator()(const QpboOptions& options, Run& run) {
    check_iterations(options.max_iterations);
    const auto energy = [&](const Labels& labels) {
      if constexpr (is_qpbf) {
        return graph_->energy(labels);
      } else {
        return energy_of(*graph_, labels, run);
      }
    };
    if (options.initial_labels.size() > 0) (void)graph_->energy(options.initial_labels);
    if (revision_.catch_up(Inside::revision(*graph_)) > Revision::Change::costs) loaded_ = false;
    if (!loaded_) count_terms();
    // The remainder is a second network. Shrinking it or improving its labels takes a third, and probing adds edges.
    const double network = qpbo_bytes(graph_->variable_count(), static_cast<double>(pairs_));
    const double with_remainder = network * (options.probe ? 5 : 3);
    const double needed = options.probe || options.improve ? with_remainder : network;
    run.require_memory(needed, "qpbo");
    const bool has_room = with_remainder <= run.memory_left();
    dual_.flow().allow_grid(run.memory_left() - (has_room ? with_remainder : network));

    QpboSolution solution;
    solution.methods = {options.probe ? "qpbop" : "qpbo"};
    if (options.improve) solution.methods.emplace_back("qpboi");
    solution.labels = options.initial_labels.size() > 0 ? options.initial_labels : cheaper_labels();
    solution.persistent.setConstant(graph_->variable_count(), -1);
    StopCheck should_stop(run, {.stage = "qpbo"});
    const Proof proof([&] { return scale_of(*graph_); });
    bool finished = false;
    try {
      const FlowOutcome outcome = solve(solution, should_stop);
      const auto label = [&] { QpboFinish(solution, proof, energy, options, should_stop).label(dual_, has_room); };
      finished = outcome == FlowOutcome::unbounded || (outcome == FlowOutcome::maximal && try_to_finish(label));
      if (!finished && !run.expired()) solution.skipped.push_back({solution.methods.back(), "memory", "out of memory"});
    } catch (const Stopped&) {  // NOLINT(bugprone-empty-catch): the starting labels are the answer
    }
    if (!finished && solution.energy == infinity) solution.energy = energy(solution.labels);
    if (solution.lower_bound == infinity) solution.persistent.setConstant(-1);
    proof.judge(solution);
    run.finish(solution);
    return solution;
  }

 private:
  static constexpr bool is_qpbf = std::same_as<G, Qpbf<typename G::Scalar>>;

  void count_terms() {
    if constexpr (!is_qpbf) require_quadratic(*graph_);
    pairs_ = pair_count(*graph_);
    require_within(static_cast<double>(pairs_), max_edges / 2, "pairwise terms for qpbo");
  }

  [[nodiscard]] Labels cheaper_labels() const {
    Labels labels(graph_->variable_count());
    for (Variable v = 0; v < labels.size(); ++v) {
      const auto [cost0, cost1] = binary_unary(*graph_, v);
      labels[v] = cost1 < cost0 ? 1 : 0;
    }
    return labels;
  }

  void load(StopCheck& should_stop) {
    dual_.reset(graph_->variable_count(), pairs_);
    const TermSink sink{dual_, should_stop};
    if constexpr (is_qpbf) {
      graph_->for_each_term([&](Variable u, Variable v, const PairCosts& costs) { sink.add_pairwise(u, v, costs); });
    } else {
      for (std::size_t b = 0; b < graph_->batch_count(); ++b) {
        const auto batch = graph_->batch(b);
        if (batch.potential.arity() <= 2) add_small_batch(*graph_, batch, sink);
      }
    }
    dual_.merge_parallel_edges(should_stop);
    from_terms_.resize(dual_.size());
    for (FlowId v = 0; v < dual_.size(); ++v) from_terms_[v] = dual_.flow().terminal(v).cost;
    constant_ = dual_.constant();
    loaded_ = true;
    peak_ = 0;
  }

  /// Brings the network up to date, solves it, and sets the bound.
  FlowOutcome solve(Solution& solution, StopCheck& should_stop) {
    if (!loaded_) load(should_stop);
    dual_.set_constant(constant_ + graph_->constant());
    const FlowOutcome outcome = set_unaries() ? dual_.flow().solve(should_stop) : FlowOutcome::unbounded;
    const double bound = outcome == FlowOutcome::unbounded ? infinity : dual_.bound();
    // A flow far larger than this one has left its rounding in the residuals.
    if (peak_ > 1e4 * std::max(1.0, std::abs(bound))) {
      loaded_ = false;
      return solve(solution, should_stop);
    }
    peak_ = std::max(peak_, std::abs(bound));
    solution.lower_bound = bound;
    return bound == infinity ? FlowOutcome::unbounded : outcome;
  }

  /// False if both labels of some variable are forbidden.
  bool set_unaries() {
    for (Variable v = 0; v < graph_->variable_count(); ++v) {
      const auto [cost0, cost1] = binary_unary(*graph_, v);
      const std::array<double, 2> costs = {from_terms_[v][0] + cost0, from_terms_[v][1] + cost1};
      if (costs[0] == infinity && costs[1] == infinity) return false;
      if (costs != dual_.flow().terminal(v).cost) dual_.flow().costs(v) = costs;
    }
    return true;
  }

  const G* graph_;
  Revision revision_;
  bool loaded_ = false;
  std::size_t pairs_ = 0;
  RoofDual dual_;
  std::vector<std::array<double, 2>> from_terms_;  // what the pairwise terms add to the unaries
  double constant_ = 0;
  double peak_ = 0;  // the largest bound since the network was built
};

template <Cuttable G>
std::function<QpboSolution(const QpboOptions&, Run&)> qpbo_engine(const G& graph) {
  return QpboEngine<G>(graph);
}

template <Cuttable G>
QpboSolution run_qpbo(const G& graph, const QpboOptions& options, Run& run) {
  return QpboEngine<G>(graph)(options, run);
}

}  // namespace quadrille::detail::QUADRILLE_ISA
