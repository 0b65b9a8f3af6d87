// The methods of `minimize` whose time is about linear in the graph: cuts, BP, TRW-S and moves.
#pragma once

#include <optional>

#include "quadrille/cut/local_search.hpp"
#include "quadrille/cut/moves.hpp"
#include "quadrille/cut/qpbo.hpp"
#include "quadrille/passing/bp.hpp"
#include "quadrille/passing/trws.hpp"
#include "quadrille/potentials/label_cost.hpp"
#include "quadrille/solve/detail/minimum/quest.hpp"
#include "quadrille/transform/binary.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Runs `step`, unless its method cannot take the graph: another will.
template <class Step>
bool attempt(Step step) {
  try {
    step();
    return true;
  } catch (const LimitExceeded&) {
    return false;
  }
}

/// Improves `best`, an answer for `graph`.
template <Cost T>
class Descent {
 public:
  Descent(const FactorGraph<T>& graph, Solution& best, Quest& quest) : graph_(graph), best_(best), quest_(quest) {
    for (std::size_t b = 0; b < graph.batch_count(); ++b) {
      const Batch<T> batch = graph.batch(b);
      if (batch.switched_off()) continue;
      const PotentialView<T>& potential = batch.potential;
      const auto entries = static_cast<double>(batch.size * label_starts(potential.shape()).back());
      message_entries_ += entries;
      trws_seconds_ += entries * trws_seconds_per_entry(potential);
      smooth_ = smooth_ && (potential.template as<Potts>() || potential.template as<TruncatedLinear>() ||
                            potential.template as<TruncatedQuadratic>());
      if (potential.arity() <= 2) continue;
      pairwise_ = false;
      cuttable_ = cuttable_ && (potential.template as<PnPotts>() || potential.template as<LabelCost>());
    }
  }

  /// Whether all factors are Potts or truncated distances.
  [[nodiscard]] bool smooth() const { return smooth_; }

  /// Solves a binary graph of pairs, P^n potentials and label costs if it is submodular, and bounds it if not.
  void cut() {
    if (graph_.max_label_count() > 2 || !cuttable_ || quest_.over(best_)) return;
    attempt([&] {
      if (pairwise_) return (void)quest_.merge(qpbo(graph_, quest_.step(0.8, QpboOptions{})), best_);
      const BinaryGraph binary = to_qpbf(graph_);
      Solution found = qpbo(binary.graph, quest_.step(0.8, QpboOptions{}));
      found.lower_bound = binary.decode_bound(found.lower_bound);
      found.labels = binary.decode(found.labels);
      if (found.energy < infinity) found.energy = graph_.energy(found.labels);
      quest_.merge(found, best_);
    });
  }

  /// A short run of each method. On smoothness terms alone the relaxation is nearly tight, so TRW-S goes first and to
  /// the end, and BP has nothing to add.
  void begin() {
    if (smooth_ && bound(last_iterations, 0.7)) return polish();
    smooth_ = false;
    if (!quest_.over(best_) && affords(bp_bytes)) {
      const BpOptions options = quest_.step(pairwise_ ? 0.3 : 0.7, BpOptions{.max_iterations = 20});
      attempt([&] { take(belief_propagation(graph_, options)); });
    }
    polish();
    if (bound(first_iterations, 0.3)) polish();
  }

  /// TRW-S until its bound settles. With `thorough`, then local search until it gains nothing.
  void finish(bool thorough) {
    if (!smooth_ && bound(last_iterations, thorough ? 0.5 : 0.8)) polish();
    if (thorough && !quest_.over(best_)) {
      quest_.merge(local_search(graph_, quest_.step(0.9, LocalSearchOptions{.initial_labels = best_.labels})), best_);
    }
  }

  /// See `Trws::label_bounds`. Empty if TRW-S did not run.
  [[nodiscard]] std::vector<double> label_bounds() const {
    return trws_ ? trws_->label_bounds(quest_.run.threads()) : std::vector<double>();
  }

 private:
  // For each entry of each message. TRW-S pads its rows, and decodes and certifies on copies.
  static constexpr double bp_bytes = sizeof(T) + 4;
  static constexpr double trws_bytes = 2 * sizeof(T) + 16;

  static constexpr int first_iterations = 16;
  static constexpr int last_iterations = 200;

  /// Of building, one iteration, decoding and certifying, none of which can be cut short.
  [[nodiscard]] static double trws_seconds_per_entry(const PotentialView<T>& potential) {
    if (const auto* deviations = potential.template as<Deviations>()) return 6e-8 + 2e-9 * deviations->function_count();
    if (const auto* patterns = potential.template as<Patterns>()) return 6e-8 + 2e-9 * patterns->pattern_count();
    return potential.arity() <= 2 ? 2e-8 : 1e-7;
  }

  [[nodiscard]] bool affords(double bytes) const { return message_entries_ * bytes <= quest_.memory_limit; }

  /// Merges another method's answer, and fuses its labels with the best. Returns whether the energy fell.
  bool take(const Solution& found) {
    const Labels before = best_.labels;
    const double before_energy = best_.energy;
    const bool better = quest_.merge(found, best_);
    const bool first = !std::exchange(has_taken_, true);  // Until then the best may be only a rough start.
    if (first || before.size() == 0 || found.labels.size() == 0) return better;
    if (quest_.over(best_) || !cuttable_ || found.energy == before_energy) return better;
    return quest_.merge(fuse(graph_, before, found.labels, quest_.step(0.2, FusionOptions{})), best_) || better;
  }

  bool bound(int iterations, double share) {
    if (quest_.over(best_) || !affords(trws_bytes)) return false;
    if (trws_seconds_ > quest_.run.seconds_left()) {
      quest_.cut_short = true;
      return false;
    }
    if (!trws_ && !attempt([&] { trws_.emplace(graph_); })) return false;
    const TrwsOptions options{
        .max_iterations = iterations, .gap = quest_.gap, .tolerance = 1e-6, .initial_labels = best_.labels};
    return take(trws_->run(quest_.step(share, options)));
  }

  void polish() {
    if (!quest_.over(best_) && (graph_.max_label_count() > 2 || best_.energy == infinity)) {
      const ExpansionOptions options{.initial_labels = best_.labels, .max_iterations = 4};
      quest_.merge(expansion(graph_, quest_.step(0.3, options)), best_);
    }
    if (quest_.over(best_)) return;
    const LocalSearchOptions options{.initial_labels = best_.labels, .region_labellings = 256, .max_iterations = 4};
    quest_.merge(local_search(graph_, quest_.step(0.3, options)), best_);
  }

  const FactorGraph<T>& graph_;
  Solution& best_;
  Quest& quest_;
  std::optional<Trws<T>> trws_;
  double message_entries_ = 0, trws_seconds_ = 0;
  bool pairwise_ = true;
  bool cuttable_ = true;
  bool smooth_ = true;
  bool has_taken_ = false;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
