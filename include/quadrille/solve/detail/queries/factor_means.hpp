// The two ways to the marginal and the mean cost of every factor: exact elimination, and the beliefs of BP.
// Both throw `Stopped` when the run ends.
#pragma once

#include "quadrille/elimination/detail/scope_marginals.hpp"
#include "quadrille/passing/detail/structured_sums.hpp"
#include "quadrille/passing/detail/sum_product_impl.hpp"
#include "quadrille/solve/detail/queries/common.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// For each factor. `tables` is empty if none are wanted.
struct FactorMeans {
  std::vector<std::vector<double>> tables;
  std::vector<double> costs;  ///< With the weight.
};

/// A potential with more labellings is listed only if it has no sparse form.
inline constexpr double always_listed = 1 << 10;

/// Whether the factors of a batch get a table of marginals.
template <Cost T>
[[nodiscard]] bool is_listed(const Batch<T>& batch) {
  const double entries = labelling_count(batch.potential.shape());
  if (batch.potential.is_table() || entries <= always_listed) return true;
  if (entries > limits::enumeration || description(batch.potential).polynomial != nullptr) return false;
  return !has_star(batch, Query::sum);
}

/// A label without probability adds nothing, even if it is forbidden.
[[nodiscard]] inline double mean_cost_under(std::span<const double> probabilities, std::span<const double> costs) {
  double mean = 0;
  for (std::size_t i = 0; i < costs.size(); ++i) mean += probabilities[i] > 0 ? probabilities[i] * costs[i] : 0;
  return mean;
}

/// A graph whose wide polynomials are switched off, and follow its other factors as monomials. Unlike
/// `split_polynomials` it keeps the numbers of the factors. It copies only where there are any.
template <Cost T>
class MonomialGraph {
 public:
  MonomialGraph(const FactorGraph<T>& graph, Parities parities, Run& run) : graph_(graph) {
    for (std::size_t b = 0; b < graph.batch_count(); ++b) {
      const Batch<T> batch = graph.batch(b);
      const FourierPotential* polynomial = polynomial_to_split(batch.potential, parities);
      if (polynomial == nullptr || is_listed(batch)) continue;
      double links = 0;
      for (const Monomial& term : polynomial->terms())
        links += static_cast<double>(batch.size * (term.variables.size() + 1));
      bytes_ += 64 * links + (copy_ ? 0 : graph_copy_bytes(graph));
      run.require_memory(bytes_, "splitting the fourier factors into monomials");
      if (!copy_) copy_.emplace(graph);
      for (const Monomial& term : polynomial->terms()) add_monomial(*copy_, batch, term, parities);
      copy_->set_weight(b, 0);
      owners_.resize(copy_->factor_count() - graph.factor_count(), batch.first_factor);
    }
    held_.emplace(run, bytes_);
  }

  [[nodiscard]] const FactorGraph<T>& operator*() const { return copy_ ? *copy_ : graph_; }

  /// Takes in the marginal of one of its factors, if it has one, and its mean cost. That of a monomial goes to the
  /// first factor of its polynomial's batch.
  void record(std::size_t factor, std::vector<double> marginal, double cost, FactorMeans& means) const {
    means.costs[factor < graph_.factor_count() ? factor : owners_[factor - graph_.factor_count()]] += cost;
    if (factor < means.tables.size()) means.tables[factor] = std::move(marginal);
  }

 private:
  const FactorGraph<T>& graph_;
  std::optional<FactorGraph<T>> copy_;
  std::vector<std::size_t> owners_;
  double bytes_ = 0;
  std::optional<Run::Reservation> held_;
};

/// A graph as tables, and for each factor that is switched on a scope whose marginal gives its mean cost.
QUADRILLE_ON_DEMAND
class CostReadings {
 public:
  /// The factor's mean cost is its weight times the mean of `costs`.
  struct Reading {
    std::size_t factor, costs;
    double weight;
    bool listed;  ///< Whether the marginal is the factor's own table.
  };

  /// Throws `LimitExceeded` for a factor that has no form as tables.
  template <Cost T>
  CostReadings(const FactorGraph<T>& graph, Run& run)
      : model(tabulate(without_factors<T>(graph), Query::sum, infinity, &run)) {
    std::vector<Variable> buffer;
    for (std::size_t b = 0; b < graph.batch_count(); ++b) {
      const Batch<T> batch = graph.batch(b);
      if (batch.switched_off()) continue;
      const TableForm form = table_form(batch, Query::sum);
      const Star star = form.kind == TableForm::Kind::star ? star_of(batch.potential, Query::sum) : Star();
      const Description& known = description(batch.potential);
      if (form.kind == TableForm::Kind::table) costs.push_back(batch.potential.tabulate());
      for (std::size_t k = 0; k < batch.size; ++k) {
        if (batch.weight(k) == 0) continue;
        run.tick(100 * form.tables + 2 * form.entries);
        add_factor(form.kind, star, known, batch.scope(k, buffer), batch.weight(k));
        readings.push_back({batch.first_factor + k, costs.size() - 1, batch.weight(k), is_listed(batch)});
      }
    }
  }

  TableModel model;
  Lists<> scopes;
  std::vector<Reading> readings;  ///< One for each scope.
  std::vector<std::vector<double>> costs;

 private:
  // In a sparse form the last table is on the selector, or on the last state, and holds all finite costs.
  void add_factor(TableForm::Kind form, const Star& star, const Description& known, Scope scope, double weight) {
    if (form == TableForm::Kind::table) {
      model.tables.push_back({{scope.begin(), scope.end()}, costs.back()});
      for (double& cost : model.tables.back().costs) cost *= weight;
    } else if (form == TableForm::Kind::automaton) {
      add_automaton(model, *known.patterns, scope, weight, false);
      costs.push_back(model.tables.back().costs);
      for (double& cost : costs.back()) cost /= weight;
    } else {
      add_star(model, star, scope, weight, false);
      costs.push_back(selector_costs(star, weight));
      if (known.kind == Description::Kind::mixture)
        std::ranges::fill(costs.back(), std::numeric_limits<double>::quiet_NaN());
    }
    scopes.push_back(model.tables.back().scope);
  }

  // The mean cost is the derivative of -ln Z by the weight w. A function that overlaps the background b has the term
  // exp(-w offset) - exp(-w b), and this is the derivative of -ln of that.
  [[nodiscard]] static std::vector<double> selector_costs(const Star& star, double weight) {
    std::vector<double> slopes;
    slopes.reserve(star.functions.size());
    for (const Envelope::Function& function : star.functions) {
      const double below = star.background - function.offset;
      slopes.push_back(function.offset - (below > 0 && below < infinity ? below / std::expm1(weight * below) : 0));
    }
    return slopes;
  }
};

/// Fills in `means`, the marginals and log Z, if exact elimination takes at most `operations`. Returns whether it did.
/// Throws `LimitExceeded` if it does not fit the memory.
template <Cost T>
bool find_exact_means(const FactorGraph<T>& graph, double operations, std::uint64_t seed, Run& run, Partition& result,
                      FactorMeans& means) {
  const double bytes = cost_of_tables(graph, 3).bytes;
  run.require_memory(bytes, "exact elimination, for the factors as tables alone,");
  const Run::Reservation held(run, bytes);
  const MonomialGraph split(graph, Parities::chained, run);
  CostReadings<> tables(*split, run);
  ScopeMarginals elimination(std::move(tables.model), tables.scopes, run);
  const ExactPlan* plan = elimination.plan(operations, seed);
  if (plan == nullptr || plan->operations > operations) return false;
  run.require_memory(charged(plan->bytes), "exact elimination");
  ExactAnswer answer = elimination.solve([&](int k, std::vector<double> marginal) {
    const auto [factor, costs, weight, listed] = tables.readings[k];
    const double cost = weight * mean_cost_under(marginal, tables.costs[costs]);
    split.record(factor, listed ? std::move(marginal) : std::vector<double>(), cost, means);
  });
  note_method(result, "exact");
  set_exact(result, -answer.cost);
  result.marginals = std::move(answer.marginals);
  if (answer.cost < infinity) result.marginals.resize(graph.variable_count());
  return true;
}

/// The belief of a factor whose potential has these `costs`, from the costs `in` that it receives. Empty if that
/// forbids every labelling.
QUADRILLE_ON_DEMAND
std::vector<double> factor_belief(std::span<const Label> shape, std::span<const double> costs, double weight,
                                  std::span<const double> in) {
  std::vector<double> totals(costs.size());
  std::size_t filled = 1;
  for (std::size_t position = shape.size(); position-- > 0; filled *= shape[position]) {
    const std::span<const double> own = in.last(shape[position]);
    in = in.first(in.size() - own.size());
    for (std::size_t label = own.size(); label-- > 0;) {
      for (std::size_t i = 0; i < filled; ++i) totals[label * filled + i] = totals[i] + own[label];
    }
  }
  for (std::size_t i = 0; i < costs.size(); ++i) totals[i] += weight * costs[i];
  return std::ranges::min(totals) < infinity ? distribution_of(totals) : std::vector<double>();
}

/// The mean cost under a belief that is too wide to list: the weight times the derivative, by the weight, of -ln of
/// the belief's sum. The differences are one-sided, since the weight may be next to 0.
template <Cost T>
[[nodiscard]] double mean_cost_by_messages(const Factor<T>& factor, std::span<const double> in) {
  const Description& known = description(factor.potential);
  if (known.kind == Description::Kind::mixture) return std::numeric_limits<double>::quiet_NaN();
  const double reach = known.range.high - known.range.low;
  const double step = 1e-5 * std::max<double>(factor.weight, reach > 0 ? 1 / reach : 1);
  std::vector<double> out(in.size());
  const auto total_at = [&](int steps) {
    sum_messages_of(factor.potential, factor.weight + steps * step, in, out);
    double total = infinity;
    for (Label l = 0; l < factor.potential.label_count(0); ++l) total = SumProduct::merge(total, in[l] + out[l]);
    return total;
  };
  return factor.weight * (4 * total_at(1) - 3 * total_at(0) - total_at(2)) / (2 * step);
}

/// Fills in `means`, the marginals and the Bethe estimate from the beliefs of BP, whether it has converged or not.
/// Throws `LimitExceeded` if BP does not take the graph.
template <Cost T>
void find_bp_means(const FactorGraph<T>& original, Run& run, Partition& result, FactorMeans& means) {
  const MonomialGraph split(original, Parities::whole, run);
  const FactorGraph<T>& graph = *split;
  require_messages<SumProduct>(graph);
  run.require_memory(sum_product_bytes(graph, true), "bp");
  note_method(result, "bp");
  run.begin("bp");
  BpEngine<SumProduct, T> engine(graph, run);
  Run share(run, 0.8 * run.seconds_left());
  settle(engine, {}, share, result);
  if (share.expired()) result.stop = Stop::time;
  result.log_z = bethe_log_z(engine, run);
  if (result.log_z == -infinity) return set_exact(result, -infinity);

  std::vector<bool> listed(graph.factor_count());
  for (std::size_t b = 0; b < graph.batch_count(); ++b) {
    const Batch<T> batch = graph.batch(b);
    std::fill_n(listed.begin() + static_cast<std::ptrdiff_t>(batch.first_factor), batch.size, is_listed(batch));
  }
  std::optional<PotentialId> tabulated;
  std::vector<double> costs;
  std::vector<double> in;
  bool allowed = std::isfinite(result.log_z);
  engine.visit_messages([&](const Factor<T>& factor, const T* messages) {
    read_cavities(engine.beliefs(), factor.scope, messages, in);
    run.tick(200.0 * static_cast<double>(in.size()));
    if (!listed[factor.index]) return split.record(factor.index, {}, mean_cost_by_messages(factor, in), means);
    if (std::exchange(tabulated, factor.potential_id) != factor.potential_id) costs = factor.potential.tabulate();
    run.tick(20.0 * static_cast<double>(costs.size()));
    std::vector<double> belief = factor_belief(factor.potential.shape(), costs, factor.weight, in);
    allowed = allowed && !belief.empty();
    const double cost = allowed ? factor.weight * mean_cost_under(belief, costs) : 0;
    split.record(factor.index, std::move(belief), cost, means);
  });
  if (!allowed) return;
  result.marginals.resize(graph.variable_count());
  for (Variable v = 0; v < graph.variable_count(); ++v) {
    in.resize(graph.label_count(v));
    run.tick(100 + 20.0 * static_cast<double>(in.size()));
    engine.beliefs().read(v, nullptr, in.data());
    result.marginals[v] = distribution_of(in);
  }
  result.status = Status::approximate;
}

/// Adds up the costs of factors by the batches of a graph.
template <Cost T>
[[nodiscard]] std::vector<double> costs_by_batch(const FactorGraph<T>& graph, std::span<const double> costs) {
  std::vector<double> totals(graph.batch_count());
  for (std::size_t b = 0; b < totals.size(); ++b) {
    for (const double cost : costs.subspan(graph.batch(b).first_factor, graph.batch(b).size)) totals[b] += cost;
  }
  return totals;
}

}  // namespace quadrille::detail::QUADRILLE_ISA
