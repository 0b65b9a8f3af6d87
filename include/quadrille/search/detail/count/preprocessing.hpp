// What the clauses can tell before a count begins (Lagniez and Marquis, AAAI 2014; Korhonen and Jaervisalo, CP 2021):
// labels that no finite labelling has, variables that copy one another, and nogoods that follow from the others.
// Each stops when it has taken `effort`, and throws `Stopped` when the run ends.
#pragma once

#include "quadrille/search/detail/count/clausal_model.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Takes a search that has just found a labelling, and returns a table that forbids each label that it proves dead.
/// Every labelling on the way vouches for all of its labels.
QUADRILLE_ON_DEMAND
std::vector<CostTable> find_dead_labels(std::span<const int> labels, ClauseSearch<>& search, double effort,
                                        WorkMeter& meter) {
  ClauseEngine<>& engine = search.engine();
  std::vector<std::pair<int, int>> doubted;
  for (int v = 0; v < std::ssize(labels); ++v) {
    for (int label = 0; label < labels[v]; ++label) doubted.emplace_back(v, label);
  }
  const auto vouch = [&] {
    effort -= 10 * static_cast<double>(doubted.size());
    std::erase_if(doubted, [&](std::pair<int, int> at) { return search.was_allowed(at.first, at.second); });
  };
  vouch();
  const double each = effort / 32;
  std::vector<CostTable> dead;
  for (engine.backtrack(0); !doubted.empty() && effort > 0 && engine.propagate(); engine.backtrack(0)) {
    const auto [variable, label] = doubted.back();
    doubted.pop_back();
    const int literal = search.literal(variable, label);
    if (engine.truth(literal) > 0) continue;
    if (engine.truth(literal) == 0) {
      engine.decide(literal);
      const bool consistent = engine.propagate();
      const double work = engine.take_work();
      effort -= work;
      meter.advance(work);
      if (consistent) {
        for (const auto& [v, l] : doubted) engine.prefer(search.literal(v, l));
        double left = each;
        const ClauseSearch<>::Outcome outcome = search.search_under_decisions(left, meter);
        effort -= each - left;
        if (outcome == ClauseSearch<>::Outcome::found) vouch();
        if (outcome != ClauseSearch<>::Outcome::impossible) continue;
      }
      engine.backtrack(0);
      const int ruled_out = literal ^ 1;
      engine.add({&ruled_out, 1});
    }
    CostTable& table = dead.emplace_back(CostTable{{variable}, std::vector<double>(labels[variable])});
    table.costs[label] = infinity;
  }
  return dead;
}

/// Returns a table for each pair of binary variables of which propagation shows that either determines the other.
QUADRILLE_ON_DEMAND
std::vector<CostTable> find_copies(std::span<const int> labels, ClauseSearch<>& search, double effort,
                                   WorkMeter& meter) {
  ClauseEngine<>& engine = search.engine();
  std::vector<CostTable> copies;
  std::vector<bool> is_copy(labels.size());
  std::vector<int> implied;
  engine.backtrack(0);
  for (int v = 0; v < std::ssize(labels) && effort > 0 && engine.propagate(); ++v) {
    if (labels[v] != 2 || is_copy[v] || engine.truth(search.literal(v, 0)) != 0) continue;
    engine.decide(search.literal(v, 0));
    implied.clear();
    if (engine.propagate()) implied.assign(engine.trail_above(0).begin() + 1, engine.trail_above(0).end());
    engine.backtrack(0);
    engine.decide(search.literal(v, 1));
    if (!engine.propagate()) implied.clear();
    for (const int literal : implied) {
      const int other = search.variable_of(literal / 2);
      if (labels[other] != 2 || engine.truth(literal) >= 0) continue;
      is_copy[other] = true;
      const double equal = search.label_of(literal) == 0 ? 0 : infinity;
      const double unequal = search.label_of(literal) == 0 ? infinity : 0;
      copies.push_back({{v, other}, {equal, unequal, unequal, equal}});
    }
    engine.backtrack(0);
    const double work = engine.take_work();
    effort -= work;
    meter.advance(work);
  }
  return copies;
}

/// What `probe_constraints` has found.
struct ProbedModel {
  bool impossible = false;
  std::vector<int> labels = {};  ///< A finite labelling; empty if none was found.
  /// Constraints that every finite labelling meets. Simplification makes a smaller model with them than without.
  std::vector<CostTable> consequences = {};
};

/// Looks for a finite labelling, and with what is left of `effort`, but at most `most_probing`, for dead labels and
/// copies. `found` is filled in as it goes. Throws `LimitExceeded` if the clauses pass `bytes`.
QUADRILLE_ON_DEMAND
void probe_constraints(const TableModel& model, double effort, double most_probing, double bytes, Run& run,
                       ProbedModel& found) {
  run.begin("clauses");
  std::vector<int> cheapest;
  cheapest.reserve(model.labels.size());
  for (const std::vector<double>& unary : unaries_of(model)) {
    cheapest.push_back(static_cast<int>(std::min_element(unary.begin(), unary.end()) - unary.begin()));
  }
  ClauseSearch search(model, cheapest, run, bytes);
  WorkMeter meter(run, "clauses", effort);
  const ClauseSearch<>::Outcome outcome = search.search_under_decisions(effort, meter);
  found.impossible = outcome == ClauseSearch<>::Outcome::impossible;
  if (outcome != ClauseSearch<>::Outcome::found) return;
  found.labels = search.labels();
  effort = std::min(effort, most_probing);
  found.consequences = find_dead_labels(model.labels, search, 0.75 * effort, meter);
  for (CostTable& copy : find_copies(model.labels, search, 0.25 * effort, meter)) {
    found.consequences.push_back(std::move(copy));
  }
}

/// Moves to `model.implied` each nogood whose labels lead to a conflict by propagation on those that stay. Throws
/// `LimitExceeded` if the clauses pass `bytes`.
QUADRILLE_ON_DEMAND
void set_aside_implied_nogoods(ClausalModel& model, double effort, double bytes, WorkMeter& meter) {
  if (model.nogoods.size() == 0) return;
  ClauseSearch search(model.rest, {}, meter.run(), bytes);
  ClauseEngine<>& engine = search.engine();
  std::vector<int> names(model.nogoods.size());
  for (int k = 0; k < model.nogoods.size(); ++k) names[k] = add_nogood(model.nogoods[k], search);
  if (!engine.propagate()) return;
  const auto leads_to_conflict = [&](int entry) {
    const int literal = search.literal(entry / 2, entry % 2);
    if (engine.truth(literal) != 0) return engine.truth(literal) < 0;
    engine.decide(literal);
    return !engine.propagate();
  };
  // What holds at level 0 may rest on the very nogood that is in question.
  const auto is_open = [&](int entry) { return engine.truth(search.literal(entry / 2, 0)) == 0; };
  Lists kept;
  for (int k = 0; k < model.nogoods.size(); ++k) {
    const std::span<const int> nogood = model.nogoods[k];
    engine.set_active(names[k], false);
    const bool implied =
        effort > 0 && std::ranges::all_of(nogood, is_open) && std::ranges::any_of(nogood, leads_to_conflict);
    engine.backtrack(0);
    engine.set_active(names[k], !implied);
    (implied ? model.implied : kept).push_back(nogood);
    const double work = 50 + engine.take_work();
    effort -= work;
    meter.advance(work);
  }
  model.nogoods = std::move(kept);
}

}  // namespace quadrille::detail::QUADRILLE_ISA
