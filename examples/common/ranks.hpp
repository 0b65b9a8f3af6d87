// The processes that run a program together: one, unless it is a command of quadrille-mpi.
#pragma once

#include <optional>

#include "quadrille/mpi/ranks.hpp"

namespace program {

/// quadrille-mpi sets this before it runs a command.
inline std::optional<quadrille::mpi::Ranks> mpi_job;
/// And this, which stands for `--threads` where that is not given.
inline int threads_of_rank = 0;

[[nodiscard]] inline quadrille::mpi::Ranks ranks() { return mpi_job.value_or(quadrille::mpi::Ranks()); }

/// Whether this process is the one that prints and writes.
[[nodiscard]] inline bool is_first_rank() { return ranks().rank() == 0; }

}  // namespace program
