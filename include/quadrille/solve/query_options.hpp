// The options of `marginal_map`, `joint_marginals`, `factor_marginals` and `exact_samples`.
#pragma once

#include "quadrille/graph/detail/solver.hpp"
#include "quadrille/graph/evidence.hpp"

namespace quadrille {

/// From `max_terms` on, the fields are those of `SumOptions`.
struct QueryOptions {
  /// It holds for this call alone, and no variable that the query names may be in it. What `observe` has put into the
  /// graph holds as well; but that cannot be told from other forbidden labels, so such a variable may be named.
  Evidence evidence = {};
  bool only_exact = false;  ///< Throw `LimitExceeded` where exact elimination does not fit, in place of an estimate.
  std::int64_t max_terms = limits::terms;  ///< Of a truncated message. Exact methods do not heed it.
  double memory_limit = 4.0 * (1 << 30);   ///< Bytes, beyond the graph's own.
  std::uint64_t seed = 0;
  int threads = 0;
  double time_limit = 20;  ///< Seconds. With none, it plans for an hour.
  ProgressCallback progress = {};
};

}  // namespace quadrille
