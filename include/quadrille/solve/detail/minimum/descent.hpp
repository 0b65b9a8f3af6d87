// The stages of `minimize` whose time is about linear in the graph: cuts, BP, TRW-S and moves.
#pragma once

#include <array>
#include <optional>

#include "quadrille/core/detail/cost_model.hpp"
#include "quadrille/cut/local_search.hpp"
#include "quadrille/cut/moves.hpp"
#include "quadrille/cut/qpbo.hpp"
#include "quadrille/passing/bp.hpp"
#include "quadrille/passing/detail/forest.hpp"
#include "quadrille/passing/detail/narrow_trws/plan.hpp"
#include "quadrille/passing/trws.hpp"
#include "quadrille/solve/detail/minimum/context.hpp"
#include "quadrille/transform/binary.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Improves `best`, an answer for `graph`. The public members are the parts of which plans make their stages.
template <Cost T>
class Descent {
 public:
  Descent(const FactorGraph<T>& graph, Solution& best, MinimizeContext& context)
      : graph_(graph), best_(best), context_(context), run_(context.run), size_(graph) {
    using enum Description::Kind;
    for (std::size_t b = 0; b < graph.batch_count(); ++b) {
      const Batch<T> batch = graph.batch(b);
      if (batch.switched_off()) continue;
      const Description& known = description(batch.potential);
      const auto entries = static_cast<double>(scope_labels(graph, batch));
      const bool small = batch.potential.arity() <= 2;
      const double functions = known.kind == envelope || known.kind == patterns ? known.functions : 20;
      trws_seconds_ += entries * (small ? cost_model::trws_pair_entry
                                        : cost_model::trws_clique_entry + cost_model::trws_function_entry * functions);
      smooth_ = smooth_ && known.kind == distance;
      pairwise_ = pairwise_ && small;
      cuttable_ = cuttable_ && (small || known.kind == agreement || known.kind == label_cost);
    }
  }

  /// Runs the plan of these stages alone.
  void descend() {
    static constexpr auto plan = std::to_array<Stage<Descent>>({
        {"qpbo", &Descent::is_cuttable, &Descent::cut_cost, &Descent::cut},
        {"trws", &Descent::wants_narrow_trws, &Descent::narrow_trws_cost, &Descent::solve_narrowly},
        {"trws", &Descent::is_smooth, &Descent::trws_cost, &Descent::solve_smooth},
        {"bp", &Descent::is_rough, &Descent::bp_cost, &Descent::propagate},
        {"expansion", &Descent::wants_moves, &Descent::expansion_cost, &Descent::expand},
        {"local-search", &Descent::is_rough, &Descent::local_search_cost, &Descent::search_briefly},
        {"trws", &Descent::is_rough, &Descent::trws_cost, &Descent::bound_briefly},
        {"trws", &Descent::is_rough, &Descent::trws_cost, &Descent::bound_fully},
    });
    run_plan(plan, *this, run_, context_.report);
  }

  [[nodiscard]] bool done() const { return context_.is_good_enough(best_); }

  /// See `Trws::label_bounds`. Empty if TRW-S did not come to its end, or they do not fit the budget.
  [[nodiscard]] std::vector<double> label_bounds() const {
    std::vector<double> bounds;
    if (!trws_finished_ || trws_->bytes() + 8 * size_.labels > run_.memory_left()) return bounds;
    try_to_finish([&] { bounds = trws_->label_bounds(run_); });
    return bounds;
  }

  [[nodiscard]] bool has_no_cycles() { return labelling_bytes() <= run_.memory_left() && is_forest(graph_, run_); }
  /// A binary graph of pairs, P^n potentials and label costs: solved if it is submodular, and bounded if not.
  [[nodiscard]] bool is_cuttable() { return cuttable_ && graph_.max_label_count() <= 2; }
  /// On Potts terms and truncated distances the relaxation is nearly tight. So TRW-S goes first and to the end, and BP
  /// has nothing to add, unless TRW-S finds nothing better.
  [[nodiscard]] bool is_smooth() { return active_ && smooth_ && !settled_; }
  /// Narrow messages come before that on a large graph, and wherever full ones do not fit the budgets.
  [[nodiscard]] bool wants_narrow_trws() {
    if (!is_smooth() || (!is_large_image() && full_trws_fits())) return false;
    const std::optional<NarrowTrwsPlan> plan = plan_narrow_trws(graph_, run_);
    narrow_bytes_ = plan ? plan->bytes() : 0;
    return plan.has_value();
  }
  [[nodiscard]] bool is_rough() { return active_ && !settled_; }
  [[nodiscard]] bool lacks_bound() { return active_ && best_.lower_bound == -infinity; }
  [[nodiscard]] bool wants_moves() { return is_rough() && moves_help(); }

  [[nodiscard]] Estimate forest_cost() { return {index_seconds(), forest_bytes(size_)}; }
  /// The QPBF of a factor has a term for each of its variables and each of two functions.
  [[nodiscard]] Estimate cut_cost() { return {index_seconds(), pairwise_ ? qpbo_bytes(graph_) : qpbf_bytes()}; }
  /// Its messages take at least a byte for each pair of entries; BP itself knows the rest.
  [[nodiscard]] Estimate bp_cost() { return {cost_model::bp_entry * size_.entries, size_.entries / 2}; }
  [[nodiscard]] Estimate expansion_cost() { return {index_seconds(), expansion_bytes(graph_)}; }
  [[nodiscard]] Estimate local_search_cost() { return {index_seconds(), local_search_bytes(graph_)}; }
  [[nodiscard]] Estimate narrow_trws_cost() { return {cost_model::narrow_trws_entry * size_.entries, narrow_bytes_}; }
  [[nodiscard]] Estimate trws_cost() {
    if (!trws_) trws_ = make_trws(graph_);
    return {trws_seconds_, trws_memory_ ? 0 : trws_->bytes()};
  }

  void solve_forest() { merge(solve_in_share(1, BpOptions{}, run_bp<T>)); }

  void cut() {
    if (pairwise_) {
      merge(solve_in_share(0.8, QpboOptions{.seed = context_.seed}, run_qpbo<FactorGraph<T>>));
      return;
    }
    const BinaryGraph binary = make_qpbf(graph_, Reduction::selector);
    const Run::Reservation held(run_, qpbf_bytes());
    // The energies of the QPBF are not those of the graph.
    Run share(run_, 0.8 * run_.seconds_left(),
              [&](const Progress& progress) { return run_.proceed({progress.stage}); });
    Solution found = run_qpbo(binary.graph, {.seed = context_.seed}, share);
    found.lower_bound = binary.decode_bound(found.lower_bound);
    found.labels = binary.decode(found.labels);
    if (found.energy < infinity) found.energy = energy_of(graph_, found.labels, run_);
    merge(std::move(found));
  }

  void solve_narrowly() {
    const TrwsOptions options{
        .max_iterations = last_iterations, .gap = context_.gap, .tolerance = 1e-5, .precision = Precision::narrow};
    narrow_improved_ = take(solve_in_share(0.7, options, run_trws<T>));
    settled_ = is_close_enough();
  }
  void solve_smooth() { settled_ = bound(last_iterations, 0.7) || narrow_improved_; }
  /// Its labels are a start from which moves need about one cycle less.
  void bound_before_moves() { resume_trws(first_iterations / 2, 0.25); }
  void bound_briefly() { bound(first_iterations, 0.3); }
  void bound_fully() { bound(last_iterations, thorough_ ? 0.5 : 0.8); }

  void propagate() {
    // Narrow messages are several times quicker, and end a little higher. A limit with time to spare has the others.
    const bool spare = run_.seconds_left() < infinity && run_.seconds_left() > 4 * trws_seconds_;
    BpOptions options{.max_iterations = 20};
    if (!spare) options.precision = Precision::narrow;
    take(solve_in_share(pairwise_ ? 0.3 : 0.7, options, run_bp<T>));
  }

  void expand() { expand_in_share(0.3); }
  void expand_fully() { expand_in_share(0.95); }
  void search_briefly() { search_locally(0.3, {.region_labellings = 256, .max_iterations = 4}); }
  void descend_greedily() { search_locally(0.1, {.region_labellings = 1, .max_iterations = 4}); }
  void search_fully() { search_locally(0.9, {}); }

 protected:
  /// Frees what TRW-S holds, and ends the stages of this class.
  void retire() {
    active_ = trws_finished_ = false;
    trws_memory_.reset();
    trws_.reset();
  }

  /// Runs a solver with a share of the time that is left.
  template <class Options, class Solver>
  [[nodiscard]] Solution solve_in_share(double share, const Options& options, const Solver& solver) {
    Run part(run_, share * run_.seconds_left());
    const Run::Reservation initial_labels(part, labelling_bytes());
    return solver(graph_, options, part);
  }

  bool merge(Solution found) { return context_.merge(std::move(found), best_); }

  const FactorGraph<T>& graph_;
  Solution& best_;
  MinimizeContext& context_;
  Run& run_;
  bool active_ = true;
  bool thorough_ = false;  // Whether a long local search is to follow TRW-S.

 private:
  static constexpr int first_iterations = 16;
  static constexpr int last_iterations = 200;
  static constexpr double small_gap = 0.005;

  [[nodiscard]] bool is_large_image() const { return size_.labels >= 1 << 24; }
  /// On a large image, the last of the gap takes far longer than the rest. Only a time limit or a gap asks for it.
  [[nodiscard]] bool takes_small_gap() const {
    return smooth_ && is_large_image() && context_.gap == 0 && run_.seconds_left() == infinity;
  }
  [[nodiscard]] bool is_close_enough() const {
    return takes_small_gap() && context_.proof.within(small_gap, best_.energy, best_.lower_bound);
  }
  [[nodiscard]] bool full_trws_fits() try {
    const Estimate need = trws_cost();
    return need.bytes <= run_.memory_left() && need.seconds <= run_.seconds_left();
  } catch (const LimitExceeded&) {
    return false;
  }

  [[nodiscard]] double labelling_bytes() const { return sizeof(Label) * size_.variables; }
  [[nodiscard]] double qpbf_bytes() const { return 24 * size_.variables + 96 * size_.uses; }
  [[nodiscard]] double index_seconds() const { return cost_model::indexed_variable * (size_.variables + size_.uses); }
  [[nodiscard]] bool moves_help() const { return graph_.max_label_count() > 2 || best_.energy == infinity; }

  /// Merges another method's answer, and fuses its labels with the best. Returns whether the energy fell.
  bool take(Solution found) {
    // Until one is taken the best may be only a rough start.
    const bool fuses = std::exchange(has_taken_, true) && cuttable_ && found.energy != best_.energy &&
                       found.labels.size() > 0 && best_.labels.size() > 0;
    if (!fuses) return merge(std::move(found));
    const Labels other = found.energy < best_.energy ? best_.labels : found.labels;
    const double before = best_.energy;
    merge(std::move(found));
    const auto fusion = [&](const FactorGraph<T>& graph, const Labels& first, Run& part) {
      return run_fusion(graph, first, best_.labels, part);
    };
    const auto cost = [&] { return Estimate{index_seconds(), fusion_bytes(graph_)}; };
    if (!done()) attempt("fusion", cost, [&] { merge(solve_in_share(0.2, other, fusion)); }, run_, context_.report);
    return best_.energy < before;
  }

  /// TRW-S from where it stopped. Returns whether the energy fell.
  bool resume_trws(int iterations, double share) {
    const TrwsOptions options{.max_iterations = iterations,
                              .gap = takes_small_gap() ? small_gap / 2 : context_.gap,
                              .tolerance = 1e-6,
                              .initial_labels = best_.labels};
    trws_memory_.reset();
    trws_finished_ = false;
    Solution found = solve_in_share(share, options,
                                    [&](const auto&, const auto&, Run& part) { return trws_->resume(options, part); });
    trws_memory_.emplace(run_, trws_->bytes());
    trws_finished_ = found.stop != Stop::time && found.stop != Stop::interrupted;
    return take(std::move(found));
  }

  /// The same, and then moves if it did.
  bool bound(int iterations, double share) {
    if (!resume_trws(iterations, share)) return false;
    if (is_close_enough()) return true;
    static constexpr auto polish = std::to_array<Stage<Descent>>({
        {"expansion", &Descent::wants_moves, &Descent::expansion_cost, &Descent::expand},
        {"local-search", &Descent::is_rough, &Descent::local_search_cost, &Descent::search_briefly},
    });
    run_plan(polish, *this, run_, context_.report);
    return true;
  }

  void expand_in_share(double share) {
    const ExpansionOptions options{.initial_labels = best_.labels, .max_iterations = 4};
    merge(solve_in_share(share, options, run_expansion<T>));
  }

  void search_locally(double share, LocalSearchOptions options) {
    options.initial_labels = best_.labels;
    options.seed = context_.seed;
    merge(solve_in_share(share, options, run_local_search<T>));
  }

  GraphSize size_;
  std::unique_ptr<TrwsState> trws_;
  std::optional<Run::Reservation> trws_memory_;
  double trws_seconds_ = 0, narrow_bytes_ = 0;
  bool pairwise_ = true, cuttable_ = true, smooth_ = true;
  bool settled_ = false;  // Whether TRW-S has done all that there is to do on a smooth graph.
  bool has_taken_ = false, trws_finished_ = false, narrow_improved_ = false;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
