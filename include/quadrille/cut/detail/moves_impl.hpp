// The definitions of moves.hpp.
#pragma once

#include <cstring>
#include <numeric>
#include <optional>

#include "quadrille/cut/detail/fusion.hpp"
#include "quadrille/cut/detail/value_offers.hpp"
#include "quadrille/cut/moves.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

template <Cost T>
double fusion_bytes(const FactorGraph<T>& graph) {
  return Fusion<T>::bytes(graph) + 8.0 * graph.variable_count();
}

template <Cost T>
double expansion_bytes(const FactorGraph<T>& graph) {
  const double variables = graph.variable_count();
  const double moves = graph.compares_values() ? 8 * variables + 12 * GraphSize(graph).factors  // and `ValueOffers`
                                               : 32.0 * graph.max_label_count();
  return fusion_bytes(graph) + 16 * variables + moves;
}

/// Alpha-expansion, with the labels and the flows that it keeps between runs.
template <Cost T>
class ExpansionEngine {
 public:
  /// One that `runs_again` copies the unaries, to see later which have changed.
  ExpansionEngine(const FactorGraph<T>& graph, bool runs_again) : graph_(&graph), runs_again_(runs_again) {}

  Solution operator()(const ExpansionOptions& options, Run& run) {
    check_iterations(options.max_iterations);
    if (options.initial_labels.size() > 0) graph_->check_labels(options.initial_labels);
    StopCheck should_stop(run, {.stage = "expansion"});
    Solution solution;
    solution.methods = {"expansion"};
    bool converged = false;
    try {
      catch_up(options.initial_labels, run);
      should_stop.progress.energy = energy_of(*graph_, labels_, run, true);
      converged = cycle(options.max_iterations, should_stop, solution);
    } catch (const Stopped&) {  // NOLINT(bugprone-empty-catch): the labels so far are the answer
    }
    solution.labels = labels_;
    solution.energy = energy_of(*graph_, labels_, run);
    // With no factors the cheapest labels are optimal. Moves may miss them: see `violation_cost`.
    if (converged && fusion_->index().size() == 0)
      solution.lower_bound = offer(*graph_, starting_labels(*graph_), run, solution);
    judge(solution);
    run.finish(solution);
    return solution;
  }

 private:
  static constexpr double most_shift_bytes = 1 << 30;

  struct LabelState {
    std::vector<float> shifts;
    std::uint64_t settled_at = 0;  // no variable gains by this move, unless it has changed since then
  };

  /// A value has few pairs, so it lists those whose shifts are not 0.
  using ShiftList = std::vector<std::pair<std::uint32_t, float>>;
  struct ValueState {
    ShiftList shifts;
    std::uint64_t settled_at = 0;
  };

  /// Returns whether it ended because no move gains.
  bool cycle(int max_iterations, StopCheck& should_stop, Solution& solution) {
    Progress& progress = should_stop.progress;
    const std::size_t count = offers_ ? offers_->size() : states_.size();
    for (std::size_t move = 0, idle = 0; idle < count; move = (move + 1) % count) {
      if ((move == 0 || !offers_) && should_stop()) return false;
      if (move == 0 && solution.iterations == max_iterations) {
        solution.stop = Stop::iterations;
        return false;
      }
      if (move == 0) progress.iteration = solution.iterations++;
      progress.fraction = static_cast<double>(move) / static_cast<double>(count);
      const std::optional<double> change =
          offers_ ? expand_value(move, should_stop) : expand(static_cast<Label>(move), should_stop);
      progress.energy += change.value_or(0);
      idle = change ? 0 : idle + 1;
    }
    return !should_stop.run().expired();
  }

  [[nodiscard]] bool labels_fit() const {
    bool fit = labels_.size() == graph_->variable_count();
    for (Variable v = 0; fit && v < labels_.size(); ++v) fit = labels_[v] < graph_->label_count(v);
    return fit;
  }

  void catch_up(const Labels& start, Run& run) {
    const Revision::Change change = revision_.catch_up(Inside::revision(*graph_));
    if (change > Revision::Change::costs) fusion_.reset();
    if (!fusion_) least_bytes_ = expansion_bytes(*graph_) + (runs_again_ ? graph_->total_labels() * sizeof(T) : 0);
    if (fusion_ && change == Revision::Change::costs) note_changed_unaries();
    run.require_memory(least_bytes_, "expansion");
    if (start.size() > 0 || (!fusion_ && !labels_fit())) labels_ = starting_labels(*graph_, start);
    if (start.size() > 0 || !fusion_) changed_at_.assign(labels_.size(), now_);
    if (!fusion_) start_afresh(run);
    if (offers_) {
      prepare_values(run);
    } else {
      prepare_labels(run);
    }
  }

  void start_afresh(Run& run) {
    offers_.reset();
    if (graph_->compares_values()) {
      const Run::Reservation held(run, least_bytes_);
      least_bytes_ += offers_.emplace(*graph_, sizeof(ValueState), run).bytes();
    }
    states_.assign(offers_ ? 0 : graph_->max_label_count(), {});
    value_states_.assign(offers_ ? offers_->size() : 0, {});
    listed_shift_bytes_ = 0;
    if (runs_again_) unaries_ = all_unaries<T>(*graph_);
    fusion_.emplace(*graph_, run);
  }

  /// Between the moves of values the proposal is the labelling itself, and all shifts are 0.
  void prepare_values(const Run& run) {
    proposal_ = labels_;
    shifts_.assign(fusion_->index().pair_count(), 0);
    taken_.reserve(shifts_.size());
    offered_.reserve(labels_.size());
    suspects_.reserve(labels_.size());
    const double spare = run.memory_left() - least_bytes_;
    most_listed_shift_bytes_ = std::min(most_shift_bytes, spare / 2);
    if (listed_shift_bytes_ > most_listed_shift_bytes_) {
      value_states_ = std::vector<ValueState>(value_states_.size());
      listed_shift_bytes_ = 0;
    }
    fusion_->allow_grid(spare / 2);
  }

  void prepare_labels(const Run& run) {
    const double shift_bytes = 1.0 * sizeof(float) * graph_->max_label_count() * fusion_->index().pair_count();
    keeps_shifts_ = shift_bytes <= std::min(most_shift_bytes, run.memory_left() - least_bytes_);
    if (!keeps_shifts_) states_.assign(states_.size(), {});
    fusion_->allow_grid(run.memory_left() - least_bytes_ - (keeps_shifts_ ? shift_bytes : 0));
  }

  void note_changed_unaries() {
    std::vector<T> buffer;
    for (Variable v = 0; v < graph_->variable_count(); ++v) {
      const std::span<const T> costs = graph_->unaries(v, buffer);
      T* known = unaries_.data() + graph_->label_start(v);
      if (std::memcmp(costs.data(), known, costs.size_bytes()) == 0) continue;
      std::copy(costs.begin(), costs.end(), known);
      changed_at_[v] = now_;
    }
  }

  /// Returns the change of energy, if any label has changed.
  std::optional<double> expand(Label alpha, StopCheck& should_stop) {
    const FactorIndex<T>& index = fusion_->index();
    LabelState& state = states_[alpha];
    if (keeps_shifts_) state.shifts.resize(index.pair_count());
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
    const auto outcome = fusion_->fuse(labels_, proposal_, suspects_, state.shifts, should_stop);
    return conclude(outcome, state.settled_at);
  }

  /// The same for a move of `offers_`. It takes time only in the variables that have the value, and their factors.
  std::optional<double> expand_value(std::size_t move, StopCheck& should_stop) {
    ValueState& state = value_states_[move];
    offered_.clear();
    offers_->for_each(move, [&](Variable v, Label label) {
      proposal_[v] = label;
      if (label != labels_[v]) offered_.push_back(v);
    });
    suspects_ = offered_;
    std::erase_if(suspects_, [&](Variable v) { return changed_at_[v] < state.settled_at; });
    should_stop.tick(8 + offered_.size() / 4);
    std::optional<double> change;
    const bool only_pairs = fusion_->index().size() == fusion_->index().pair_count();
    if (!(only_pairs ? suspects_ : offered_).empty()) {
      for (const auto& [f, shift] : state.shifts) shifts_[f] = shift;
      state.settled_at = 0;
      change = conclude(fusion_->fuse(labels_, proposal_, suspects_, shifts_, should_stop, offered_), state.settled_at);
      take_back_shifts(state);
    }
    for (const Variable v : offered_) proposal_[v] = labels_[v];
    return change;
  }

  /// Moves the shifts from `shifts_` to the value's list, as far as there is room.
  void take_back_shifts(ValueState& state) {
    taken_.clear();
    const auto take = [&](std::uint32_t f) {
      if (const float shift = std::exchange(shifts_[f], 0); shift != 0) taken_.emplace_back(f, shift);
    };
    for (const auto& [f, shift] : state.shifts) take(f);
    fusion_->for_each_shifted(take);
    const auto bytes = [](std::size_t count) { return count == 0 ? 0 : 24 + 8 * static_cast<double>(count); };
    if (taken_.size() > state.shifts.capacity()) {
      listed_shift_bytes_ -= bytes(state.shifts.capacity());
      state.shifts = ShiftList();
      if (listed_shift_bytes_ + bytes(taken_.size()) > most_listed_shift_bytes_) {
        state.settled_at = 0;
        return;
      }
      listed_shift_bytes_ += bytes(taken_.size());
    }
    state.shifts = taken_;
  }

  /// Notes when a move was made, and near which variables it has changed labels.
  std::optional<double> conclude(const typename Fusion<T>::Outcome& outcome, std::uint64_t& settled_at) {
    const FactorIndex<T>& index = fusion_->index();
    ++now_;
    if (outcome.settled) settled_at = now_;
    for (const Variable v : fusion_->switched()) {
      changed_at_[v] = now_;
      for (const auto [f, position] : index.uses(v)) {
        if (f >= index.pair_count()) break;
        changed_at_[index.pair_end(f, 1 - position)] = now_;
      }
    }
    return fusion_->switched().empty() ? std::nullopt : std::optional(outcome.change);
  }

  const FactorGraph<T>* graph_;
  bool runs_again_;
  std::optional<Fusion<T>> fusion_;
  Revision revision_;
  double least_bytes_ = 0;
  bool keeps_shifts_ = false;
  Labels labels_, proposal_;
  std::vector<T> unaries_;  // as the last run saw them
  std::vector<LabelState> states_;
  std::vector<std::uint64_t> changed_at_;  // the variable, its unaries or a neighbour
  std::vector<Variable> suspects_;
  std::uint64_t now_ = 0;  // counts moves

  // Of a graph that compares values.
  std::optional<ValueOffers> offers_;
  std::vector<ValueState> value_states_;
  std::vector<Variable> offered_;
  std::vector<float> shifts_;
  ShiftList taken_;
  double listed_shift_bytes_ = 0, most_listed_shift_bytes_ = 0;
};

template <Cost T>
std::function<Solution(const ExpansionOptions&, Run&)> expansion_engine(const FactorGraph<T>& graph) {
  return ExpansionEngine<T>(graph, true);
}

template <Cost T>
Solution run_expansion(const FactorGraph<T>& graph, const ExpansionOptions& options, Run& run) {
  return ExpansionEngine<T>(graph, false)(options, run);
}

template <Cost T>
Solution run_fusion(const FactorGraph<T>& graph, const Labels& first, const Labels& second, Run& run) {
  graph.check_labels(first);
  graph.check_labels(second);
  run.require_memory(fusion_bytes(graph), "fusion");
  StopCheck should_stop(run, {.stage = "fusion"});
  const double first_energy = energy_of(graph, first, run);
  const double second_energy = energy_of(graph, second, run);
  const bool first_is_better = first_energy <= second_energy;
  Solution solution;
  solution.methods = {"fusion"};
  solution.iterations = 1;
  solution.labels = first_is_better ? first : second;
  solution.energy = std::min(first_energy, second_energy);
  try {
    std::vector<Variable> all(graph.variable_count());
    std::iota(all.begin(), all.end(), 0);
    Fusion<T> fusion(graph, run);
    fusion.allow_grid(run.memory_left() - fusion_bytes(graph));
    fusion.fuse(solution.labels, first_is_better ? second : first, all, {}, should_stop);
    if (!fusion.switched().empty()) solution.energy = energy_of(graph, solution.labels, run);
  } catch (const Stopped&) {  // NOLINT(bugprone-empty-catch): the better labelling is the answer
  }
  judge(solution);
  run.finish(solution);
  return solution;
}

}  // namespace quadrille::detail::QUADRILLE_ISA
