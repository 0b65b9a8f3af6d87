// The buckets of an elimination as gates: operators on a stretch of the front, each a train of sparse cores. The same
// gates, transposed and in reverse order, sweep the model from the other side.
#pragma once

#include "quadrille/elimination/detail/loop.hpp"
#include "quadrille/elimination/detail/low_rank/front.hpp"

namespace quadrille::detail::trains::QUADRILLE_ISA {

enum class Direction : std::uint8_t { forward, backward };

/// What a gate does at one variable. The states between two cores are the labels that a table needs on the other side.
struct Core {
  struct Entry {
    int left, label, right;
    double weight;  ///< A cost while the gate is being made.
  };

  int variable = 0, place = 0, labels = 1;
  bool enters = false, leaves = false;  ///< Whether the variable joins the front here, or is summed out.
  int left_states = 1, right_states = 1;
  std::vector<Entry> entries = {};  ///< Those with one left state and label are adjacent.
};

struct Gate {
  std::vector<Core> cores;  ///< By ascending place.
  double log_scale = 0;     ///< By which all weights were lowered.
};

/// Holds a model in the numbering of a layout's order, and makes its gates on demand.
///
/// The tables on two variables of a bucket form one gate, and each wider table another. Half of a variable's own costs
/// come in when it joins the front, so that a message from either side knows which labels matter.
QUADRILLE_ON_DEMAND
class Schedule {
 public:
  /// `model` has no empty scope. Throws `Stopped` when the run ends.
  Schedule(const TableModel& model, const Layout& layout, Run& run)
      : model_(renumbered(copy_of(model, run), layout.order, &run)),
        unaries_(unaries_of(model_)),
        originals_(layout.order),
        first_gate_(model.size(), -1),
        last_gate_(model.size()) {
    places_.reserve(originals_.size());
    for (const int variable : originals_) places_.push_back(layout.place[variable]);
    Collector collector{*this};
    detail::eliminate(model_, collector, &run);
  }

  [[nodiscard]] int size() const { return variables_.size(); }
  [[nodiscard]] const TableModel& model() const { return model_; }
  [[nodiscard]] int original(int variable) const { return originals_[variable]; }
  [[nodiscard]] int place(int variable) const { return places_[variable]; }
  /// Of a gate, by ascending place.
  [[nodiscard]] std::span<const int> variables(int gate) const { return variables_[gate]; }
  /// A variable is in the front after its first gate and before its last, which is another.
  [[nodiscard]] int first_gate(int variable) const { return first_gate_[variable]; }
  [[nodiscard]] int last_gate(int variable) const { return last_gate_[variable]; }

  /// The most states between two cores of a gate.
  [[nodiscard]] double states(int gate) const {
    if (tables_[gate].empty()) return 1;
    if (!is_wide(gate)) return model_.labels[first_table(gate).scope.front()];
    const std::span<const int> scope = variables_[gate];
    const std::size_t middle = middle_of(scope);
    return std::max(entries_over(model_.labels, scope.first(middle)),
                    entries_over(model_.labels, scope.subspan(middle + 1)));
  }

  /// At least the entries of all cores of a gate.
  [[nodiscard]] double entries(int gate) const {
    double labels = 0;
    for (const int variable : variables_[gate]) labels += model_.labels[variable];
    return states(gate) * labels + (is_wide(gate) ? static_cast<double>(first_table(gate).costs.size()) : 0);
  }

  /// Writes over `gate`, whose storage it reuses.
  void make_gate(int index, Direction direction, Gate& gate) const {
    const std::span<const int> scope = variables_[index];
    gate.cores.resize(scope.size());
    for (std::size_t k = 0; k < scope.size(); ++k) {
      Core& core = gate.cores[k];
      const int variable = scope[k];
      core = {.variable = variable,
              .place = places_[variable],
              .labels = model_.labels[variable],
              .enters = first_gate_[variable] == index,
              .leaves = last_gate_[variable] == index,
              .entries = std::move(core.entries)};
      core.entries.clear();
      if (direction == Direction::backward) std::swap(core.enters, core.leaves);
    }
    if (is_wide(index)) {
      fill_from_table(first_table(index), scope, gate);
    } else {
      fill_from_pairs(index, gate);
    }
    gate.log_scale = 0;
    for (Core& core : gate.cores) gate.log_scale += costs_to_weights(core);
  }

 private:
  /// The step of the elimination loop. No message passes between buckets: the front holds them all.
  struct Collector {
    using Message = const CostTable*;
    Schedule& schedule;

    static Message message_of(const CostTable& table) { return &table; }
    static std::span<const int> scope(Message table) { return table->scope; }
    bool eliminate(int variable, const std::vector<Message>& bucket, std::vector<Message>& /*out*/) {
      schedule.add_bucket(variable, bucket);
      return true;
    }
  };

  void add_bucket(int variable, std::span<const CostTable* const> bucket) {
    if (first_gate_[variable] < 0) add_gate(variable, {});
    const int before = size();
    std::vector<int> pairs;
    for (const CostTable* table : bucket) {
      const auto index = static_cast<int>(table - model_.tables.data());
      if (table->scope.size() == 2) pairs.push_back(index);
      if (table->scope.size() > 2) add_gate(variable, std::array{index});
    }
    sort_by(pairs, [&](int index) { return places_[model_.tables[index].scope[1]]; });
    if (!pairs.empty() || size() == before) add_gate(variable, pairs);
    last_gate_[variable] = size() - 1;
  }

  void add_gate(int variable, std::span<const int> tables) {
    std::vector<int> scope = {variable};
    for (const int index : tables) {
      scope.insert(scope.end(), model_.tables[index].scope.begin() + 1, model_.tables[index].scope.end());
    }
    sort_by(scope, [&](int other) { return places_[other]; });
    scope.erase(std::unique(scope.begin(), scope.end()), scope.end());
    for (const int other : scope) {
      if (first_gate_[other] < 0) first_gate_[other] = size();
    }
    variables_.push_back(scope);
    tables_.push_back(tables);
  }

  [[nodiscard]] const CostTable& first_table(int gate) const { return model_.tables[tables_[gate].front()]; }
  [[nodiscard]] bool is_wide(int gate) const { return !tables_[gate].empty() && first_table(gate).scope.size() > 2; }

  /// The position in a scope that has at most the root of all labellings on either side.
  [[nodiscard]] std::size_t middle_of(std::span<const int> scope) const {
    const double root = std::sqrt(entries_over(model_.labels, scope));
    std::size_t middle = 0;
    while (middle + 1 < scope.size() && entries_over(model_.labels, scope.first(middle + 1)) <= root) ++middle;
    return middle;
  }

  /// The state is the label of the bucket's variable.
  void fill_from_pairs(int index, Gate& gate) const {
    const int own = std::ranges::min(variables_[index]);
    const int states = model_.labels[own];
    std::span<const int> tables = tables_[index];
    for (Core& core : gate.cores) {
      const bool first = &core == &gate.cores.front();
      const bool last = &core == &gate.cores.back();
      core.left_states = first ? 1 : states;
      core.right_states = last ? 1 : states;
      std::size_t count = 0;
      while (count < tables.size() && model_.tables[tables[count]].scope[1] == core.variable) ++count;
      for (int label = 0; label < core.labels; ++label) {
        const int end = core.variable == own ? label + 1 : states;
        for (int state = core.variable == own ? label : 0; state < end; ++state) {
          double cost = 0;
          for (const int table : tables.first(count)) cost += model_.tables[table].costs[state * core.labels + label];
          core.entries.push_back({first ? 0 : state, label, last ? 0 : state, cost});
        }
      }
      tables = tables.subspan(count);
    }
  }

  /// The middle core holds the table, and the states bring it the labels from both sides.
  void fill_from_table(const CostTable& table, std::span<const int> scope, Gate& gate) const {
    const std::vector<std::size_t> offsets = offsets_in(model_.labels, table.scope, scope);
    const std::size_t middle = middle_of(scope);
    for (std::size_t k = 0; k < scope.size(); ++k) {
      Core& core = gate.cores[k];
      const auto before = static_cast<int>(k <= middle ? entries_over(model_.labels, scope.first(k)) : 1);
      const auto after = static_cast<int>(k >= middle ? entries_over(model_.labels, scope.subspan(k + 1)) : 1);
      core.left_states = k <= middle ? before : core.labels * after;
      core.right_states = k >= middle ? after : before * core.labels;
      // `joint` counts the labellings of this variable and of those whose labels reach it from outside.
      for (int joint = 0; joint < before * core.labels * after; ++joint) {
        core.entries.push_back({.left = k <= middle ? joint / after / core.labels : joint,
                                .label = joint / after % core.labels,
                                .right = k >= middle ? joint % after : joint,
                                .weight = k == middle ? table.costs[offsets[joint]] : 0});
      }
    }
  }

  /// Turns the costs in a core's entries into weights of at most 1, and returns the log of their scale.
  double costs_to_weights(Core& core) const {
    double least = infinity;
    for (Core::Entry& entry : core.entries) {
      if (core.enters || core.leaves) entry.weight += unaries_[core.variable][entry.label] / 2;
      least = std::min(least, entry.weight);
    }
    std::erase_if(core.entries, [](const Core::Entry& entry) { return entry.weight == infinity; });
    for (Core::Entry& entry : core.entries) entry.weight = std::exp(least - entry.weight);
    return -least;
  }

  TableModel model_;
  std::vector<std::vector<double>> unaries_;
  std::vector<int> originals_, places_, first_gate_, last_gate_;
  Lists<> variables_, tables_;  // Of each gate.
};

}  // namespace quadrille::detail::trains::QUADRILLE_ISA
