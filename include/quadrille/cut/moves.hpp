// Alpha-expansion (Boykov, Veksler and Zabih, PAMI 2001) and fusion. Each label keeps its flow for its next move, as in
// Alahari, Kohli and Torr (CVPR 2008).
#pragma once

#include <algorithm>
#include <cstring>
#include <numeric>
#include <optional>
#include <vector>

#include "quadrille/core/run.hpp"
#include "quadrille/cut/detail/fusion.hpp"
#include "quadrille/graph/convert.hpp"

namespace quadrille {

struct ExpansionOptions {
  /// By default the labels of the solver's last run, or else each variable's cheapest.
  Labels initial_labels = {};
  int max_iterations = 100;  ///< Cycles through the labels.
  int threads = 0;
  double time_limit = infinity;
  ProgressCallback progress = {};
};

struct FusionOptions {
  int threads = 0;
  double time_limit = infinity;
  ProgressCallback progress = {};
};

/// Alpha-expansion that keeps its labels and flows. Change the graph's unaries and `run` again: on pairwise terms the
/// work is then a pass over the graph, plus moves around the changes. The graph must outlive the solver.
template <Cost T>
class Expansion {
 public:
  explicit Expansion(const FactorGraph<T>& graph) : graph_(&graph) {}
  explicit Expansion(const FactorGraph<T>&& graph) = delete;

  /// See `expansion`.
  Solution run(const ExpansionOptions& options = {}) {
    detail::Run clock(options);
    detail::require(options.max_iterations >= 0, "max_iterations must be at least 0, not ", options.max_iterations);
    catch_up(options.initial_labels);
    Solution solution;
    solution.methods = {"expansion"};
    Progress progress{.stage = "expansion", .energy = options.progress ? graph_->energy(labels_) : infinity};
    const detail::StopCheck should_stop = [&] { return !clock.proceed(progress); };
    const Label count = graph_->max_label_count();
    Label idle = 0;
    for (Label alpha = 0; idle < count && !should_stop(); alpha = (alpha + 1) % count) {
      if (alpha == 0 && solution.iterations == options.max_iterations) {
        solution.stop = Stop::iterations;
        break;
      }
      if (alpha == 0) progress.iteration = solution.iterations++;
      progress.fraction = static_cast<double>(alpha) / count;
      progress.energy += expand(alpha, clock.threads(), should_stop);
      idle = fusion_->switched().empty() ? idle + 1 : 0;
    }
    solution.labels = labels_;
    solution.energy = graph_->energy(labels_);
    if (fusion_->index().size() == 0 && idle == count && !clock.expired()) solution.lower_bound = solution.energy;
    detail::judge(solution);
    clock.finish(solution);
    return solution;
  }

 private:
  static constexpr double max_shifts = 0x1p28;

  struct LabelState {
    std::vector<float> shifts;
    std::uint64_t settled_at = 0;
  };

  void catch_up(const Labels& start) {
    const std::array<std::size_t, 3> structure = {graph_->unaries().size(), graph_->potential_count(),
                                                  graph_->factor_count()};
    const bool resized = labels_.size() != graph_->variable_count();
    if (start.size() > 0 || resized) labels_ = detail::starting_labels(*graph_, start);
    if (!fusion_ || structure != structure_) {
      fusion_.emplace(*graph_);
      states_.assign(graph_->max_label_count(), {});
      unaries_.assign(graph_->unaries().begin(), graph_->unaries().end());
      changed_at_.assign(labels_.size(), now_);
      structure_ = structure;
    }
    if (start.size() > 0) std::ranges::fill(changed_at_, now_);
    for (Variable v = 0; v < graph_->variable_count(); ++v) {
      const std::span<const T> costs = graph_->unaries(v);
      T* known = unaries_.data() + graph_->label_start(v);
      if (std::memcmp(costs.data(), known, costs.size_bytes()) == 0) continue;
      std::ranges::copy(costs, known);
      changed_at_[v] = now_;
    }
  }

  /// Returns the change of energy.
  double expand(Label alpha, int threads, const detail::StopCheck& should_stop) {
    const detail::FactorIndex<T>& index = fusion_->index();
    LabelState& state = states_[alpha];
    if (static_cast<double>(states_.size()) * index.pair_count() <= max_shifts) state.shifts.resize(index.pair_count());
    proposal_.setConstant(labels_.size(), alpha);
    for (Variable v = 0; graph_->common_label_count() == 0 && v < labels_.size(); ++v) {
      if (alpha >= graph_->label_count(v)) proposal_[v] = labels_[v];
    }
    suspects_.clear();
    for (Variable v = 0; v < labels_.size(); ++v) {
      if (changed_at_[v] >= state.settled_at) suspects_.push_back(v);
    }
    // Should the move throw or stop, its shifts prove nothing.
    state.settled_at = 0;
    const auto outcome = fusion_->fuse(labels_, proposal_, suspects_, state.shifts, threads, should_stop);
    ++now_;
    if (outcome.settled) state.settled_at = now_;
    for (const Variable v : fusion_->switched()) {
      changed_at_[v] = now_;
      for (const auto [f, position] : index.incidences(v)) {
        if (f >= index.pair_count()) break;
        changed_at_[index.pair_end(f, 1 - position)] = now_;
      }
    }
    return outcome.change;
  }

  const FactorGraph<T>* graph_;
  std::optional<detail::Fusion<T>> fusion_;
  std::array<std::size_t, 3> structure_{};
  Labels labels_, proposal_;
  std::vector<T> unaries_;  // as the last run saw them
  std::vector<LabelState> states_;
  std::vector<std::uint64_t> changed_at_;  // the variable, its unaries or a neighbour
  std::vector<Variable> suspects_;
  std::uint64_t now_ = 0;  // counts moves
};

/// Offers each label in turn to all variables, until none lowers the energy. It takes any graph, and no move raises the
/// energy. A move is the best of its kind on metric pairs, label costs, and P^n potentials of which one label at most
/// is below the cap; elsewhere it is what QPBO and one round of QPBOI find. From a forbidden start it mends what it
/// can.
///
/// It holds a `float` for each label and pairwise factor, up to 1 GiB, and past that does without. Throws
/// `InvalidInput` for `initial_labels` that do not fit.
template <Graph G>
[[nodiscard]] Solution expansion(const G& graph, const ExpansionOptions& options = {}) {
  const auto& model = detail::as_factor_graph(graph);
  return Expansion<typename G::Scalar>(model).run(options);
}

/// Lets each variable choose between its labels in two labellings, by one cut. The result is no worse than either, and
/// the best such mixture where the choice is submodular. Throws `InvalidInput` for labels that do not fit.
template <Graph G>
[[nodiscard]] Solution fuse(const G& graph, const Labels& first, const Labels& second,
                            const FusionOptions& options = {}) {
  detail::Run clock(options);
  const auto& model = detail::as_factor_graph(graph);
  const bool first_is_better = model.energy(first) <= model.energy(second);
  Solution solution;
  solution.methods = {"fusion"};
  solution.iterations = 1;
  solution.labels = first_is_better ? first : second;
  std::vector<Variable> all(model.variable_count());
  std::iota(all.begin(), all.end(), 0);
  detail::Fusion<typename G::Scalar>(model).fuse(solution.labels, first_is_better ? second : first, all, {},
                                                 clock.threads(), [&] { return !clock.proceed({.stage = "fusion"}); });
  solution.energy = model.energy(solution.labels);
  detail::judge(solution);
  clock.finish(solution);
  return solution;
}

}  // namespace quadrille
