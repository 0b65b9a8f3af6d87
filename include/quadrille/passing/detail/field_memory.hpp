// The memory of mean field. The size of a lattice is known only once it is built, so each part asks in its turn.
#pragma once

#include "quadrille/core/detail/budget.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Adds up what is about to be allocated. Members throw `LimitExceeded` if the run's budget does not hold it.
class FieldMemory {
 public:
  explicit FieldMemory(Run& run) : run_(run) {}

  [[nodiscard]] Run& run() const { return run_; }

  /// Bytes that stay to the end.
  void hold(double bytes) {
    borrow(bytes);
    held_ += bytes;
  }
  /// Bytes that are freed before the next are asked for.
  void borrow(double bytes) const { run_.require_memory(held_ + bytes, "mean-field"); }

 private:
  Run& run_;
  double held_ = 0;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
