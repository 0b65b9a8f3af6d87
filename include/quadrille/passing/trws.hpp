// Sequential tree-reweighted message passing (Kolmogorov, PAMI 2006), extended to higher-order factors as in
// Kolmogorov, PAMI 2015.
#pragma once

#include <algorithm>
#include <array>
#include <memory>

#include "quadrille/core/run.hpp"
#include "quadrille/graph/convert.hpp"
#include "quadrille/graph/detail/parallel_energy.hpp"
#include "quadrille/graph/detail/split_polynomials.hpp"
#include "quadrille/passing/detail/trws_sweep.hpp"

namespace quadrille {

struct TrwsOptions {
  int max_iterations = 500;  ///< Each is a forward and a backward pass.
  /// Stop once `energy - lower_bound <= gap * max(1, |energy|)`. A proof of optimality always stops the run.
  double gap = 0;
  /// Stop once ten iterations raise the bound by less than `tolerance * max(1, |lower_bound|)`. 0 never does.
  double tolerance = 1e-7;
  Labels initial_labels = {};  ///< If not empty, a labelling than which the result is no worse.
  int threads = 0;
  double time_limit = infinity;
  /// Called after each iteration. For a `float` graph its bound is exact only to the rounding of `float`.
  ProgressCallback progress = {};
};

namespace detail {

/// Whether a bound proves an energy to be within a relative `gap` of the least, or that none is finite.
[[nodiscard]] inline bool within_gap(double gap, double energy, double bound) {
  return bound == infinity || meets_bound(energy, bound + gap * std::max(1.0, std::abs(energy)));
}

}  // namespace detail

/// TRW-S that keeps its messages, to be run again: for more iterations, or after some unaries changed.
///
/// It refers to the graph, which must outlive it. Between runs the graph's unaries and constant may change, and
/// nothing else. For a graph of another type, see `to_factor_graph`.
template <Cost T>
class Trws {
 public:
  /// Takes time and memory linear in the labels of all factors' variables. Throws `LimitExceeded` past
  /// `limits::working_bytes`, or for a potential that has no messages and is too large to enumerate.
  explicit Trws(const FactorGraph<T>& graph)
      : layout_(std::make_unique<detail::TrwsLayout<T>>(graph)), sweep_(*layout_), structure_(structure()) {}
  explicit Trws(const FactorGraph<T>&&) = delete;

  /// Goes on from the messages of the last run, and returns the best labels of all runs. While the unaries stay the
  /// same, the bound never falls. Throws `InvalidInput` for bad options, or if the graph has grown.
  Solution run(const TrwsOptions& options = {}) {
    detail::Run run(options);
    check(options);
    prepare(run.threads());
    Solution best;
    best.methods = {"trws"};
    best.stop = Stop::iterations;
    best.lower_bound = bound_;
    if (labels_.size() > 0) offer(labels_, run.threads(), best);
    if (options.initial_labels.size() > 0) offer(options.initial_labels, run.threads(), best);
    iterate(options, run, best);
    labels_ = best.labels;
    bound_ = best.lower_bound;
    detail::judge(best);
    run.finish(best);
    return best;
  }

  /// For each label, a lower bound on the energy of the labellings that use it, laid out as the graph's `unaries()`. A
  /// label whose bound is above some labelling's energy is in no optimum. It takes about three iterations. Throws
  /// `InvalidInput` unless the last run finished on the graph as it is now.
  [[nodiscard]] std::vector<double> label_bounds(int threads = 0) const {
    detail::require(is_current(), "label bounds need a finished run on the graph as it is now");
    return certify(detail::usable_threads(threads)).label_bounds(false, detail::usable_threads(threads));
  }

 private:
  static constexpr int window = 10;
  /// How far the bound of a pass in T may be from the one in `double`.
  static constexpr double rounding = std::same_as<T, float> ? 1e-6 : 0;

  [[nodiscard]] const FactorGraph<T>& graph() const { return layout_->graph(); }
  [[nodiscard]] std::array<std::size_t, 3> structure() const {
    return {graph().unaries().size(), graph().potential_count(), graph().factor_count()};
  }

  void check(const TrwsOptions& options) const {
    detail::require(options.max_iterations >= 0, "max_iterations must be at least 0, not ", options.max_iterations);
    detail::require(options.gap >= 0, "the gap must be at least 0, not ", options.gap);
    detail::require(options.tolerance >= 0, "the tolerance must be at least 0, not ", options.tolerance);
    detail::require(structure() == structure_,
                    "the graph has gained variables, potentials or factors since this solver was made");
    if (options.initial_labels.size() > 0) graph().check_labels(options.initial_labels);
  }

  [[nodiscard]] bool is_current() const {
    return !mid_pass_ && structure() == structure_ && constant_ == graph().constant() &&
           std::ranges::equal(unaries_, graph().unaries());
  }

  void prepare(int threads) {
    if (is_current()) return;
    // An exception in the middle of a pass leaves messages that point both ways.
    if (mid_pass_) sweep_ = detail::TrwsSweep<T, T>(*layout_);
    mid_pass_ = true;
    sweep_.read_unaries(threads);
    if (constant_) sweep_.revive();
    sweep_.recount(threads);
    unaries_.assign(graph().unaries().begin(), graph().unaries().end());
    constant_ = graph().constant();
    bound_ = -infinity;
    mid_pass_ = false;
  }

  void offer(const Labels& labels, int threads, Solution& best) const {
    const double energy = detail::parallel_energy(graph(), labels, threads);
    if (energy >= best.energy) return;
    best.energy = energy;
    best.labels = labels;
  }

  /// A copy of the messages in `double`, after one more forward pass.
  [[nodiscard]] detail::TrwsSweep<double, T> certify(int threads) const {
    detail::TrwsSweep<double, T> exact(*layout_, sweep_, threads);
    exact.read_unaries(threads);
    exact.recount(threads);
    exact.pass(true, threads);
    return exact;
  }

  void iterate(const TrwsOptions& options, detail::Run& run, Solution& best) {
    const int threads = run.threads();
    std::array<double, window> past{};
    past.fill(-infinity);
    double reached = best.lower_bound;
    int& done = best.iterations;
    int decoded = -1;
    int certified = -1;
    const auto decode = [&] {
      if (std::exchange(decoded, done) != done) offer(sweep_.decode(threads), threads, best);
    };
    const auto settle_bound = [&] {
      if (std::exchange(certified, done) == done) return;
      best.lower_bound =
          std::max(best.lower_bound, std::same_as<T, double> && done > 0 ? reached : certify(threads).bound());
    };

    // Decoding and certifying cost more than an iteration, so they come at growing intervals.
    for (int next_decode = 1, next_proof = 1; done < options.max_iterations && !run.expired();) {
      const double began = run.seconds();
      mid_pass_ = true;
      sweep_.pass(true, threads);
      sweep_.pass(false, threads);
      mid_pass_ = false;
      reached = std::max(reached, sweep_.bound());
      const double gain = reached - std::exchange(past[done++ % window], reached);
      bool converged = gain < options.tolerance * std::max(1.0, std::abs(reached));
      // The last decoding and the certificate have to fit the time too.
      const bool late = run.seconds_left() < 3 * (run.seconds() - began);
      if (late) best.stop = Stop::time;
      if (done == next_decode) {
        decode();
        const bool hopeful = detail::within_gap(10 * options.gap + 0.01, best.energy, reached);
        next_decode += std::min(hopeful ? done : 3 * done, std::max(hopeful ? 32 : 48, done / 8));
      }
      if (done >= next_proof && detail::within_gap(options.gap + rounding, best.energy, reached)) {
        settle_bound();
        converged = converged || detail::within_gap(options.gap, best.energy, best.lower_bound);
        next_proof = std::same_as<T, float> ? done + 1 + done / 4 : 0;
      }
      if (converged) best.stop = Stop::converged;
      const double fraction = converged ? 1 : static_cast<double>(done) / options.max_iterations;
      if (!run.proceed({"trws", fraction, done, best.energy, reached}) || converged || late) break;
    }
    if (!detail::within_gap(0, best.energy, best.lower_bound)) decode();
    settle_bound();
    if (detail::within_gap(options.gap, best.energy, best.lower_bound)) best.stop = Stop::converged;
  }

  std::unique_ptr<const detail::TrwsLayout<T>> layout_;
  detail::TrwsSweep<T, T> sweep_;
  std::array<std::size_t, 3> structure_;
  std::vector<T> unaries_;  // With `constant_`, what the last run saw.
  std::optional<double> constant_;
  Labels labels_;
  double bound_ = -infinity;
  bool mid_pass_ = false;
};

/// Labels and a lower bound on the least energy, by TRW-S. The bound is evaluated in `double`, and where it meets the
/// energy the labels are proved optimal. Variables are visited in the order of their numbers.
///
/// An iteration is linear in the labels for Potts, truncated and P^n potentials, in the entries for pairwise tables,
/// and in the weights for deviations and pattern lists. Any other factor computes its messages once for each of its
/// variables. It throws what `Trws` throws.
template <Graph G>
[[nodiscard]] Solution trws(const G& graph, const TrwsOptions& options = {}) {
  const detail::Run clock(options);
  const auto& model = detail::as_factor_graph(graph);
  const auto split = detail::split_polynomials(model, detail::Parities::whole);
  Trws solver(split ? *split : model);
  TrwsOptions rest = options;
  rest.time_limit = clock.seconds_left();
  Solution solution = solver.run(rest);
  if (split && solution.energy < infinity) {
    solution.energy = model.energy(solution.labels);
    detail::judge(solution);
  }
  solution.seconds = clock.seconds();
  return solution;
}

}  // namespace quadrille
