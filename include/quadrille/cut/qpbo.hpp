// QPBO: the roof dual of a pairwise binary energy, with probing (QPBOP) and improving (QPBOI).
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <numeric>
#include <random>
#include <vector>

#include "quadrille/core/run.hpp"
#include "quadrille/cut/detail/remainder.hpp"
#include "quadrille/graph/convert.hpp"
#include "quadrille/graph/detail/binary_terms.hpp"

namespace quadrille {

struct QpboOptions {
  /// QPBOP: tries both labels of each unlabelled variable, which proves more labels and raises the bound.
  bool probe = false;
  /// QPBOI: lowers the energy of the unlabelled part, in rounds. It ends after five that gain nothing.
  bool improve = false;
  int max_iterations = 100;  ///< Rounds of `improve`.
  /// Labels for what stays unlabelled; the result is never worse than these. By default each variable's cheaper one.
  Labels initial_labels = {};
  std::uint64_t seed = 0;
  int threads = 0;  ///< The search is sequential, whatever this says.
  double time_limit = infinity;
  ProgressCallback progress = {};
};

struct QpboSolution : Solution {
  /// For each variable its proved label, or -1. Some optimum agrees with all of them.
  Labels persistent;
};

namespace detail {

/// Everything that follows the first maximal flow.
class QpboFinish {
 public:
  using Energy = std::function<double(const Labels&)>;

  /// `solution.labels` holds the start.
  QpboFinish(QpboSolution& solution, Energy energy, const QpboOptions& options, Run& run)
      : solution_(solution), energy_(std::move(energy)), options_(options), run_(run) {}

  void label(const RoofDual& dual) {
    const Sides sides = dual.persistent();
    bool complete = true;
    for (FlowId v = 0; v < sides.size(); ++v) {
      complete = complete && sides[v] != undecided;
      if (sides[v] != undecided) solution_.labels[v] = solution_.persistent[v] = sides[v];
    }
    solution_.energy = energy_(solution_.labels);
    if (complete || !(options_.probe || options_.improve || solution_.energy == infinity)) return;

    Remainder rest(dual, sides);
    const FlowOutcome outcome = options_.probe ? rest.probe(stop_check("qpbop")) : rest.settle(stop_check("qpbo"));
    solution_.lower_bound = outcome == FlowOutcome::unbounded ? infinity : rest.dual().bound();
    if (outcome == FlowOutcome::unbounded) return;
    Sides current(rest.dual().size());
    for (FlowId v = 0; v < sides.size(); ++v) {
      const Literal image = rest.images()[v];
      if (image >> 1 == constant_node) {
        solution_.persistent[v] = static_cast<Label>(image & 1);
      } else {
        current[image >> 1] = solution_.labels[v] ^ (image & 1);
      }
    }
    if (options_.initial_labels.size() == 0) solution_.energy = infinity;  // so that the labels agree with the proofs
    offer(rest, current);
    if (outcome == FlowOutcome::maximal && !current.empty()) improve(rest, current);
  }

 private:
  [[nodiscard]] StopCheck stop_check(std::string_view stage) const {
    return [this, stage] {
      return !run_.proceed({.stage = stage,
                            .fraction = solution_.iterations / std::max(1.0, 1.0 * options_.max_iterations),
                            .iteration = solution_.iterations,
                            .energy = solution_.energy,
                            .lower_bound = solution_.lower_bound});
    };
  }

  /// Keeps a labelling of the remainder if it is no worse, and says whether it is better.
  bool offer(const Remainder& rest, const Sides& sides) {
    Labels labels(solution_.labels.size());
    for (Eigen::Index v = 0; v < labels.size(); ++v) {
      const Literal image = rest.images()[v];
      labels[v] = static_cast<Label>((image & 1) ^ (image >> 1 == constant_node ? 0 : sides[image >> 1]));
    }
    const double energy = energy_(labels);
    if (energy > solution_.energy) return false;
    solution_.labels = std::move(labels);
    return std::exchange(solution_.energy, energy) > energy;
  }

  /// Without `improve` it still runs one round, if that is what it takes to find a finite labelling.
  void improve(Remainder& rest, Sides& current) {
    constexpr int patience = 5;
    const StopCheck should_stop = stop_check("qpboi");
    std::mt19937_64 random(options_.seed);
    std::vector<FlowId> order(current.size());
    std::iota(order.begin(), order.end(), 0);
    FlowSearch<double> flow;
    for (int idle = 0; idle < patience && !meets_bound(solution_.energy, solution_.lower_bound); ++idle) {
      if (solution_.energy < infinity && (!options_.improve || solution_.iterations >= options_.max_iterations)) {
        if (options_.improve) solution_.stop = Stop::iterations;
        return;
      }
      if (should_stop()) return;
      std::shuffle(order.begin(), order.end(), random);
      flow = rest.dual().flow();
      const FlowOutcome outcome = force_in_turn(flow, order, current, should_stop);
      if (outcome == FlowOutcome::unbounded) solution_.lower_bound = infinity;
      if (outcome != FlowOutcome::maximal) return;
      ++solution_.iterations;
      for (FlowId v = 0; v < current.size(); ++v) current[v] = flow.side(v) == undecided ? current[v] : flow.side(v);
      if (offer(rest, current)) idle = -1;
    }
  }

  QpboSolution& solution_;
  Energy energy_;
  const QpboOptions& options_;
  Run& run_;
};

template <Cost T>
void load_terms(const FactorGraph<T>& graph, RoofDual& dual) {
  require_binary(graph, "qpbo", "trws or expansion");
  std::size_t edges = 0;
  for (std::size_t b = 0; b < graph.batch_count(); ++b) {
    const Batch<T> batch = graph.batch(b);
    if (batch.potential.arity() > 2 && !batch.switched_off()) {
      fail<Unsupported>("qpbo takes factors on at most two variables, not ",
                        describe(batch.first_factor, batch.potential),
                        ": transform the graph with type1, type2 or selector, or use trws");
    }
    edges += batch.potential.arity() == 2 ? batch.size : 0;
  }
  require_within(static_cast<double>(edges), max_edges / 2, "pairwise factors for qpbo");
  dual.reset(graph.variable_count(), edges);
  for (std::size_t b = 0; b < graph.batch_count(); ++b) {
    const Batch<T> batch = graph.batch(b);
    if (batch.potential.arity() <= 2) add_small_batch(batch, dual);
  }
}

template <Cost T>
void load_terms(const Qpbf<T>& graph, RoofDual& dual) {
  require_within(static_cast<double>(graph.term_count()), max_edges / 2, "pairwise terms for qpbo");
  dual.reset(graph.variable_count(), graph.term_count());
  graph.for_each_term([&](Variable u, Variable v, const PairCosts& costs) { dual.add_pairwise(u, v, costs); });
}

template <class G>
concept Cuttable = Graph<G> && requires(const G& graph, RoofDual& dual) { load_terms(graph, dual); };

}  // namespace detail

/// QPBO on a `FactorGraph` or a `Qpbf`, keeping its flow. Change the graph's unaries and `run` again: the work is then
/// a pass over the graph, plus the flow that has to move. The graph must outlive the solver.
template <detail::Cuttable G>
class Qpbo {
 public:
  explicit Qpbo(const G& graph) : graph_(&graph) {}
  explicit Qpbo(const G&& graph) = delete;

  /// See `qpbo`.
  QpboSolution run(const QpboOptions& options = {}) {
    detail::Run clock(options);
    detail::require(options.max_iterations >= 0, "max_iterations must be at least 0, not ", options.max_iterations);
    if (options.initial_labels.size() > 0) (void)graph_->energy(options.initial_labels);
    QpboSolution solution;
    solution.methods = {options.probe ? "qpbop" : "qpbo"};
    if (options.improve) solution.methods.emplace_back("qpboi");

    const auto should_stop = [&] { return !clock.proceed({.stage = "qpbo"}); };
    detail::FlowOutcome outcome = solve(solution, should_stop);
    // A flow far larger than this one has left its rounding in the residuals.
    if (peak_ > 1e4 * std::max(1.0, std::abs(solution.lower_bound))) {
      loaded_ = {-1, 0};
      outcome = solve(solution, should_stop);
    }
    peak_ = std::max(peak_, std::abs(solution.lower_bound));

    if (options.initial_labels.size() > 0) solution.labels = options.initial_labels;
    solution.persistent.setConstant(graph_->variable_count(), -1);
    const auto energy = [&](const Labels& labels) { return graph_->energy(labels); };
    if (outcome == detail::FlowOutcome::maximal) detail::QpboFinish(solution, energy, options, clock).label(dual_);
    if (outcome == detail::FlowOutcome::stopped) solution.energy = energy(solution.labels);
    if (solution.lower_bound == infinity) solution.persistent.setConstant(-1);
    detail::judge(solution);
    clock.finish(solution);
    return solution;
  }

 private:
  [[nodiscard]] std::pair<Variable, std::size_t> structure() const {
    if constexpr (requires { graph_->term_count(); }) {
      return {graph_->variable_count(), graph_->term_count()};
    } else {
      return {graph_->variable_count(), graph_->factor_count()};
    }
  }

  void load() {
    detail::load_terms(*graph_, dual_);
    dual_.merge_parallel_edges();
    from_terms_.resize(dual_.size());
    for (detail::FlowId v = 0; v < dual_.size(); ++v) from_terms_[v] = dual_.flow().network().terminal(v).cost;
    constant_ = dual_.constant();
    loaded_ = structure();
    peak_ = 0;
  }

  /// Brings the network up to date and solves it. Sets the bound, and the labels to the cheaper unaries.
  template <class Stop>
  detail::FlowOutcome solve(Solution& solution, const Stop& should_stop) {
    if (loaded_ != structure()) load();
    dual_.set_constant(constant_ + graph_->constant());
    solution.labels.resize(graph_->variable_count());
    solution.lower_bound = infinity;
    for (Variable v = 0; v < graph_->variable_count(); ++v) {
      const auto [cost0, cost1] = detail::binary_unary(*graph_, v);
      const std::array<double, 2> costs = {from_terms_[v][0] + cost0, from_terms_[v][1] + cost1};
      if (costs[0] == infinity && costs[1] == infinity) return detail::FlowOutcome::unbounded;
      if (costs != dual_.flow().network().terminal(v).cost) dual_.flow().costs(v) = costs;
      solution.labels[v] = cost1 < cost0 ? 1 : 0;
    }
    const detail::FlowOutcome outcome = dual_.flow().solve(should_stop);
    if (outcome != detail::FlowOutcome::unbounded) solution.lower_bound = dual_.bound();
    return solution.lower_bound == infinity ? detail::FlowOutcome::unbounded : outcome;
  }

  const G* graph_;
  detail::RoofDual dual_;
  std::vector<std::array<double, 2>> from_terms_;  // what the pairwise terms add to the unaries
  double constant_ = 0;
  double peak_ = 0;  // the largest bound since the network was built
  std::pair<Variable, std::size_t> loaded_ = {-1, 0};
};

/// Roof duality, by one maximum flow in `double`. A submodular energy, or one that becomes so when labels are swapped,
/// is solved exactly; of any other, part is labelled. The labels are finite whenever some labelling is.
///
/// Before any work it throws `Unsupported` for more than two labels or a factor on more than two variables (see
/// `to_qpbf`), and `InvalidInput` for `initial_labels` that do not fit.
template <Graph G>
[[nodiscard]] QpboSolution qpbo(const G& graph, const QpboOptions& options = {}) {
  if constexpr (detail::Cuttable<G>) {
    return Qpbo<G>(graph).run(options);
  } else {
    return qpbo(detail::as_factor_graph(graph), options);
  }
}

}  // namespace quadrille
