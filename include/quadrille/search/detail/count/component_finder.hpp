// Splits the open variables of a partial labelling into components, and picks the variable to branch on in each.
#pragma once

#include "quadrille/search/detail/count/partial_labelling.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// The score of a variable is the number of tables and nogoods that it is still in, plus these two terms.
struct BranchingRule {
  std::vector<double> priorities;  ///< For each variable.
  double activity = 0;             ///< The weight of its part in recent conflicts.
};

/// Open variables that tables and nogoods hold together.
struct OpenComponent {
  int begin = 0, end = 0;  ///< See `ComponentFinder::variables`.
  int pivot = -1;          ///< The variable with the highest score.
  bool is_free = false;    ///< It is one variable, with only its unary.
  Fingerprint key = {};    ///< Of its variables, and of what is left of its tables and nogoods.

  [[nodiscard]] int size() const { return end - begin; }
};

/// Each component is a range of one list of all variables, and its own components lie within that range.
QUADRILLE_ON_DEMAND
class ComponentFinder {
 public:
  /// The labelling must outlive this.
  ComponentFinder(PartialLabelling<>& labelling, BranchingRule rule)
      : labelling_(labelling),
        rule_(std::move(rule)),
        variables_(variable_range(0, labelling.model().rest.size())),
        found_(variables_.size()),
        states_(variables_.size(), closed),
        variable_keys_(variables_.size()),
        nogood_keys_(labelling.model().nogoods.size()),
        seen_tables_(labelling.model().rest.tables.size()),
        seen_nogoods_(nogood_keys_.size()) {
    for (Fingerprint& key : variable_keys_) key = labelling.residuals().fresh_fingerprint();
    for (Fingerprint& key : nogood_keys_) key = labelling.residuals().fresh_fingerprint();
  }

  [[nodiscard]] OpenComponent whole() const { return {0, static_cast<int>(variables_.size())}; }
  [[nodiscard]] std::span<const int> variables(const OpenComponent& component) const {
    return std::span(variables_).subspan(component.begin, component.size());
  }
  /// About the nanoseconds since the last call.
  [[nodiscard]] double take_work() { return static_cast<double>(std::exchange(work_, 0)); }

  /// The components into which `parent` has fallen. They are valid until the next call.
  std::span<const OpenComponent> split(const OpenComponent& parent) {
    ++stamp_;
    components_.clear();
    int first_settled = parent.end;
    for (const int variable : variables(parent)) {
      if (labelling_.is_open(variable)) {
        states_[variable] = unseen;
      } else {
        found_[--first_settled] = variable;
      }
    }
    for (int end = parent.begin; const int variable : variables(parent)) {
      if (states_[variable] == unseen) end = components_.emplace_back(explore(variable, end)).end;
    }
    for (int k = parent.begin; k < parent.end; ++k) states_[variables_[k] = found_[k]] = closed;
    work_ += 8 * parent.size();
    return components_;
  }

 private:
  enum State : std::uint16_t { closed, unseen, seen };

  // Lists the component of `start` in `found_`, from `begin` on.
  OpenComponent explore(int start, int begin) {
    OpenComponent component{begin, begin, start};
    int end = begin;
    const auto reach = [&](int variable) {
      if (states_[variable] != unseen) return;
      states_[variable] = seen;
      found_[end++] = variable;
    };
    reach(start);
    double best = -infinity;
    for (int next = begin; next < end; ++next) {
      const int variable = found_[next];
      component.key += variable_keys_[variable];
      int degree = labelling_.degree(variable);
      if (degree > 0) follow_tables(variable, component.key, reach);
      degree += follow_nogoods(variable, component.key, reach);
      const double score = degree + rule_.priorities[variable] + rule_.activity * labelling_.activity(variable);
      if (score > best) {
        best = score;
        component.pivot = variable;
      }
      component.is_free = degree == 0;
    }
    component.end = end;
    return component;
  }

  template <class Reach>
  void follow_tables(int variable, Fingerprint& key, const Reach& reach) {
    work_ += 15 * labelling_.uses(variable).size();
    for (const PartialLabelling<>::Place& use : labelling_.uses(variable)) {
      const std::uint32_t live = labelling_.live(use.table);
      if ((live & use.bit) == 0 || std::exchange(seen_tables_[use.table], stamp_) == stamp_) continue;
      key += labelling_.fingerprint(use.table);
      for (std::uint32_t bits = live & ~use.bit; bits != 0; bits &= bits - 1) {
        reach(labelling_.scope(use.table)[std::countr_zero(bits)]);
      }
    }
  }

  // Returns how many are in force. The variables of a component tell which of its pairs are, so those need no key.
  template <class Reach>
  int follow_nogoods(int variable, Fingerprint& key, const Reach& reach) {
    int in_force = 0;
    work_ += 20 + 2 * labelling_.partners(variable).size() + 5 * labelling_.nogoods(variable).size();
    for (const int partner : labelling_.partners(variable)) {
      in_force += states_[partner] != closed ? 1 : 0;
      reach(partner);
    }
    for (const int nogood : labelling_.nogoods(variable)) {
      if (!labelling_.is_in_force(nogood)) continue;
      ++in_force;
      if (std::exchange(seen_nogoods_[nogood], stamp_) == stamp_) continue;
      key += nogood_keys_[nogood];
      for (const int entry : labelling_.model().nogoods[nogood]) reach(entry / 2);
    }
    return in_force;
  }

  const PartialLabelling<>& labelling_;
  BranchingRule rule_;
  std::vector<int> variables_, found_;
  std::vector<State> states_;  // All `closed` between calls.
  std::vector<Fingerprint> variable_keys_, nogood_keys_;
  std::vector<std::uint64_t> seen_tables_, seen_nogoods_;
  std::uint64_t stamp_ = 0;
  std::vector<OpenComponent> components_;
  std::size_t work_ = 0;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
