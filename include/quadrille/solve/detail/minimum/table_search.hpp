// The methods of `minimize` that work on explicit tables: simplify, drop labels that bounds rule out, split into
// components, and search each.
#pragma once

#include <functional>
#include <vector>

#include "quadrille/solve/detail/minimum/descent.hpp"
#include "quadrille/solve/detail/minimum/part_search.hpp"
#include "quadrille/transform/detail/simplification.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Improves `best`, an answer for a graph whose variables come first in the model. Members that do work throw `Stopped`
/// when the run ends; `best` has then had all that they found.
template <Cost T = double>
class TableSearch {
 public:
  /// `energy` is the graph's.
  TableSearch(TableModel model, Variable variables, std::function<double(const Labels&)> energy, Solution& best,
              MinimizeContext& context)
      : variables_(variables), energy_(std::move(energy)), best_(best), context_(context) {
    note_method(context.report, "simplify");
    simplify(std::move(model));
  }

  void eliminate_narrow_parts(double effort) {
    for_open_parts(
        [&](PartSearch<>& part) { part.try_exact(effort, (part.variables().size() > 1 << 14 ? 64 : 1e7) * effort); });
  }

  /// Runs the linear-time methods. Their bounds rule out labels, and what is left may simplify further.
  void descend() {
    Run share(context_.run, 0.3 * context_.run.seconds_left());
    MinimizeContext within_share{share, context_.report, context_.proof, context_.gap, context_.seed};
    for (bool shrunk = true; shrunk && !done() && !share.expired();) {
      TableModel model = unsolved_model();
      const FactorGraph<T> graph = graph_of(model, &context_.run);
      Solution found;
      Descent descent(graph, found, within_share);
      descent.descend();
      best_.lower_bound = std::max(best_.lower_bound, found.lower_bound);
      for (PartSearch<>& part : parts_) {
        if (found.energy == infinity) break;
        std::vector<int> labels;
        for (const int variable : part.variables()) labels.push_back(found.labels[variable]);
        part.offer(std::move(labels));
      }
      report();
      shrunk = !done() && forbid_costly_labels(graph, descent.label_bounds(), model);
      if (shrunk) simplify(std::move(model));
    }
  }

  /// One round. `horizon` is all the effort that may still come.
  void search(double effort, double horizon) {
    const auto is_open = [](const PartSearch<>& part) { return !part.solved(); };
    const double open = std::max(1.0, 1.0 * std::count_if(parts_.begin(), parts_.end(), is_open));
    for_open_parts([&](PartSearch<>& part) {
      part.advance(effort, horizon / open, best_.energy - (parts_bound_ - part.bound()));
    });
  }

 private:
  [[nodiscard]] bool done() const { return context_.is_good_enough(best_); }

  void simplify(TableModel model) {
    Simplification<> step(std::move(model), Query::minimum, true, &context_.run);
    std::vector<PartSearch<>> parts;
    for (Component& part : split_components(copy_of(step.model(), context_.run), &context_.run))
      parts.emplace_back(std::move(part), context_);
    steps_.push_back(std::move(step));
    parts_ = std::move(parts);
    report();
  }

  /// The model with each solved part held at its labels, which simplifies it away.
  [[nodiscard]] TableModel unsolved_model() const {
    TableModel model = steps_.back().model();
    for (const PartSearch<>& part : parts_) {
      for (std::size_t k = 0; part.solved() && k < part.variables().size(); ++k) {
        const int variable = part.variables()[k];
        model.tables.push_back({{variable}, std::vector<double>(model.labels[variable], infinity)});
        model.tables.back().costs[part.labels()[k]] = 0;
      }
    }
    return model;
  }

  /// Forbids the labels that no labelling as good as the best can have, if they are enough to be worth starting over.
  [[nodiscard]] bool forbid_costly_labels(const FactorGraph<double>& graph, std::span<const double> bounds,
                                          TableModel& model) const {
    const double ceiling = best_.energy + 1e-9 * std::max(1.0, std::abs(best_.energy));
    const auto costly = std::count_if(bounds.begin(), bounds.end(), [&](double bound) { return bound > ceiling; });
    if (costly * 20 <= std::ssize(bounds)) return false;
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
      for (PartSearch<>& part : parts_) {
        if (part.solved() || parts_bound_ >= best_.energy) continue;
        const double before = part.bound();
        work(part);
        parts_bound_ += part.bound() - before;
      }
    } catch (...) {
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
    for (const PartSearch<>& part : parts_) {
      for (std::size_t k = 0; k < part.variables().size(); ++k) labels[part.variables()[k]] = part.labels()[k];
      energy += part.energy();
      parts_bound_ += part.bound();
      solved = solved && part.solved();
    }
    Solution found;
    found.lower_bound = parts_bound_;
    if (energy < infinity) {
      for (std::size_t k = steps_.size(); k-- > 0;) labels = steps_[k].labels(labels);
      found.labels = first_labels(labels.data(), variables_);
      found.energy = energy_(found.labels);
      if (solved) found.lower_bound = found.energy;
    }
    context_.merge(std::move(found), best_);
  }

  Variable variables_;
  std::function<double(const Labels&)> energy_;
  Solution& best_;
  MinimizeContext& context_;
  std::vector<Simplification<>> steps_;  // Each is of the last one's model, less labels that no optimum needs.
  std::vector<PartSearch<>> parts_;      // Of the last step's model.
  double parts_bound_ = 0;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
