// The graph on which messages pass, for a solver that keeps them between runs.
#pragma once

#include <memory>

#include "quadrille/graph/detail/solver.hpp"
#include "quadrille/graph/detail/split_polynomials.hpp"
#include "quadrille/passing/detail/structured_sums.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Refuses a graph with a factor whose messages would take an enumeration past the limit.
template <Semiring S, Cost T>
void require_messages(const FactorGraph<T>& graph) {
  constexpr bool sums = std::same_as<S, SumProduct>;
  for (std::size_t b = 0; b < graph.batch_count(); ++b) {
    const Batch<T> batch = graph.batch(b);
    const PotentialView<T>& potential = batch.potential;
    if (potential.is_table() || labelling_count(potential.shape()) <= limits::enumeration || batch.switched_off())
      continue;
    const bool tempered = description(potential).kind == Description::Kind::mixture && !has_unit_weights(batch);
    if (sums ? has_sums(potential) && !tempered : potential.has_min_messages()) continue;
    const char* const advice = description(potential).kind == Description::Kind::agreement
                                   ? "use mean_field, or a cap that fewer dissenters reach: under half of the variables"
                                   : "use mean_field, a pattern list, or a mixture of weight 1";
    fail<LimitExceeded>(describe(batch.first_factor, potential), " has more than ", limits::enumeration,
                        " labellings to enumerate, and its ", sums ? "sums" : "minima",
                        " do not factorise: ", sums ? advice : "give its potential min_messages() or envelope()");
  }
}

/// The user's graph or, where that has wide polynomials, a copy with a factor for each monomial.
template <Cost T>
class MessageGraph {
 public:
  explicit MessageGraph(const FactorGraph<T>& graph) : original_(&graph), seen_(Inside::revision(graph)) {}

  [[nodiscard]] const FactorGraph<T>& original() const { return *original_; }
  /// After `refresh`. Its constant may be out of date.
  [[nodiscard]] const FactorGraph<T>& model() const { return split_ ? *split_ : *original_; }
  [[nodiscard]] bool is_current() const { return Inside::revision(*original_).since(seen_) == Revision::Change::none; }

  /// Follows the graph, and returns how it has changed; `replaced` the first time. Throws `InvalidInput` if it has
  /// grown, since all that a solver knows of its tables and scopes may then have moved.
  Revision::Change refresh(const Run& run) {
    Revision::Change change = Inside::revision(*original_).since(seen_);
    require(change != Revision::Change::grown,
            "the graph has gained variables, potentials or factors since this solver was made");
    if (change == Revision::Change::replaced || !prepared_) {
      prepare(run);
      change = Revision::Change::replaced;
    } else if (change == Revision::Change::costs && split_) {
      Inside::copy_unaries(*original_, *split_);
    }
    prepared_ = true;
    seen_.catch_up(Inside::revision(*original_));
    return change;
  }

 private:
  [[gnu::cold]] void prepare(const Run& run) {
    auto split = split_polynomials(*original_, Parities::whole, run.memory_left());
    split_ = split ? std::make_unique<FactorGraph<T>>(std::move(*split)) : nullptr;
    require_messages<MinSum>(model());
  }

  const FactorGraph<T>* original_;
  Revision seen_;
  std::unique_ptr<FactorGraph<T>> split_;
  bool prepared_ = false;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
