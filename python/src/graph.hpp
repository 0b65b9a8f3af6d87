// The graph as Python holds it, and the rule that keeps it still while a solver reads it.
#pragma once

#include <map>
#include <variant>

#include "arrays.hpp"
#include "lock.hpp"
#include "quadrille/graph/evidence.hpp"

namespace quadrille::python {

class InUse : public Error {
 public:
  using Error::Error;
};

/// Counts the solvers that work on an object without the interpreter's lock. Only a holder of that lock touches it.
class Users {
 public:
  class Hold {
   public:
    explicit Hold(const Users& users) : users_(users) { ++users_.count_; }
    Hold(const Hold&) = delete;
    Hold& operator=(const Hold&) = delete;
    ~Hold() { --users_.count_; }

   private:
    const Users& users_;
  };

  void require_none(std::string_view what) const {
    require<InUse>(count_ == 0, what, " is in use by a solver that has not returned");
  }

 private:
  mutable int count_ = 0;
};

/// A `FactorGraph` of either type.
class AnyGraph {
 public:
  template <Cost T>
  explicit AnyGraph(FactorGraph<T> graph) : graph_(std::move(graph)) {}

  template <class Use>
  decltype(auto) read(const Use& use) const {
    return std::visit(use, graph_);
  }

  /// The same without the interpreter's lock.
  template <class Use>
  auto read_unlocked(const Use& use) const {
    const Users::Hold hold(users);
    const Unlocked unlocked;
    return read(use);
  }

  /// Converting an argument may run Python code, and with it other threads: so do that before this, not in `use`.
  template <class Use>
  decltype(auto) change(const Use& use) {
    users.require_none("the graph");
    return std::visit(use, graph_);
  }

  [[nodiscard]] AnyGraph copy() const {
    return read([](const auto& graph) { return AnyGraph(graph); });
  }

  /// Of an array with a number for each label: a row for each variable, or flat if the label counts differ.
  [[nodiscard]] std::vector<std::int64_t> unaries_shape() const {
    return read([](const auto& graph) -> std::vector<std::int64_t> {
      if (graph.common_label_count() > 0) return {graph.variable_count(), graph.common_label_count()};
      return {static_cast<std::int64_t>(graph.total_labels())};
    });
  }

  Users users;

 private:
  std::variant<FactorGraph<float>, FactorGraph<double>> graph_;
};

/// Returns `use(cost)`, where `cost` is a `float` or a `double` as the dtype says.
template <class Use>
decltype(auto) with_cost_type(nb::handle dtype, const Use& use) {
  const std::string name = dtype_name(dtype);
  require(name == "float32" || name == "float64", "the dtype of a graph must be float32 or float64, not ", name);
  return name == "float32" ? use(0.0F) : use(0.0);
}

[[nodiscard]] inline Evidence evidence_from(const std::map<Variable, Label>& labels) {
  Evidence evidence;
  for (const auto& [variable, label] : labels) evidence.push_back({variable, label});
  return evidence;
}

void bind_grids(nb::module_& module);
void bind_potentials(nb::module_& module);
void bind_graph(nb::module_& module);
void bind_inspection(nb::class_<AnyGraph>& type);
void bind_minima(nb::module_& module);
void bind_sums(nb::module_& module);
void bind_queries(nb::module_& module);
void bind_mean_field(nb::module_& module);
void bind_transformations(nb::module_& module);
void bind_flows(nb::module_& module);
void bind_learning(nb::module_& module);
void bind_files(nb::module_& module);

}  // namespace quadrille::python
