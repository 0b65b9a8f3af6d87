// UAI result files: the task's name on one line, then the answer. Each writer throws `Error` if the stream fails.
#pragma once

#include <ostream>

#include "quadrille/core/concepts.hpp"
#include "quadrille/core/errors.hpp"
#include "quadrille/core/result.hpp"

namespace quadrille {

/// `MPE`, the variable count and the labels. A result with no labels has the count 0.
QUADRILLE_INLINE void write_uai_labels(std::ostream& out, const Solution& solution);

/// `PR` and log10 Z, which is `-inf` for an infeasible result and `nan` for an unreliable one.
QUADRILLE_INLINE void write_uai_log_z(std::ostream& out, const Partition& partition);

/// `MAR`, the variable count, then each variable's label count and probabilities. With no marginals the count is 0.
QUADRILLE_INLINE void write_uai_marginals(std::ostream& out, const Partition& partition);

}  // namespace quadrille

#ifndef QUADRILLE_COMPILED
#include "quadrille/io/detail/uai_results_impl.hpp"
#endif
