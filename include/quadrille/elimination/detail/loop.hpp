// Bucket elimination (Dechter, 1999): the one loop behind the exact, mini-bucket and Fourier solvers.
#pragma once

#include <concepts>
#include <span>
#include <utility>
#include <vector>

#include "quadrille/elimination/detail/bucket_tree.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// What to do with a bucket. `eliminate` is called for every variable, also with an empty bucket. It appends to
/// `out` messages on later variables, keeps for itself those with an empty scope, and returns false to stop.
template <class Step>
concept EliminationStep =
    requires(Step& step, int variable, const typename Step::Message& message,
             std::vector<typename Step::Message> bucket, std::vector<typename Step::Message>& out) {
      { step.scope(message) } -> std::convertible_to<std::span<const int>>;
      { step.eliminate(variable, std::move(bucket), out) } -> std::same_as<bool>;
    };

/// Hands each message to the bucket of its first variable in `order`, which lists every variable once. No input
/// may have an empty scope. Returns false if the step stopped it.
template <EliminationStep Step>
bool eliminate(std::span<const int> order, std::vector<typename Step::Message> inputs, Step& step) {
  const std::vector<int> position = positions_in(order);
  std::vector<std::vector<typename Step::Message>> buckets(order.size());
  for (const int variable : order) {
    for (auto& message : inputs) buckets[first_eliminated(step.scope(message), position)].push_back(std::move(message));
    inputs.clear();
    if (!step.eliminate(variable, std::move(buckets[variable]), inputs)) return false;
  }
  return true;
}

}  // namespace quadrille::detail::QUADRILLE_ISA
