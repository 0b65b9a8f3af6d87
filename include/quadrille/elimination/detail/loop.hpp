// Bucket elimination (Dechter, 1999): the one loop behind the exact, mini-bucket, Fourier and low-rank solvers.
#pragma once

#include <concepts>

#include "quadrille/elimination/detail/bucket_tree.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// What to do with a bucket. `message_of` takes in a table of the model, just before its bucket is due. `eliminate` is
/// called for every variable, also with an empty bucket. It appends to `out` messages on later variables, keeps for
/// itself those with an empty scope, and returns false to stop.
template <class Step>
concept EliminationStep = requires(Step& step, const CostTable& table, std::vector<typename Step::Message> bucket) {
  { step.message_of(table) } -> std::same_as<typename Step::Message>;
  { step.scope(bucket[0]) } -> std::convertible_to<std::span<const int>>;
  { step.eliminate(0, std::move(bucket), bucket) } -> std::same_as<bool>;
};

/// Hands each table and message to the bucket of its first variable. The model is numbered in the order of
/// elimination; all scopes ascend, and none is empty. Throws `Stopped` when `run` ends.
template <EliminationStep Step>
void eliminate(const TableModel& model, Step& step, Run* run) {
  const VariableIndex<const CostTable*> tables(model.size(), [&](const auto& add) {
    for (const CostTable& table : model.tables) {
      tick(run, 30);
      add(table.scope.front(), &table);
    }
  });
  std::vector<std::vector<typename Step::Message>> waiting(model.size());
  std::vector<typename Step::Message> out;
  for (int variable = 0; variable < model.size(); ++variable, out.clear()) {
    std::vector<typename Step::Message> bucket;
    bucket.reserve(tables[variable].size() + waiting[variable].size());
    for (const CostTable* table : tables[variable]) bucket.push_back(step.message_of(*table));
    for (auto& message : std::exchange(waiting[variable], {})) bucket.push_back(std::move(message));
    tick(run, 500 * static_cast<double>(bucket.size()));
    if (!step.eliminate(variable, std::move(bucket), out)) return;
    for (auto& message : out) waiting[step.scope(message).front()].push_back(std::move(message));
  }
}

}  // namespace quadrille::detail::QUADRILLE_ISA
