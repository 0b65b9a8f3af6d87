// The definition of `joint_marginals`.
#pragma once

#include "quadrille/elimination/detail/partial_sum.hpp"
#include "quadrille/elimination/detail/scope_marginals.hpp"
#include "quadrille/elimination/exact.hpp"
#include "quadrille/solve/detail/queries/common.hpp"
#include "quadrille/solve/joint_marginals.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// The joint of a set by one elimination that keeps it. It is empty if that takes more than `operations` or does not
/// fit the memory, and if Z is 0. Throws `Stopped` when the run ends.
QUADRILLE_ON_DEMAND
std::vector<double> joint_by_elimination(TableModel model, Scope set, double operations, std::uint64_t seed, Run& run) {
  const std::vector<int> all_counts = model.labels;
  std::vector<int> kept(set.begin(), set.end());
  std::sort(kept.begin(), kept.end());
  Simplification simplified(std::move(model), kept, run);
  if (simplified.infeasible()) return {};
  for (std::size_t k = 0; k < kept.size(); ++k) kept[k] = simplified.survivor(set[k]);

  const Structure structure = structure_of(simplified.model(), &run);
  const int summed = structure.size() - static_cast<int>(kept.size());
  const OrderBudget budget{std::min(OrderBudget().effort, operations / 8), 1024 * operations};
  const PartialOrder fixed = order_with_fixed(structure, kept, seed, budget, run);
  if (fixed.operations > operations) return {};
  const PartialOrder order = order_with_free(structure, fixed.variables, summed, run);
  const double entries = entries_over(structure.labels, kept);
  const double bytes = order.bytes + 3 * sizeof(double) * entries;
  if (order.operations + 40 * entries > operations || charged(bytes) > run.memory_left()) return {};

  const TableModel ordered = renumbered(simplified.take_model(), order.variables, &run);
  WorkMeter meter(run, "exact", order.operations + entries);
  const PartialSum sum(ordered, summed, infinity, meter);
  DenseTable joint = contract(ordered.labels, list_of(sum.tables()), variable_range(summed, ordered.size()), 1, meter);
  if (sum.constant() == infinity || joint.all_forbidden()) return {};
  std::vector<int> counts = simplified.survivors();
  for (int& count : counts) count = all_counts[count];
  return OriginalLabels(simplified, std::move(counts)).marginal(kept, kept, probabilities_of(joint));
}

/// Finds the joints that elimination can give, then the marginals, and then the other joints by the chain rule.
template <Cost T>
class JointSolver {
 public:
  /// All that it is given must outlive it.
  JointSolver(const FactorGraph<T>& graph, std::span<const std::vector<Variable>> sets, const QueryOptions& options,
              Run& run)
      : graph_(graph), sets_(sets), options_(options), run_(run) {}

  [[nodiscard]] JointMarginals solve() && {
    Report eliminations;
    std::vector<std::vector<double>> joints = eliminate_sets(eliminations);
    for (std::size_t k = 0; k < sets_.size(); ++k) calls_left_ += joints[k].empty() ? calls_for(sets_[k]) : 0;
    const double began = run_.seconds();
    static_cast<Partition&>(result_) = marginals_of(graph_, std::max(0.4, 1 / (1 + calls_left_)) * run_.seconds_left());
    if (result_.status == Status::exact) exact_seconds_ = run_.seconds() - began;
    note_step(result_, eliminations);
    const bool finished = try_to_finish([&] {
      for (std::size_t k = 0; k < sets_.size() && is_usable(result_); ++k) {
        if (joints[k].empty()) joints[k] = joint_by_chain_rule(sets_[k]);
      }
    });
    result_.joints = std::move(joints);
    if (!finished) result_.status = Status::unreliable;
    if (!is_usable(result_)) {
      result_.joints.clear();
      result_.marginals.clear();
    }
    settle_skipped(result_);
    run_.finish(result_);
    return std::move(result_);
  }

 private:
  /// For the chain rule. The marginal of the variable with the most labels comes last, in one call.
  [[nodiscard]] std::vector<int> chain_of(Scope set) const {
    std::vector<int> chain = variable_range(0, static_cast<int>(set.size()));
    sort_by(chain, [&](int position) { return graph_.label_count(set[position]); });
    return chain;
  }

  /// The most calls of `marginals` that the chain rule makes for a set.
  [[nodiscard]] double calls_for(Scope set) const {
    const std::vector<int> chain = chain_of(set);
    double calls = 0;
    double labellings = 1;
    for (std::size_t k = 0; k + 1 < chain.size(); ++k) {
      labellings *= graph_.label_count(set[chain[k]]);
      calls += labellings;
    }
    return calls;
  }

  [[nodiscard]] Partition marginals_of(const FactorGraph<T>& graph, double seconds) {
    Run part(run_, options_.only_exact ? infinity : seconds);
    if (!options_.only_exact) return run_marginals(graph, sum_options_of(options_), part);
    const ExactOptions exact{
        .marginals = true, .order = {.seed = options_.seed}, .memory_limit = options_.memory_limit};
    return run_exact_partition(graph, exact, part);
  }

  /// The joints that elimination can give in half of the time. The others are empty.
  [[nodiscard]] std::vector<std::vector<double>> eliminate_sets(Report& report) {
    std::vector<std::vector<double>> joints(sets_.size());
    Run share(run_, run_.seconds_left() / 2);
    for (std::size_t k = 0; k < sets_.size(); ++k) {
      const auto sets_left = static_cast<double>(sets_.size() - k);
      const auto cost = [&] {
        const Estimate tables = cost_of_tables(graph_, 1);
        return Estimate{2 * sets_left * tables.seconds, tables.bytes};
      };
      const auto eliminate = [&] {
        const Run::Reservation held(share, cost().bytes);
        const double operations = operations_within(share, 0.7 / sets_left);
        joints[k] = joint_by_elimination(tabulate(graph_, Query::sum, infinity, &share), sets_[k], operations,
                                         options_.seed, share);
        if (!joints[k].empty()) note_method(report, "exact");
      };
      if (sets_[k].size() > 1) attempt("exact", cost, eliminate, share, report);
    }
    return joints;
  }

  [[nodiscard]] std::vector<double> joint_by_chain_rule(Scope set) {
    if (set.size() == 1) return result_.marginals[set[0]];
    run_.check();
    note_method(result_, "conditioning");
    Shape shape;
    for (const Variable v : set) shape.push_back(graph_.label_count(v));
    Chain chain{set, chain_of(set), shape, ConditionedGraph(graph_, run_),
                std::vector<double>(static_cast<std::size_t>(labelling_count(shape)))};
    const std::vector<double> first = result_.marginals[set[chain.positions[0]]];
    expand(chain, 0, first, 0, 1);
    // An estimate may have given weight to a labelling that is forbidden.
    const double total = std::accumulate(chain.joint.begin(), chain.joint.end(), 0.0);
    if (total == 0) result_.status = Status::unreliable;
    for (double& probability : chain.joint) probability /= total;
    return std::move(chain.joint);
  }

  struct Chain {
    Scope set;
    std::vector<int> positions;  ///< In the set, in the order in which they are fixed.
    Shape shape;
    ConditionedGraph<T> graph;
    std::vector<double> joint;
  };

  /// The variables before `depth` are fixed, which has that `probability` and leads to `place` in the joint. `marginal`
  /// is of the next one, given those.
  // NOLINTNEXTLINE(misc-no-recursion): the depth is the size of the set
  void expand(Chain& chain, std::size_t depth, std::span<const double> marginal, std::size_t place,
              double probability) {
    const int position = chain.positions[depth];
    const auto stride = static_cast<std::size_t>(labelling_count(std::span(chain.shape).subspan(position + 1)));
    for (Label label = 0; label < chain.shape[position] && is_usable(result_); ++label) {
      if (depth + 1 == chain.set.size()) {
        chain.joint[place + label * stride] = probability * marginal[label];
      } else if (marginal[label] > 0) {
        chain.graph.fix(chain.set[position], label);
        const std::vector<double> next = conditional(*chain.graph, chain.set[chain.positions[depth + 1]]);
        if (!next.empty()) expand(chain, depth + 1, next, place + label * stride, probability * marginal[label]);
      }
    }
    chain.graph.release(chain.set[position]);
  }

  /// Empty if there is none. Where the first marginals were exact, a call has the time that those took, and more.
  [[nodiscard]] std::vector<double> conditional(const FactorGraph<T>& graph, Variable variable) {
    run_.check();
    const double share = run_.seconds_left() / std::max(1.0, calls_left_--);
    Partition sum = marginals_of(graph, std::max(share, 4 * exact_seconds_));
    note_step(result_, sum);
    if (sum.stop != Stop::converged) result_.stop = sum.stop;
    if (!is_proved(sum)) result_.status = sum.status;
    return is_usable(sum) ? std::move(sum.marginals[variable]) : std::vector<double>();
  }

  const FactorGraph<T>& graph_;
  std::span<const std::vector<Variable>> sets_;
  const QueryOptions& options_;
  Run& run_;
  double calls_left_ = 0;
  double exact_seconds_ = 0;  // That the first marginals took, if they are exact.
  JointMarginals result_;
};

template <Cost T>
JointMarginals run_joint_marginals(const FactorGraph<T>& graph, std::span<const std::vector<Variable>> sets,
                                   const QueryOptions& options, Run& run) {
  double bytes = 0;
  for (const Scope set : sets) {
    require(!set.empty(), "a joint needs at least 1 variable");
    std::string name = "the joint of ";
    for (std::size_t k = 0; k < set.size() && k <= 40; ++k)
      name += text(k > 0 ? "," : "", k < 40 ? text(set[k]) : "...");
    check_query_variables(name, set, graph.variable_count(), options.evidence);
    double entries = 1;
    for (const Variable v : set) entries *= graph.label_count(v);
    require_within(static_cast<double>(set.size()), limits::table_arity, "variables of ", name);
    require_within(entries, limits::table_entries, "entries of ", name);
    bytes += sizeof(double) * entries;
    run.require_memory(charged(bytes), name);
  }
  const Run::Reservation held(run, charged(bytes));
  const ObservedGraph observed(graph, options, run);
  return JointSolver<T>(*observed, sets, options, run).solve();
}

}  // namespace quadrille::detail::QUADRILLE_ISA
