// The definitions of local_search.hpp.
#pragma once

#include <numeric>

#include "quadrille/core/detail/random.hpp"
#include "quadrille/cut/detail/factor_index.hpp"
#include "quadrille/cut/detail/region_solver.hpp"
#include "quadrille/cut/local_search.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Grows random regions, tabulates the factors that meet each, and has `RegionSolver` solve it.
template <Cost T>
class RegionSearch {
 public:
  /// The tables of regions that are larger than the default may take `spare_bytes`.
  RegionSearch(const FactorGraph<T>& graph, const LocalSearchOptions& options, double spare_bytes, Run& run)
      : index_(graph, run),
        most_labellings_(static_cast<double>(options.region_labellings)),
        most_work_(work_limit(most_labellings_, spare_bytes)),
        random_(options.seed),
        order_(graph.variable_count()),
        value_start_(index_.size() + 1, 0),
        slot_(index_.size(), untouched) {
    std::iota(order_.begin(), order_.end(), 0);
    for (std::uint32_t f = 0; f < index_.size(); ++f) {
      value_start_[f + 1] = value_start_[f] + (index_.bank(f) != nullptr ? index_.bank(f)->width() : 0);
    }
    require_within(8 * static_cast<double>(value_start_.back()), limits::working_bytes, "bytes for local search");
    values_.resize(value_start_.back());
  }

  /// Returns whether any label changed.
  bool sweep(Labels& labels, Run& run, Progress progress) {
    for (std::uint32_t f = index_.pair_count(); f < index_.size(); ++f) {
      if (index_.bank(f) == nullptr) continue;
      run.tick(static_cast<double>(index_.scope(f).size() * index_.bank(f)->width()));
      index_.bank(f)->evaluate(index_.scope(f), labels.data(), values(f));
    }
    random_.shuffle(order_);
    std::vector<bool> covered(order_.size(), false);
    bool changed = false;
    for (std::size_t k = 0, regions = 0; k < order_.size(); ++k) {
      if (covered[order_[k]] || index_.graph().label_count(order_[k]) == 1) continue;
      progress.fraction = static_cast<double>(k) / static_cast<double>(order_.size());
      if (regions++ % 64 == 0 ? !run.proceed(progress) : !run.poll()) break;
      grow_region(order_[k]);
      for (const Variable v : region_) covered[v] = true;
      changed = solve_region(labels, run) || changed;
    }
    return changed;
  }

 private:
  static constexpr std::uint32_t untouched = ~std::uint32_t{0};

  /// A factor as the region meets it.
  struct Touched {
    std::uint32_t factor = 0;
    DepthSet depths = 0;
    std::uint32_t entries = 1;
    std::uint32_t last = untouched;  // the place of its deepest variable
  };

  /// A position in the scope of a touched factor, and the place of the one before it.
  struct Place {
    std::uint32_t position, previous;
  };

  /// The most work, and so the most entries, of the tables of a region. Nothing can stop them while they are filled.
  [[nodiscard]] static double work_limit(double labellings, double spare_bytes) {
    constexpr double entry_bytes = 6 * sizeof(double);  // with the tables of minima, in a vector that is growing
    const double affordable = std::clamp<double>(spare_bytes / entry_bytes, 0x1p15, limits::enumeration);
    return std::min(8 * std::max(labellings, 1024.0), affordable);
  }

  [[nodiscard]] double* values(std::uint32_t f) { return values_.data() + value_start_[f]; }

  template <class Range>
  [[nodiscard]] auto pick(const Range& range) {
    return range[random_.below(range.size())];
  }

  void grow_region(Variable seed) {
    for (const Touched& touched : touched_) slot_[touched.factor] = untouched;
    touched_.clear();
    places_.clear();
    region_.clear();
    counts_.clear();
    double labellings = index_.graph().label_count(seed);
    double work = work_to_add(seed);
    add(seed);
    for (int misses = 0; misses < 32 && 2 * labellings <= most_labellings_ && !index_.uses(seed).empty();) {
      // Of two factors, the smaller binds its variables more tightly.
      const auto uses = index_.uses(pick(region_));
      const Scope one = index_.scope(pick(uses).factor);
      const Scope other = index_.scope(pick(uses).factor);
      const bool one_is_tighter = one.size() > 1 && (one.size() < other.size() || other.size() == 1);
      const Variable v = pick(one_is_tighter ? one : other);
      const Label count = index_.graph().label_count(v);
      // A variable of far higher degree than the seed would be in most regions. It is only ever a seed.
      const bool hub = index_.uses(v).size() > 16 * (index_.uses(seed).size() + 4);
      if (count == 1 || hub || labellings * count > most_labellings_ || std::ranges::count(region_, v) > 0) {
        ++misses;
        continue;
      }
      work += work_to_add(v);
      if (work > most_work_) return;
      labellings *= count;
      misses = 0;
      add(v);
    }
  }

  /// Table entries, each weighed by the vector operations that it takes.
  [[nodiscard]] double work_to_add(Variable v) const {
    double work = 0;
    for (const auto [f, position] : index_.uses(v)) {
      const std::size_t length = index_.bank(f) != nullptr ? index_.bank(f)->width() : index_.scope(f).size();
      work += (slot_[f] == untouched ? 1 : touched_[slot_[f]].entries) * (1 + static_cast<double>(length) / 8);
    }
    return work * index_.graph().label_count(v);
  }

  void add(Variable v) {
    for (const auto [f, position] : index_.uses(v)) {
      if (slot_[f] == untouched) {
        slot_[f] = static_cast<std::uint32_t>(touched_.size());
        touched_.push_back({f});
      }
      Touched& touched = touched_[slot_[f]];
      touched.depths |= DepthSet{1} << region_.size();
      touched.entries *= index_.graph().label_count(v);
      places_.push_back({position, std::exchange(touched.last, static_cast<std::uint32_t>(places_.size()))});
    }
    region_.push_back(v);
    counts_.push_back(index_.graph().label_count(v));
  }

  bool solve_region(Labels& labels, Run& run) {
    chosen_.clear();
    for (const Variable v : region_) chosen_.push_back(labels[v]);
    tabulate(labels, infinity);
    if (solver_.cost(chosen_) == infinity) tabulate(labels, violation_cost);
    if (!solver_.improve(chosen_, run)) return false;
    for (std::size_t depth = 0; depth < region_.size(); ++depth) {
      const Variable v = region_[depth];
      if (labels[v] == chosen_[depth]) continue;
      for (const auto [f, position] : index_.uses(v)) {
        if (index_.bank(f) == nullptr) continue;
        index_.bank(f)->add(values(f), -1, position, labels[v], values(f));
        index_.bank(f)->add(values(f), 1, position, chosen_[depth], values(f));
      }
      labels[v] = chosen_[depth];
    }
    return true;
  }

  /// `hard` stands in for +inf.
  void tabulate(const Labels& labels, double hard) {
    hard_ = hard;
    solver_.reset(counts_);
    for (std::size_t depth = 0; depth < region_.size(); ++depth) {
      entry_ = solver_.table(DepthSet{1} << depth).data();
      for (Label l = 0; l < counts_[depth]; ++l) emit(index_.graph().unary(region_[depth], l));
    }
    for (const Touched& touched : touched_) {
      positions_.resize(std::popcount(touched.depths));
      for (std::uint32_t k = positions_.size(), at = touched.last; k-- > 0; at = places_[at].previous) {
        positions_[k] = places_[at].position;
      }
      entry_ = solver_.table(touched.depths).data();
      const Scope scope = index_.scope(touched.factor);
      const FunctionBank* bank = index_.bank(touched.factor);
      if (bank == nullptr) {
        index_.gather(touched.factor, labels, scope_labels_);
        walk_labels(touched, 0);
        continue;
      }
      stack_.resize((positions_.size() + 1) * bank->width());
      std::copy_n(values(touched.factor), bank->width(), stack_.data());
      for (const std::uint32_t i : positions_) bank->add(stack_.data(), -1, i, labels[scope[i]], stack_.data());
      walk_functions(touched, *bank, 0);
    }
  }

  void emit(double cost) { *entry_++ += cost == infinity ? hard_ : cost; }

  [[nodiscard]] Label label_count(const Touched& touched, std::size_t level) const {
    return index_.graph().label_count(index_.scope(touched.factor)[positions_[level]]);
  }

  void walk_labels(const Touched& touched, std::size_t level) {
    if (level == positions_.size()) return emit(index_.cost(touched.factor, scope_labels_));
    for (Label l = 0, count = label_count(touched, level); l < count; ++l) {
      scope_labels_[positions_[level]] = l;
      walk_labels(touched, level + 1);
    }
  }

  void walk_functions(const Touched& touched, const FunctionBank& bank, std::size_t level) {
    double* sums = stack_.data() + level * bank.width();
    if (level == positions_.size()) return emit(index_.weight(touched.factor) * bank.cost(sums));
    for (Label l = 0, count = label_count(touched, level); l < count; ++l) {
      bank.add(sums, 1, positions_[level], l, sums + bank.width());
      walk_functions(touched, bank, level + 1);
    }
  }

  FactorIndex<T> index_;
  double most_labellings_, most_work_;
  Random random_;
  std::vector<Variable> order_, region_;
  std::vector<Label> counts_, chosen_, scope_labels_;
  std::vector<std::size_t> value_start_;
  std::vector<double> values_;  // of each envelope's functions, at the current labels
  std::vector<double> stack_;
  std::vector<std::uint32_t> slot_;  // of each factor in `touched_`
  std::vector<Touched> touched_;
  std::vector<Place> places_;
  std::vector<std::uint32_t> positions_;  // of the factor that is being tabulated, by depth
  RegionSolver solver_;
  double* entry_ = nullptr;
  double hard_ = infinity;
};

template <Cost T>
double local_search_bytes(const FactorGraph<T>& graph) {
  const auto [index, values] = FactorIndex<T>::bytes(graph);
  // A region around a variable of high degree may touch every factor.
  return index + values + 13.0 * graph.variable_count() + 36 * GraphSize(graph).factors;
}

template <Cost T>
Solution run_local_search(const FactorGraph<T>& graph, const LocalSearchOptions& options, Run& run) {
  check_iterations(options.max_iterations);
  require(options.region_labellings >= 1 && options.region_labellings <= 1 << 30,
          "region_labellings must be from 1 to 2^30, not ", options.region_labellings);
  const double bytes = local_search_bytes(graph);
  run.require_memory(bytes, "local search");
  run.begin("local-search");
  Solution solution;
  solution.methods = {"local-search"};
  solution.labels = starting_labels(graph, options.initial_labels);
  solution.energy = energy_of(graph, solution.labels, run);
  try {
    RegionSearch<T> search(graph, options, run.memory_left() - bytes, run);
    for (int idle = 0; idle < 2 && !run.expired(); ++idle, ++solution.iterations) {
      if (solution.iterations == options.max_iterations) {
        solution.stop = Stop::iterations;
        break;
      }
      Labels labels = solution.labels;
      const Progress progress{.stage = "local-search", .iteration = solution.iterations, .energy = solution.energy};
      if (!search.sweep(labels, run, progress)) continue;
      // The running values of an envelope can lose small weights beside huge ones.
      const double energy = energy_of(graph, labels, run);
      if (energy > solution.energy) continue;
      solution.labels = std::move(labels);
      solution.energy = energy;
      idle = -1;
    }
  } catch (const Stopped&) {  // NOLINT(bugprone-empty-catch): the labels so far are the answer
  }
  judge(solution);
  run.finish(solution);
  return solution;
}

}  // namespace quadrille::detail::QUADRILLE_ISA
