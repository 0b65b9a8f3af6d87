// An exact sum by conditioning on one variable after another, splitting what is left into components and remembering
// their sums: weighted model counting (Sang, Beame and Kautz, AAAI 2005), guided by an elimination order (Korhonen
// and Jaervisalo, CP 2021). Where zeros rule out most labellings it goes far past the width that tables can hold.
#pragma once

#include <bit>
#include <exception>
#include <optional>

#include "quadrille/core/detail/budget.hpp"
#include "quadrille/core/detail/cost_model.hpp"
#include "quadrille/elimination/detail/bucket_tree.hpp"
#include "quadrille/elimination/detail/search/partial_labelling.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// The costs of components, by fingerprint. Two of a billion share one with a probability below 1e-20.
QUADRILLE_ON_DEMAND
class ComponentCache {
 public:
  ComponentCache(double bytes, Run& run) : most_slots_(bytes / sizeof(Slot) / 1.5), run_(run), slots_(64) {}

  [[nodiscard]] std::optional<double> find(Fingerprint key) {
    const Slot& slot = slot_for(key);
    return slot.key == key ? std::optional(slot.cost) : std::nullopt;
  }

  /// Once it cannot grow, a full cache starts afresh. After `Stopped` it is of no more use.
  void insert(Fingerprint key, double cost) {
    if (4 * used_ >= 3 * slots_.size()) {
      const bool grows = static_cast<double>(2 * slots_.size()) <= most_slots_;
      const std::size_t size = (grows ? 2 : 1) * slots_.size();
      const std::vector<Slot> old = grows ? std::move(slots_) : std::vector<Slot>();
      used_ = 0;
      slots_.clear();
      for (slots_.reserve(size); slots_.size() < size; run_.tick(1000)) slots_.resize(slots_.size() + 64);
      for (const Slot& slot : old) place(slot);
    }
    place({key, cost});
  }

 private:
  struct Slot {
    Fingerprint key;
    double cost = 0;
  };

  Slot& slot_for(Fingerprint key) {
    for (std::size_t index = key.low;; ++index) {
      Slot& slot = slots_[index & (slots_.size() - 1)];
      if (slot.key == key || slot.key == Fingerprint()) return slot;
    }
  }

  void place(const Slot& slot) {
    if (slot.key == Fingerprint()) return;
    slot_for(slot.key) = slot;
    ++used_;
    run_.tick(50);
  }

  double most_slots_;
  Run& run_;
  std::vector<Slot> slots_;
  std::size_t used_ = 0;
};

/// The search. Z of a component is the sum, over the labels of one variable, of the product over what it falls into.
QUADRILLE_ON_DEMAND
class Counter {
 public:
  /// It recurses once for each variable that it conditions on.
  static constexpr int most_variables = 1 << 13;

  /// The model must be simplified, and have at most `most_variables`.
  Counter(const TableModel& model, std::span<const int> order, double bytes, WorkMeter& meter)
      : model_(model),
        labelling_(model, meter.run()),
        cache_(bytes * 3 / 4, meter.run()),
        most_residual_bytes_(bytes / 4),
        meter_(meter),
        positions_(positions_in(order)),
        fingerprints_(order.size()),
        seen_variables_(order.size()),
        seen_tables_(labelling_.table_count()) {
    for (Fingerprint& fingerprint : fingerprints_) fingerprint = labelling_.residuals().fresh_fingerprint();
  }

  /// -ln Z; or nothing if that takes more memory, or longer than `effort` operations of dense elimination would.
  /// Throws `Stopped` when the run ends.
  ///
  /// No one rule for the next variable suits all models, and the gap between rules is huge. So they take turns, each
  /// twice as long as before, and a turn finds in the cache all that earlier ones finished.
  [[nodiscard]] std::optional<double> cost(double effort) {
    for (double turn = 1 << 22; spent_ < effort && !out_of_memory(); turn *= 2) {
      for (const double pull : {32.0, 0.9, -0.9}) {
        pull_of_order_ = pull / model_.size();
        turn_ends_ = std::min(effort, spent_ + turn);
        variables_ = variable_range(0, model_.size());
        try {
          return model_.constant + cost_of_open(0, variables_.size());
        } catch (const TurnOver&) {
          labelling_.undo({0, 0});
          parts_.clear();
        }
      }
    }
    return std::nullopt;
  }

 private:
  struct TurnOver : std::exception {};

  struct Part {
    std::size_t begin, end;  // In `variables_`.
    Fingerprint fingerprint;
    int pivot;
  };

  [[nodiscard]] bool out_of_memory() { return labelling_.residuals().bytes() > most_residual_bytes_; }

  // The product over the components into which these variables, if still open, have fallen.
  double cost_of_open(std::size_t begin, std::size_t end) {
    const std::size_t first_part = parts_.size();
    const std::size_t first_variable = variables_.size();
    double cost = 0;
    ++stamp_;
    for (std::size_t k = begin; k < end && cost < infinity; ++k) {
      if (!labelling_.is_open(variables_[k]) || seen_variables_[variables_[k]] == stamp_) continue;
      const Part part = explore(variables_[k]);
      const std::optional<double> known = cache_.find(part.fingerprint);
      cost += known.value_or(0);
      if (!known) parts_.push_back(part);
    }
    for (std::size_t k = first_part; k < parts_.size() && cost < infinity; ++k) cost += cost_of_part(parts_[k]);
    parts_.resize(first_part);
    variables_.resize(first_variable);
    return cost;
  }

  double cost_of_part(Part part) {
    const double work =
        cost_model::counted_variable * static_cast<double>(part.end - part.begin) * model_.labels[part.pivot];
    spent_ += work;
    meter_.advance(work);
    if (spent_ > turn_ends_ || out_of_memory()) throw TurnOver();
    double total = infinity;
    for (int label = 0; label < model_.labels[part.pivot]; ++label) {
      const PartialLabelling<>::Mark mark = labelling_.mark();
      const double cost = labelling_.choose(part.pivot, label);
      if (cost < infinity) total = SumProduct::merge(total, cost + cost_of_open(part.begin, part.end));
      labelling_.undo(mark);
    }
    cache_.insert(part.fingerprint, total);
    return total;
  }

  // Appends the component of `start` to `variables_`, and picks the variable to condition on.
  Part explore(int start) {
    Part part{variables_.size(), 0, {}, start};
    const auto reach = [&](int variable) {
      if (std::exchange(seen_variables_[variable], stamp_) != stamp_) variables_.push_back(variable);
    };
    reach(start);
    double best = -infinity;
    for (std::size_t next = part.begin; next < variables_.size(); ++next) {
      const int variable = variables_[next];
      part.fingerprint += fingerprints_[variable];
      if (const double score = pull_of_order_ * positions_[variable] + labelling_.degree(variable); score > best) {
        best = score;
        part.pivot = variable;
      }
      for (const PartialLabelling<>::Place& use : labelling_.uses(variable)) {
        const std::uint32_t live = labelling_.live(use.table);
        if ((live & use.bit) == 0 || std::exchange(seen_tables_[use.table], stamp_) == stamp_) continue;
        part.fingerprint += labelling_.fingerprint(use.table);
        for (std::uint32_t bits = live & ~use.bit; bits != 0; bits &= bits - 1) {
          reach(labelling_.scope(use.table)[std::countr_zero(bits)]);
        }
      }
    }
    part.end = variables_.size();
    return part;
  }

  const TableModel& model_;
  PartialLabelling<> labelling_;
  ComponentCache<> cache_;
  double most_residual_bytes_;
  WorkMeter& meter_;
  std::vector<int> positions_;
  std::vector<Fingerprint> fingerprints_;
  double pull_of_order_ = 0;  // What one place later in the order counts for, against one table more.
  double spent_ = 0, turn_ends_ = 0;
  std::vector<int> variables_;  // The components on the way from the root, one after another.
  std::vector<Part> parts_;
  std::uint64_t stamp_ = 0;
  std::vector<std::uint64_t> seen_variables_, seen_tables_;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
