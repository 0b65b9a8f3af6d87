// The plan of marginal MAP on a simplified model of tables.
#pragma once

#include <array>

#include "quadrille/passing/sum_product.hpp"
#include "quadrille/solve/detail/queries/common.hpp"
#include "quadrille/solve/detail/queries/query_blocks.hpp"
#include "quadrille/solve/minimize.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Costs are -ln of sums. Whenever the plan ends, the members have the best answer so far.
template <Cost T = double>
class MarginalMapSearch {
 public:
  /// No scope of the model is empty. All else that it is given must outlive it.
  MarginalMapSearch(TableModel model, std::span<const int> query, const QueryOptions& options, Run& run, Report& report)
      : model_(std::move(model)),
        query_(query),
        summed_(model_.size() - static_cast<int>(query.size())),
        options_(options),
        run_(run),
        report_(report),
        blocks_run_(run, infinity, [this](const Progress& /*step*/) { return run_.proceed({"blocks", 0, round_}); }),
        random_(options.seed) {}
  MarginalMapSearch(const MarginalMapSearch&) = delete;
  MarginalMapSearch& operator=(const MarginalMapSearch&) = delete;

  void solve() {
    using Self = MarginalMapSearch;
    static constexpr auto plan = std::to_array<Stage<Self>>({
        {"exact", &Self::always, &Self::no_cost, &Self::find_orders},
        {"exact", &Self::exact_is_cheap, &Self::exact_cost, &Self::sum_exactly},
        {"annealing", &Self::can_search, &Self::no_cost, &Self::start_from_annealing},
        {"exact", &Self::lacks_exact_sum, &Self::exact_cost, &Self::sum_exactly},
        {"annealing", &Self::can_search, &Self::no_cost, &Self::start_from_long_annealing},
        {"search", &Self::can_search, &Self::no_cost, &Self::start_from_minimum},
        {"wmb", &Self::wants_bound, &Self::no_cost, &Self::sum_in_parts},
        {"bp", &Self::can_search, &Self::no_cost, &Self::start_from_beliefs},
        {"blocks", &Self::can_improve, &Self::no_cost, &Self::improve},
    });
    Run planned(run_, run_.seconds_left() < infinity ? infinity : 3600);
    run_plan(plan, *this, planned, report_);
  }

  [[nodiscard]] bool done() const {
    if (best_.cost == infinity) return bound_ == infinity;
    return best_.cost - bound_ <= 1e-12 * (best_.cost - floor_) + 4e-16 * std::abs(best_.cost);
  }

  /// A label for each query variable, or none. Where `cost` is infinite they are a guess, whose sum is not known.
  [[nodiscard]] std::span<const int> labels() const {
    return std::span(best_.labels).subspan(best_.labels.empty() ? 0 : summed_);
  }
  [[nodiscard]] double cost() const { return best_.cost; }
  /// On the cost of every choice.
  [[nodiscard]] double bound() const { return bound_; }

 private:
  using Choice = typename QueryBlocks<>::Choice;

  static constexpr double cheap = 1 << 26, annealing_round = 1 << 20;  // Operations.

  // NOLINTBEGIN(readability-make-member-function-const): the members of a `Stage` have one type
  bool always() { return true; }
  Estimate no_cost() { return {}; }
  bool can_search() { return blocks_.has_value(); }
  bool can_improve() { return can_search() && best_.cost < infinity; }
  bool exact_is_cheap() { return free_.operations + 20 * free_.entries_left <= cheap; }
  bool lacks_exact_sum() { return ordered_ && !summed_exactly_; }
  bool wants_bound() { return lacks_exact_sum() && !options_.only_exact; }

  // What is left is held as dense tables, as costs, and again by the pass that minimises.
  Estimate exact_cost() {
    const double operations = free_.operations + 20 * free_.entries_left;
    return {1.5 * operations / cost_model::operations_per_second,
            charged(free_.bytes + 2 * sizeof(double) * free_.entries_left)};
  }
  // NOLINTEND(readability-make-member-function-const)

  void find_orders() {
    Run share(run_, 0.1 + run_.seconds_left() / 3);
    const double effort = std::min(OrderBudget().effort, operations_within(run_, 1.0 / 8));
    const PartialOrder fixed =
        order_with_fixed(structure_of(model_, &share), query_, options_.seed, {.effort = effort}, share);
    model_ = renumbered(std::move(model_), fixed.variables, &share);
    free_ = order_with_free(structure_of(model_, &share), variable_range(0, model_.size()), summed_, share);
    for (int variable = 0; variable < summed_; ++variable) log_terms_ += std::log(model_.labels[variable]);
    floor_ = model_.constant - log_terms_;
    for (const CostTable& table : model_.tables) floor_ += merge_all<MinSum>(table.costs);
    bound_ = floor_;
    ordered_ = true;
    const bool affordable =
        fixed.operations <= operations_within(run_, 1.0 / 16) && charged(fixed.bytes) <= run_.memory_left();
    if (affordable && !options_.only_exact) blocks_.emplace(model_, summed_, fixed.operations, random_, blocks_run_);
  }

  void sum_exactly() {
    note_method(report_, "exact");
    summed_exactly_ = true;
    maximise(renumbered(copy_of(model_, run_), free_.variables, &run_), infinity, free_.operations);
  }

  // With the most terms that fit the time, and leave tables that `minimize` can work on.
  void sum_in_parts() {
    const TableModel ordered = renumbered(copy_of(model_, run_), free_.variables, &run_);
    const double operations = std::min(16 * cheap, operations_within(run_, 1.0 / 16));
    const double bytes = std::min(run_.memory_left() / 16, bytes_of(model_) + operations / 64);
    for (std::int64_t terms = std::min<std::int64_t>(options_.max_terms, 1 << 16);; terms = (terms + 3) / 4) {
      const MiniBucketCost cost(ordered, static_cast<double>(terms), &run_);
      if (terms > 1 && (cost_model::matched_entry * cost.operations() > operations || cost.bytes(false) > bytes))
        continue;
      run_.require_memory(charged(2 * cost.bytes(false)), "wmb");
      note_method(report_, "wmb");
      return maximise(ordered, static_cast<double>(terms), 2 * cost.operations());
    }
  }

  /// Sums out all but the query, and minimises what is left.
  void maximise(const TableModel& ordered, double terms, double operations) {
    WorkMeter meter(run_, terms == infinity ? "exact" : "wmb", operations);
    PartialSum sum(ordered, summed_, terms, meter);
    const bool exact = sum.exact();
    const TableModel rest = std::move(sum).rest();
    const Run::Reservation held(run_, charged(bytes_of(rest)));
    // After an exact sum that leaves small tables, no block search could do better than `minimize` on those.
    const double exact_share = bytes_of(rest) <= bytes_of(model_) + 0x1p23 ? 0.9 : 0.5;
    const Solution found = minimum_of(rest, exact ? exact_share : 1.0 / 8);
    bound_ = std::max(bound_, found.lower_bound);
    if (found.energy == infinity) return;
    Choice choice{best_.labels, found.energy};
    choice.labels.resize(summed_);
    choice.labels.insert(choice.labels.end(), found.labels.data(), found.labels.data() + found.labels.size());
    if (exact) {
      if (choice.cost < best_.cost) best_ = std::move(choice);
      if (found.status == Status::exact) bound_ = best_.cost;
    } else if (blocks_) {
      start_from(std::move(choice.labels));
    } else if (best_.labels.empty()) {
      best_.labels = std::move(choice.labels);
    }
  }

  Solution minimum_of(const TableModel& rest, double share) {
    Solution found;
    if (rest.constant == infinity) found.lower_bound = infinity;
    if (rest.constant == infinity || eliminate_rest(rest, share, found)) return found;
    require<LimitExceeded>(!options_.only_exact, "what is left on the query variables is too wide");
    const Run::Reservation held(run_, charged(2 * bytes_of(rest)));
    run_.require_memory(0, "minimising over the query variables");
    Run part(run_, share * run_.seconds_left());
    found = run_minimize<T>(graph_of(rest, &part), {.seed = options_.seed}, part);
    note_step(report_, found);
    return found;
  }

  bool eliminate_rest(const TableModel& rest, double share, Solution& found) {
    const double operations = operations_within(run_, share / 2);
    const Structure structure = structure_of(rest, &run_);
    const auto order =
        find_order(structure, {.seed = options_.seed}, run_, {std::min(cheap, operations / 8), operations});
    if (!order) return false;
    const double bytes = run_.memory_left() - charged(2 * bytes_of(rest));
    const ExactPlan plan = plan_exact(structure, *order, Query::minimum, bytes, 0, &run_);
    if (charged(plan.bytes) > bytes || plan.operations > 2 * operations) return false;
    const ExactAnswer answer = solve_exact(copy_of(rest, run_), plan, Query::minimum, run_);
    found.energy = found.lower_bound = answer.cost;
    if (answer.cost < infinity) found.labels = first_labels(answer.labels.data(), rest.size());
    judge(found);
    return true;
  }

  const FactorGraph<T>& graph() { return graph_ ? *graph_ : graph_.emplace(graph_of(model_, &run_)); }

  void start_from_annealing() { anneal(2, {}); }
  void start_from_long_annealing() { anneal(most_annealing_rounds(), {}); }

  // Each round takes twice the last.
  [[nodiscard]] int most_annealing_rounds() const {
    return std::clamp(std::ilogb(1 + operations_within(run_, 1.0 / 8) / annealing_round), 2, 10);
  }

  [[nodiscard]] Labels best_labels() const {
    return first_labels(best_.labels.data(), static_cast<int>(best_.labels.size()));
  }

  void anneal(int rounds, const Labels& start) {
    note_method(report_, "annealing");
    Run part(run_, run_.seconds_left() / 3);
    annealed_ += std::ldexp(annealing_round, rounds);
    start_from(run_anneal(graph(), {.initial_labels = start, .max_iterations = rounds, .seed = random_.bits()}, part));
  }

  void start_from_minimum() {
    Run part(run_, run_.seconds_left() / 5);
    const Solution found = run_minimize(graph(), {.initial_labels = best_labels(), .seed = options_.seed}, part);
    note_step(report_, found);
    bound_ = std::max(bound_, found.lower_bound - log_terms_);  // No term of a sum is above the largest.
    start_from(found);
  }

  void start_from_beliefs() {
    Run part(run_, run_.seconds_left() / 16);
    const Partition found =
        run_sum_product(graph(), {.max_iterations = 50, .tolerance = 1e-3, .marginals = true}, part);
    note_method(report_, "bp");
    std::vector<int> labels;
    labels.reserve(found.marginals.size());
    for (const std::vector<double>& belief : found.marginals)
      labels.push_back(static_cast<int>(std::ranges::max_element(belief) - belief.begin()));
    if (!labels.empty()) start_from(std::move(labels));
  }

  void start_from(const Solution& found) {
    if (found.energy < infinity) start_from({found.labels.data(), found.labels.data() + found.labels.size()});
  }

  /// Makes a start the best choice if it is, and gives that what is better in the other.
  void start_from(std::vector<int> labels) {
    Choice choice{std::move(labels)};
    choice.cost = blocks_->cost_of(choice.labels);
    if (choice.cost == infinity) return;
    note_method(report_, "blocks");
    if (choice.cost < best_.cost) std::swap(choice, best_);
    if (choice.cost == infinity) return;
    const double until = blocks_->spent() + operations_within(run_, 1.0 / 32);
    blocks_->recombine(best_, choice.labels, until);
    if (choice.cost > best_.cost && choice.cost < runner_up_.cost) runner_up_ = std::move(choice);
  }

  /// By small blocks, within a part of the time.
  void descend_from_runner_up() {
    if (runner_up_.cost == infinity) return;
    const double until = blocks_->spent() + operations_within(run_, 1.0 / 32);
    while (blocks_->sweep(runner_up_, small_, until)) continue;
    start_from(runner_up_.labels);
    runner_up_ = {};
  }

  /// Each round solves blocks of the best choice, which grow while they gain nothing; and spends as much again on
  /// annealing for further starts.
  void improve() {
    const double effort = run_.seconds_left() < infinity ? infinity : 0x1p32;
    const auto spent = [&] { return blocks_->spent() + annealed_; };
    typename QueryBlocks<>::Allowance large = small_;
    annealed_ = 0;
    while (!done() && spent() < effort) {
      if (!blocks_->sweep(best_, large)) large.extra = std::min(2 * large.extra, operations_within(run_, 1.0 / 64));
      const double until = blocks_->spent();
      while (!blocks_->has_solved_all() && annealed_ < until) {
        const auto rounds = static_cast<int>(random_.below(most_annealing_rounds() + 1));
        anneal(rounds, random_.below(2) == 0 ? best_labels() : Labels());
      }
      descend_from_runner_up();
      if (blocks_->has_solved_all()) bound_ = best_.cost;
      ++report_.iterations;
      if (!run_.proceed({"blocks", 0, ++round_})) return;
    }
  }

  TableModel model_;  // Once it is ordered, the query variables are its last.
  std::span<const int> query_;
  int summed_;
  const QueryOptions& options_;
  Run& run_;
  Report& report_;
  Run blocks_run_;  // Reports the many small steps of the blocks as one stage.
  Random random_;
  PartialOrder free_;
  std::optional<QueryBlocks<>> blocks_;  // Only where the sum with the query fixed is affordable.
  std::optional<FactorGraph<T>> graph_;
  typename QueryBlocks<>::Allowance small_{1 << 16};
  bool ordered_ = false, summed_exactly_ = false;
  int round_ = 0;
  double log_terms_ = 0;     // Of a sum.
  double annealed_ = 0;      // Operations.
  Choice best_, runner_up_;  // The latter is the best start that has had no descent.
  double floor_ = -infinity, bound_ = -infinity;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
