// The messages that an adapted basis is built on: sum-product BP with a floor under every message.
//
// Any positive messages give the exact sum, so these are chosen for a short expansion and not for BP's own sake. Where
// zeros drive plain BP to beliefs of 0 and 1, the basis function of an excluded label grows without bound; the floor
// keeps every message finite, and so keeps a loop of hard constraints from false certainty.
#pragma once

#include "quadrille/core/detail/random.hpp"
#include "quadrille/elimination/detail/fourier/residual.hpp"
#include "quadrille/passing/detail/sum_product_impl.hpp"
#include "quadrille/transform/detail/tabulate.hpp"

namespace quadrille::detail::spectral::QUADRILLE_ISA {

/// How long BP looks for a fixed point.
struct AdaptOptions {
  double floor = 1e-12;     // Of a message, relative to its largest entry.
  double tolerance = 1e-3;  // On the change of a log message.
  int sweeps = 100;
  int restarts = 0;  // From other beliefs, since BP may settle in a minor mode. The greatest Bethe estimate wins.
  std::uint64_t seed = 0;
  double seconds = infinity;  // After which the messages serve as they are.
};

/// Tilts the beliefs for one start. The first is flat. The next two lean all variables to label 0 and to label 1, which
/// finds both phases of an attractive model, and the rest are random. `degrees` counts each variable's tables.
QUADRILLE_ON_DEMAND
void lean(Beliefs<double>& beliefs, int attempt, std::span<const int> degrees, Random& random) {
  std::vector<double> costs;
  std::vector<double> message;
  for (Variable v = 0; attempt > 0 && v < std::ssize(degrees); ++v) {
    costs.clear();
    for (Label label = 0; label < beliefs.graph().label_count(v); ++label) {
      costs.push_back(degrees[v] * (attempt > 2 ? 2 * random.uniform() : label == attempt - 1 ? 0 : 4));
    }
    message.assign(costs.size(), 0);
    beliefs.write(v, message.data(), costs.data(), 0);
  }
}

/// The messages of an engine that runs on `graph_of(model)`. A table on one variable sends itself, down to e^-69.
QUADRILLE_ON_DEMAND
TableMessages messages_of(const TableModel& model, const BpEngine<SumProduct, double>& engine, Run& run) {
  std::vector<const double*> sent(engine.beliefs().graph().factor_count());
  engine.visit_messages([&](const Factor<double>& factor, const double* messages) { sent[factor.index] = messages; });
  TableMessages all;
  for (std::size_t factor = 0; const CostTable& table : model.tables) {
    run.tick(50);
    if (table.scope.size() == 1) {
      const double least = *std::min_element(table.costs.begin(), table.costs.end());
      for (const double cost : table.costs) all.push_back(cost == least ? 0 : std::min(cost - least, 69.0));
      continue;
    }
    for (const double* message = sent[factor++]; const int variable : table.scope) {
      if (engine.beliefs().binary()) {
        all.insert(all.end(), {std::max(0.0, -*message), std::max(0.0, *message)});
      } else {
        all.insert(all.end(), message, message + model.labels[variable]);
      }
      message += engine.beliefs().width(variable);
    }
  }
  return all;
}

/// The fixed point with the greatest Bethe estimate, and the estimate of the best that is clearly another.
class FixedPoints {
 public:
  [[nodiscard]] double log_z() const { return log_z_; }

  /// What the other fixed point would add to ln Z, if an estimate shows no sign of it. A measure that is adapted to
  /// one mode hides a distant one from every truncation, and the estimates then settle without it.
  [[nodiscard]] double unseen_by(double estimate) const {
    const double added = other_log_z_ > -infinity ? std::log1p(std::exp(other_log_z_ - log_z_)) : 0;
    return std::abs(estimate - log_z_) < added / 2 ? added : 0;
  }

  /// Returns whether these beliefs are now the best. `log_z` is -inf if they are no fixed point.
  bool offer(const Beliefs<double>& beliefs, double log_z) {
    std::vector<float> probabilities;
    probabilities.reserve(beliefs.graph().total_labels());
    std::vector<double> costs;
    for (Variable v = 0; v < beliefs.graph().variable_count(); ++v) {
      costs.resize(beliefs.graph().label_count(v));
      beliefs.read(v, nullptr, costs.data());
      const double total = merge_all<SumProduct>(std::span(costs));
      for (const double cost : costs) probabilities.push_back(static_cast<float>(std::exp(total - cost)));
    }
    const bool first = probabilities_.empty();
    const auto near = [](float a, float b) { return std::abs(a - b) < 0.5F; };
    const bool better = first || log_z > log_z_ + 0.01;
    if (!first && !std::ranges::equal(probabilities, probabilities_, near))
      other_log_z_ = std::max(other_log_z_, better ? log_z_ : log_z);
    if (better) {
      log_z_ = log_z;
      probabilities_ = std::move(probabilities);
    }
    return better;
  }

  /// Tilts the beliefs away from those of the best, which finds its mirror image where fields are weak.
  void lean_away(Beliefs<double>& beliefs, std::span<const int> degrees) const {
    std::vector<double> costs;
    std::vector<double> message;
    const float* probability = probabilities_.data();
    for (Variable v = 0; v < std::ssize(degrees); ++v) {
      costs.resize(beliefs.graph().label_count(v));
      for (double& cost : costs) cost = 4.0 * degrees[v] * *probability++;
      message.assign(costs.size(), 0);
      beliefs.write(v, message.data(), costs.data(), 0);
    }
  }

 private:
  double log_z_ = -infinity, other_log_z_ = -infinity;
  std::vector<float> probabilities_;  // Of the best, label by label.
};

/// Of several starts, the messages with the greatest Bethe estimate. Any restarts are followed by one that leans away
/// from the best. Throws `Stopped` when the run ends.
QUADRILLE_ON_DEMAND
TableMessages adapted_messages(const TableModel& model, const AdaptOptions& options, FixedPoints& found, Run& run) {
  constexpr double damping = 0.3;
  run.begin("bp");
  const FactorGraph<double> graph = graph_of(model, &run);
  std::vector<int> degrees(model.size());
  for (const CostTable& table : model.tables) {
    for (const int variable : table.scope) degrees[variable] += table.scope.size() > 1 ? 1 : 0;
  }
  Random random(options.seed);
  const double deadline = run.seconds() + options.seconds;
  const int last = options.restarts > 0 ? options.restarts + 1 : 0;
  TableMessages best;
  for (int attempt = 0; attempt == 0 || (attempt <= last && run.seconds() < deadline); ++attempt) {
    BpEngine<SumProduct, double> engine(graph, run, options.floor);
    attempt > options.restarts ? found.lean_away(engine.beliefs(), degrees)
                               : lean(engine.beliefs(), attempt, degrees, random);
    bool converged = false;
    for (int k = 0; k == 0 || (k < options.sweeps && !converged && run.seconds() < deadline); ++k) {
      converged = engine.sweep(k == 0 ? 0 : damping, run) < (1 - damping) * options.tolerance && k > 0;
      if (!run.proceed({"bp", 1.0 * k / options.sweeps})) throw Stopped();
      if (k == 0 && attempt > 0) engine.refresh_beliefs();  // The leaning lives on in the messages alone.
    }
    const double log_z = converged ? bethe_log_z(engine, run) : -infinity;
    if (found.offer(engine.beliefs(), log_z) || attempt == 0) best = messages_of(model, engine, run);
    if (attempt > 0 && found.log_z() == -infinity) break;
  }
  return best;
}

QUADRILLE_ON_DEMAND
TableMessages adapted_messages(const TableModel& model, const AdaptOptions& options, Run& run) {
  FixedPoints found;
  return adapted_messages(model, options, found, run);
}

}  // namespace quadrille::detail::spectral::QUADRILLE_ISA
