// Budgets and progress. The options of every solver have these members:
//
//   int threads = 0;                 // 0: every core, for as long as other work leaves them free
//   double time_limit = infinity;    // seconds
//   ProgressCallback progress = {};
//   double memory_limit = ...;       // bytes, beyond the graph's own
#pragma once

#include <functional>
#include <string_view>

#include "quadrille/core/errors.hpp"
#include "quadrille/core/result.hpp"

namespace quadrille {

/// How far a solver has come.
struct Progress {
  std::string_view stage = "";     ///< The method or step at work.
  double fraction = 0;             ///< Of that stage, from 0 to 1.
  int iteration = 0;               ///< Iterations finished.
  double energy = infinity;        ///< The best so far, where the stage has one.
  double lower_bound = -infinity;  ///< The best so far, where the stage has one.
  double seconds = 0;              ///< Since the call began.
};

/// Called on the caller's thread: after each iteration, and about twenty times a second within a long one. Return
/// false to stop the solver, which then returns its best answer so far.
using ProgressCallback = std::function<bool(const Progress&)>;

}  // namespace quadrille
