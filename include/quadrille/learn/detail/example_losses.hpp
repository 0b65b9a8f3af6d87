// The losses of labelled examples, and their gradients in the weights.
#pragma once

#include <map>

#include "quadrille/learn/detail/weight_descent.hpp"
#include "quadrille/learn/weights.hpp"
#include "quadrille/solve/detail/queries/factor_means.hpp"
#include "quadrille/solve/minimize.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Runs `action`, and names the example in any error that it throws.
inline void about_example(std::size_t index, FunctionRef<void()> action) {
  try {
    action();
  } catch (const LimitExceeded& error) {
    fail<LimitExceeded>("example ", index, ": ", error.what());
  } catch (const Unsupported& error) {
    fail<Unsupported>("example ", index, ": ", error.what());
  } catch (const InvalidInput& error) {
    fail("example ", index, ": ", error.what());
  }
}

/// The energy of one labelling, as a linear function of the weights.
struct TermValues {
  double rest = 0;
  std::vector<double> terms;

  [[nodiscard]] double at(std::span<const double> weights) const { return rest + weight_product(terms, weights); }
};

/// Throws `InvalidInput`, with the place, if the labels are forbidden; and `Stopped` when the run ends.
QUADRILLE_ON_DEMAND
TermValues term_values(const WeightedEnergy& energy, const Labels& labels, Run& run) {
  const FactorGraph<double>& graph = energy.graph();
  std::vector<double> costs(graph.batch_count());
  std::vector<Label> own;
  for (std::size_t b = 0; b < costs.size(); ++b) {
    const Batch<double> batch = graph.batch(b);
    own.resize(batch.potential.shape().size());
    for (std::size_t k = 0; k < batch.size; ++k) {
      if (batch.weight(k) == 0) continue;
      run.tick(20.0 * static_cast<double>(own.size()));
      for (std::size_t i = 0; i < own.size(); ++i) own[i] = labels[batch.variable(k, i)];
      const double cost = batch.cost(k, own);
      if (cost == infinity) fail("its labels are forbidden by ", describe(batch.first_factor + k, batch.potential));
      costs[b] += batch.weight(k) * cost;
    }
  }
  TermValues values{graph.constant(), {}};
  for (const EnergyTerm& term : energy.terms()) {
    double& value = values.terms.emplace_back();
    for (const std::size_t b : term.batches) value += std::exchange(costs[b], 0);
    for (Variable v = 0; v < graph.variable_count() && term.unaries.size() > 0; ++v)
      value += term.unaries.span()[graph.label_start(v) + labels[v]];
  }
  for (const double cost : costs) values.rest += cost;
  for (Variable v = 0; v < graph.variable_count(); ++v) {
    require(graph.unary(v, labels[v]) < infinity, "its label ", labels[v], " of variable ", v, " is forbidden");
    values.rest += graph.unary(v, labels[v]);
  }
  require(values.rest < infinity, "its labels are forbidden, as are all");
  return values;
}

/// About the variance of each term under uniform labels, if its factors were independent.
QUADRILLE_ON_DEMAND
std::vector<double> term_variances(const WeightedEnergy& energy) {
  const FactorGraph<double>& graph = energy.graph();
  const auto spread_of = [](std::span<const double> costs) {
    Extremes extremes;
    for (const double cost : costs) extremes.include(cost < infinity ? Extremes{cost, cost} : Extremes{});
    return std::max(0.0, extremes.high - extremes.low);
  };
  std::vector<double> variances;
  for (const EnergyTerm& term : energy.terms()) {
    double& variance = variances.emplace_back();
    for (const std::size_t b : term.batches) {
      const Batch<double> batch = graph.batch(b);
      const CostRange range = description(batch.potential).range;
      const bool small = batch.potential.is_table() || labelling_count(batch.potential.shape()) <= always_listed;
      const double spread =
          small && !batch.compares_values() ? spread_of(batch.potential.tabulate()) : range.high - range.low;
      for (std::size_t k = 0; k < batch.size; ++k)
        variance += std::pow(batch.weight(k) * (spread > 0 ? spread : 1) / 2, 2);
    }
    for (Variable v = 0; v < graph.variable_count() && term.unaries.size() > 0; ++v)
      variance += std::pow(spread_of(term.unaries.span().subspan(graph.label_start(v), graph.label_count(v))) / 2, 2);
  }
  return variances;
}

/// The summed loss of some examples as a function of the weights, by one inference for each evaluation and example.
/// Members throw `Stopped` when the run ends, and errors that name the example. All that it is given must outlive it.
QUADRILLE_ON_DEMAND
class ExampleLosses {
 public:
  ExampleLosses(std::span<const LabelledExample> examples, const WeightOptions& options, Run& run, Report& report)
      : examples_(examples), options_(options), run_(run), report_(report) {
    std::map<const FactorGraph<double>*, std::size_t> group_of;
    truths_.resize(examples.size());
    for (std::size_t i = 0; i < examples.size(); ++i) {
      about_example(i, [&] { truths_[i] = term_values(examples[i].energy, examples[i].labels, run); });
      const auto [known, fresh] = group_of.try_emplace(&examples[i].energy.graph(), groups_.size());
      if (fresh) groups_.push_back({i});
      ++groups_[known->second].count;
    }
    // Exact elimination must be quick, and leave time for some dozens of iterations.
    const double for_all = std::min(0x1p31, operations_within(run, 1.0 / 40));
    exact_operations_ = std::min(0x1p28, for_all / static_cast<double>(groups_.size()));
  }

  /// A guess at the curvature of the loss along each weight. It is above 0.
  [[nodiscard]] std::vector<double> curvatures() const {
    std::vector<double> totals(truths_[0].terms.size());
    for (const Group& group : groups_) {
      run_.check();
      const std::vector<double> variances = term_variances(examples_[group.first].energy);
      for (std::size_t k = 0; k < totals.size(); ++k) totals[k] += group.count * variances[k];
    }
    for (double& total : totals) total = total > 0 && total < infinity ? total : 1;
    return totals;
  }

  [[nodiscard]] LossAt at(const std::vector<double>& weights) {
    LossAt loss{weights, 0, std::vector<double>(weights.size())};
    for (const TermValues& truth : truths_) {
      loss.value += truth.at(weights);
      for (std::size_t k = 0; k < weights.size(); ++k) loss.gradient[k] += truth.terms[k];
    }
    if (options_.loss == Loss::likelihood) {
      for (Group& group : groups_) about_example(group.first, [&] { add_log_z(group, loss); });
    } else {
      for (std::size_t i = 0; i < examples_.size(); ++i) about_example(i, [&] { add_rival(examples_[i], loss); });
    }
    return loss;
  }

 private:
  /// The examples that share an energy.
  struct Group {
    std::size_t first;
    double count = 0;
    bool exact = true;  ///< Until elimination has proved too costly.
  };

  [[nodiscard]] double copy_bytes(const WeightedEnergy& energy) const {
    run_.check();
    const double bytes =
        graph_copy_bytes(energy.graph()) +
        charged(8.0 * static_cast<double>(energy.graph().total_labels() + energy.graph().factor_count()));
    run_.require_memory(bytes, "a copy of its graph");
    return bytes;
  }

  /// The derivative of ln Z is minus the mean of each term.
  void add_log_z(Group& group, LossAt& loss) {
    const WeightedEnergy& energy = examples_[group.first].energy;
    const Run::Reservation held(run_, copy_bytes(energy));
    const FactorGraph<double> graph = energy.at(loss.weights);
    FactorMeans means;
    const Partition sum = infer(graph, group, means);
    if (!is_usable(sum)) {
      loss.value = infinity;
      return;
    }
    loss.value += group.count * sum.log_z;
    const std::vector<double> costs = costs_by_batch(graph, means.costs);
    for (std::size_t k = 0; k < loss.weights.size(); ++k) {
      const EnergyTerm& term = energy.terms()[k];
      double mean = 0;
      for (const std::size_t b : term.batches) mean += costs[b] / loss.weights[k];
      require<Unsupported>(!std::isnan(mean), "term ", k,
                           " has a wide mixture, whose mean cost is not known: use Loss::margin");
      for (Variable v = 0; v < graph.variable_count() && term.unaries.size() > 0; ++v)
        mean += weight_product(sum.marginals[v], term.unaries.span().subspan(graph.label_start(v)));
      loss.gradient[k] -= group.count * mean;
    }
  }

  [[nodiscard]] Partition infer(const FactorGraph<double>& weighted, Group& group, FactorMeans& means) {
    const PlainGraph graph(weighted, run_.memory_left());
    const Run::Reservation held(run_, graph.bytes());
    Partition sum;
    const auto eliminate = [&] {
      means.costs.assign(weighted.factor_count(), 0);
      const double like_bp = 1e4 * static_cast<double>(weighted.variable_count() + weighted.factor_count());
      (void)find_exact_means(*graph, std::max(exact_operations_, like_bp), options_.seed, run_, sum, means);
    };
    if (group.exact) attempt("exact", [] { return Estimate{}; }, eliminate, run_, report_);
    group.exact = is_proved(sum);
    if (!group.exact) {
      run_.check();
      means.costs.assign(weighted.factor_count(), 0);
      find_bp_means(*graph, run_, sum, means);
      if (sum.stop == Stop::time) throw Stopped();
    }
    for (const std::string& method : sum.methods) note_method(report_, method);
    return sum;
  }

  /// The rival is the labelling of least energy less its count of wrong labels.
  void add_rival(const LabelledExample& example, LossAt& loss) {
    const Run::Reservation held(run_, copy_bytes(example.energy));
    FactorGraph<double> graph = example.energy.at(loss.weights);
    for (Variable v = 0; v < graph.variable_count(); ++v) graph.add_unary(v, example.labels[v], 1);
    // A search for a proof must leave time for the other examples, and for further iterations.
    Run share(run_, std::max(0.05, run_.seconds_left() / (20 * static_cast<double>(examples_.size()))));
    const Solution rival =
        run_minimize(graph, {.gap = 1e-6, .initial_labels = example.labels, .seed = options_.seed}, share);
    run_.check();
    require<LimitExceeded>(is_usable(rival), overflow_refusal);
    for (const std::string& method : rival.methods) note_method(report_, method);
    const TermValues values = term_values(example.energy, rival.labels, run_);
    loss.value += static_cast<double>((rival.labels != example.labels).count()) - values.at(loss.weights);
    for (std::size_t k = 0; k < values.terms.size(); ++k) loss.gradient[k] -= values.terms[k];
  }

  std::span<const LabelledExample> examples_;
  const WeightOptions& options_;
  Run& run_;
  Report& report_;
  std::vector<TermValues> truths_;
  std::vector<Group> groups_;
  double exact_operations_;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
