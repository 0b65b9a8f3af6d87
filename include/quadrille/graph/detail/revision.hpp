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
    replaced,  ///< Another graph, of as many parts, has taken its place.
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
};

}  // namespace quadrille::detail
