// The methods of `minimize` that work on explicit tables: simplify, drop labels that bounds rule out, split into
// components, and search each.
#pragma once

#include <functional>
#include <vector>

#include "quadrille/solve/detail/minimum/descent.hpp"
#include "quadrille/solve/detail/minimum/part_search.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Improves `best`, an answer for a graph whose variables come first in the model. Members that do work throw `Stopped`
/// when the run ends; `best` has then had all that they found.
class TableSearch {
 public:
  /// `energy` is the graph's.
  TableSearch(TableModel model, Variable variables, std::function<double(const Labels&)> energy, Solution& best,
              Quest& quest)
      : variables_(variables), energy_(std::move(energy)), best_(best), quest_(quest) {
    quest.note("simplify");
    simplify(std::move(model));
  }

  void eliminate_narrow_parts(double effort) {
    for_open_parts([&](PartSearch& part) { part.try_exact(effort); });
  }

  /// Runs the linear-time methods. Their bounds rule out labels, and what is left may simplify further.
  void descend() {
    for (bool shrunk = true; shrunk && !quest_.over(best_);) {
      TableModel model = unsolved_model();
      const FactorGraph<double> graph = graph_of(model);
      Solution found;
      Descent descent(graph, found, quest_);
      descent.cut();
      descent.begin();
      descent.finish(false);
      best_.iterations += found.iterations;
      best_.lower_bound = std::max(best_.lower_bound, found.lower_bound);
      for (PartSearch& part : parts_) {
        if (found.energy == infinity) break;
        std::vector<int> labels;
        for (const int variable : part.variables()) labels.push_back(found.labels[variable]);
        part.offer(std::move(labels));
      }
      report();
      shrunk = !quest_.over(best_) && forbid_dear_labels(graph, descent.label_bounds(), model);
      if (shrunk) simplify(std::move(model));
    }
  }

  void search(double effort) {
    for_open_parts([&](PartSearch& part) { part.advance(effort, best_.energy - (parts_bound_ - part.bound())); });
  }

 private:
  void simplify(TableModel model) {
    const Simplification& step = steps_.emplace_back(std::move(model), Query::minimum, true, &quest_.run);
    parts_.clear();
    for (Component& part : split_components(step.model())) parts_.emplace_back(std::move(part), quest_);
    report();
  }

  /// The model with each solved part held at its labels, which simplifies it away.
  [[nodiscard]] TableModel unsolved_model() const {
    TableModel model = steps_.back().model();
    for (const PartSearch& part : parts_) {
      for (std::size_t k = 0; part.solved() && k < part.variables().size(); ++k) {
        const int variable = part.variables()[k];
        model.tables.push_back({{variable}, std::vector<double>(model.labels[variable], infinity)});
        model.tables.back().costs[part.labels()[k]] = 0;
      }
    }
    return model;
  }

  /// Forbids the labels that no labelling as good as the best can have, if they are enough to be worth starting over.
  [[nodiscard]] bool forbid_dear_labels(const FactorGraph<double>& graph, std::span<const double> bounds,
                                        TableModel& model) const {
    const double ceiling = best_.energy + 1e-9 * std::max(1.0, std::abs(best_.energy));
    const auto dear = std::ranges::count_if(bounds, [&](double bound) { return bound > ceiling; });
    if (dear * 20 <= std::ssize(bounds)) return false;
    for (int variable = 0; variable < model.size(); ++variable) {
      CostTable& table = model.tables.emplace_back(CostTable{{variable}, {}});
      for (const double bound : bounds.subspan(graph.label_start(variable), graph.label_count(variable))) {
        table.costs.push_back(bound > ceiling ? infinity : 0);
      }
    }
    return true;
  }

  template <class Work>
  void for_open_parts(Work work) {
    try {
      for (PartSearch& part : parts_) {
        if (part.solved() || parts_bound_ >= best_.energy) continue;
        const double before = part.bound();
        work(part);
        parts_bound_ += part.bound() - before;
      }
    } catch (const Stopped&) {
      report();
      throw;
    }
    report();
  }

  /// Puts the parts' labels and bounds together, and carries them back to the graph.
  void report() {
    const TableModel& model = steps_.back().model();
    std::vector<int> labels(model.size());
    double energy = parts_bound_ = model.constant;
    bool solved = true;
    for (const PartSearch& part : parts_) {
      for (std::size_t k = 0; k < part.variables().size(); ++k) labels[part.variables()[k]] = part.labels()[k];
      energy += part.energy();
      parts_bound_ += part.bound();
      solved = solved && part.solved();
    }
    Solution found;
    found.lower_bound = parts_bound_;
    if (energy < infinity) {
      for (std::size_t k = steps_.size(); k-- > 0;) labels = steps_[k].labels(labels);
      found.labels = first_labels(labels, variables_);
      found.energy = energy_(found.labels);
      if (solved) found.lower_bound = found.energy;
    }
    quest_.merge(found, best_);
  }

  Variable variables_;
  std::function<double(const Labels&)> energy_;
  Solution& best_;
  Quest& quest_;
  std::vector<Simplification> steps_;  // Each is of the last one's model, less labels that no optimum needs.
  std::vector<PartSearch> parts_;      // Of the last step's model.
  double parts_bound_ = 0;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
