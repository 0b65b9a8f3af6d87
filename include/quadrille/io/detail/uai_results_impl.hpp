// The definitions of uai_results.hpp.
#pragma once

#include <vector>

#include "quadrille/io/detail/fields.hpp"
#include "quadrille/io/uai_results.hpp"

namespace quadrille {

// NOLINTBEGIN(misc-definitions-in-headers): where they are not inline, only src/io.cpp includes this.
QUADRILLE_INLINE void write_uai_labels(std::ostream& out, const Solution& solution) {
  out << "MPE\n" << detail::Exact{solution.labels.size()};
  detail::write_numbers(out, solution.labels);
  detail::finish_writing(out << '\n');
}

QUADRILLE_INLINE void write_uai_log_z(std::ostream& out, const Partition& partition) {
  const bool usable = partition.status != Status::unreliable;
  out << "PR\n" << detail::Exact{usable ? partition.log10_z() : std::numeric_limits<double>::quiet_NaN()};
  detail::finish_writing(out << '\n');
}

QUADRILLE_INLINE void write_uai_marginals(std::ostream& out, const Partition& partition) {
  out << "MAR\n" << detail::Exact{partition.marginals.size()};
  for (const std::vector<double>& marginal : partition.marginals) {
    detail::write_numbers(out << ' ' << detail::Exact{marginal.size()}, marginal);
  }
  detail::finish_writing(out << '\n');
}
// NOLINTEND(misc-definitions-in-headers)

}  // namespace quadrille
