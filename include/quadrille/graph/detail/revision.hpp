// How a solver that keeps its state between runs notices that its graph has changed.
#pragma once

#include <algorithm>
#include <cstdint>

namespace quadrille::detail {

/// Counts the changes of a graph, of which it is a member. Assigning to it is a change too.
class Revision {
 public:
  /// The greatest change between two revisions.
  enum class Change : std::uint8_t {
    none,
    costs,     ///< Unaries or the constant.
    replaced,  ///< Its weights have changed, or another graph of as many parts has taken its place.
    grown      ///< It has another number of variables, potentials or factors.
  };

  Revision() = default;
  Revision(const Revision&) = default;
  Revision& operator=(const Revision& other) noexcept {
    if (this == &other) return *this;
    parts_ = other.parts_;
    ++assignments_;
    return *this;
  }
  ~Revision() = default;

  void change_costs() { ++cost_changes_; }
  void change_weights() { ++assignments_; }
  void add_parts(std::uint64_t count) { parts_ += count; }

  [[nodiscard]] Change since(const Revision& earlier) const {
    if (parts_ != earlier.parts_) return Change::grown;
    if (assignments_ != earlier.assignments_) return Change::replaced;
    return cost_changes_ != earlier.cost_changes_ ? Change::costs : Change::none;
  }

  /// Becomes equal to the graph's own revision, and returns what has changed since the last time.
  Change catch_up(const Revision& current) {
    const Change change = current.since(*this);
    parts_ = current.parts_;
    assignments_ = current.assignments_;
    cost_changes_ = current.cost_changes_;
    return change;
  }

 private:
  std::uint64_t parts_ = 0, assignments_ = 0, cost_changes_ = 0;
};

/// What the library reads of a graph beyond its public members.
struct Inside {
  template <class G>
  [[nodiscard]] static const Revision& revision(const G& graph) {
    return graph.revision_;
  }

  /// Bounds on every sum of finite terms. They are loose, and overflow to infinities.
  template <class G>
  [[nodiscard]] static auto energy_range(const G& graph) {
    return graph.energy_range();
  }

  /// The `Cells` of a `CostVolume`, and those of a graph's volume: null if it has none.
  template <class Volume>
  [[nodiscard]] static const auto& cells(const Volume& volume) {
    return volume.cells_;
  }
  template <class G>
  [[nodiscard]] static const auto* volume(const G& graph) {
    return graph.cells_.get();
  }

  /// A graph's `CandidateLists`.
  template <class G>
  [[nodiscard]] static const auto& candidates(const G& graph) {
    return graph.lists_;
  }
  /// For a graph that has no factors yet.
  template <class G>
  static void forget_candidates(G& graph) {
    graph.lists_ = {};
  }

  /// Gives a graph the unaries of another with the same variables. A volume is shared.
  template <class G>
  static void copy_unaries(const G& from, G& to) {
    to.array_ = from.array_;
    to.cells_ = from.cells_;
    to.unary_range_ = from.unary_range_;
    to.revision_.change_costs();
  }
};

}  // namespace quadrille::detail
