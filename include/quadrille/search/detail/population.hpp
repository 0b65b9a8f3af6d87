// Many runs of annealing, short and long, and the children of their results.
#pragma once

#include <array>
#include <optional>

#include "quadrille/search/detail/soft_costs.hpp"
#include "quadrille/search/detail/spins.hpp"
#include "quadrille/search/detail/table_walk.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// The best labellings so far of a `SpinModel` or of `WalkedTables`.
///
/// Where good labellings are made of independent parts, as on a grid, many short runs and their children do best.
/// Elsewhere long runs do. So each length of run has the same share of the work, but for that which last found a better
/// labelling, which has more.
///
/// In time all members grow alike. Then the best joins the elders, which mate only among themselves, and the population
/// starts again.
template <class Model>
class Population {
 public:
  /// Its first elder is the local minimum below `start`.
  Population(Model model, const std::vector<int>& start, std::uint64_t seed) : model_(std::move(model)), random_(seed) {
    Walker first(model_, start);
    quench(first, random_);
    admit({first.labels(), first.energy()}, elders_);
    Walker probe(model_, random_labels(random_));
    range_ = temperatures_of(probe, random_);
    shortest_ = 40 * (100 + probe.sweep(range_.hot, random_));
  }

  [[nodiscard]] const std::vector<ScoredLabels>& elders() const { return elders_; }

  void admit(const std::vector<int>& labels) { admit({labels, Walker(model_, labels).energy()}, elders_); }

  /// Spends about `effort`, or ends with the run.
  void advance(double effort, Run& run) {
    constexpr double growth = 8;
    constexpr double favour = 4;
    // With no time limit the result must not depend on the threads.
    const int runs = run.seconds_left() < infinity ? run.threads().count : 2;
    for (const double end = spent_ + effort; spent_ < end && run.poll();) {
      std::size_t chosen = 0;
      for (std::size_t k = 1; k < turns_.size() && 4 * runs * shortest_ * std::pow(growth, k) <= end; ++k) {
        if (turns_[k] < turns_[chosen]) chosen = k;
      }
      const double length = std::min(shortest_ * std::pow(growth, chosen), std::max(effort / runs, shortest_ / 8));
      // A length that has only now become affordable does not make up for the past.
      if (turns_[chosen] == 0) turns_[chosen] = turns_[0];
      turns_[chosen] += runs * length / (chosen == favoured_ ? favour : 1);
      spent_ += runs * length;
      const double before = members_.empty() ? infinity : members_.front().energy;
      breed(length, runs, run);
      if (members_.front().energy < before) {
        favoured_ = chosen;
        gained_at_ = spent_;
      } else if (spent_ - gained_at_ > std::max((gained_at_ - began_at_) / 2, 64 * shortest_)) {
        promote(run);
        members_.clear();
        began_at_ = spent_;
      }
    }
    if (!members_.empty()) promote(run);
  }

 private:
  using Walker = typename Model::Walker;

  [[nodiscard]] std::vector<int> random_labels(Random& random) const {
    std::vector<int> labels(model_.size());
    for (int v = 0; v < model_.size(); ++v) labels[v] = static_cast<int>(random.below(model_.label_count(v)));
    return labels;
  }

  /// Anneals from random labels, or warms a member again, and recombines each result with a few members.
  void breed(double length, int runs, Run& run) {
    constexpr std::size_t most_mates = 10;
    constexpr double share = 0.25;  // Of the work, for the child.
    std::vector<ScoredLabels> children(runs);
    const std::uint64_t seed = random_.bits();
    parallel_for(children.size(), run.threads(), [&](std::size_t k, int worker) {
      Random random(seed, k);
      const bool afresh = members_.empty() || random.below(4) > 0;
      // The range is only a guess, so runs differ in how hot they start.
      const double heat = afresh ? std::exp2(2 * random.uniform() - 0.7) : std::exp2(-0.5 - random.uniform());
      Walker walker(model_, afresh ? random_labels(random) : members_[random.below(members_.size())].labels);
      ScoredLabels& fresh = children[k] =
          cool(walker, {heat * range_.hot, range_.cold}, (1 - share) * length, random, run, worker);
      if (run.expired()) return;
      std::vector<const ScoredLabels*> parents;
      parents.reserve(members_.size());
      for (const ScoredLabels& member : members_) parents.push_back(&member);
      random.shuffle(parents);
      parents.resize(std::min(parents.size(), 1 + random.below(most_mates)));
      parents.insert(parents.begin(), &fresh);
      ScoredLabels child = model_.recombine(parents, share * length, random, run, worker);
      if (child.energy < fresh.energy) fresh = std::move(child);
    });
    for (ScoredLabels& child : children) admit(std::move(child), members_);
  }

  /// Admits the best member to the elders, and then the child of them all.
  void promote(Run& run) {
    admit(members_.front(), elders_);
    std::vector<const ScoredLabels*> parents(elders_.size());
    for (std::size_t k = 0; k < parents.size(); ++k) parents[k] = &elders_[k];
    if (!run.expired()) admit(model_.recombine(parents, shortest_, random_, run, 0), elders_);
  }

  /// Members stay in order of energy. Of two with one energy, which are often the same but for ties, the newer stays.
  static void admit(ScoredLabels newcomer, std::vector<ScoredLabels>& members) {
    constexpr std::size_t most_members = 16;
    const auto is_equal = [&](const ScoredLabels& member) {
      return std::abs(member.energy - newcomer.energy) <= 1e-12 * std::abs(member.energy);
    };
    const auto is_worse = [&](const ScoredLabels& member) { return member.energy > newcomer.energy; };
    if (const auto twin = std::find_if(members.begin(), members.end(), is_equal); twin != members.end()) {
      twin->labels = std::move(newcomer.labels);
      return;
    }
    members.insert(std::find_if(members.begin(), members.end(), is_worse), std::move(newcomer));
    members.resize(std::min(members.size(), most_members));
  }

  Model model_;
  Random random_;
  Temperatures range_;
  std::vector<ScoredLabels> members_, elders_;
  double shortest_ = 0, spent_ = 0, began_at_ = 0, gained_at_ = 0;
  std::array<double, 6> turns_ = {};  // The work that each length has had, by its share.
  std::size_t favoured_ = 0;
};

/// Stochastic search on a model of tables, with at least one variable. The model must outlive it.
QUADRILLE_ON_DEMAND
class Annealer {
 public:
  Annealer(const TableModel& model, std::uint64_t seed) : model_(model), seed_(seed) {}

  /// Beyond the model's own: a copy with finite costs, each pair in both directions, and labellings.
  [[nodiscard]] static double bytes(double variables, double table_bytes, int threads) {
    return 4.5 * table_bytes + (100 + 80.0 * threads) * variables + 4e4;
  }

  /// Spends about `effort`, or ends with the run. Returns labels that are no worse than `best`.
  [[nodiscard]] std::vector<int> improve(std::vector<int> best, double effort, Run& run) {
    run.begin("annealing");
    if (!spins_ && !tables_) {
      TableModel soft = softened(model_, strictness_);
      if (SpinModel<>::takes(soft)) {
        spins_.emplace(SpinModel<>(soft), best, seed_++);
      } else {
        tables_.emplace(WalkedTables<>(std::move(soft)), best, seed_++);
      }
    }
    const auto advance = [&](auto& population) -> const std::vector<ScoredLabels>& {
      population.admit(best);
      population.advance(effort, run);
      return population.elders();
    };
    const std::vector<ScoredLabels>& members = spins_ ? advance(*spins_) : advance(*tables_);
    const auto is_allowed = [&](const ScoredLabels& member) { return energy_of(model_, member.labels) < infinity; };
    const auto found = std::find_if(members.begin(), members.end(), is_allowed);
    if (found != members.end() && energy_of(model_, found->labels) < energy_of(model_, best)) best = found->labels;
    // Where a penalty has been worth paying, the next search has higher ones.
    if (found != members.begin() && strictness_ < 1000) {
      strictness_ *= 4;
      spins_.reset();
      tables_.reset();
    }
    return best;
  }

 private:
  const TableModel& model_;
  std::uint64_t seed_;
  double strictness_ = 1.1;
  std::optional<Population<SpinModel<>>> spins_;
  std::optional<Population<WalkedTables<>>> tables_;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
