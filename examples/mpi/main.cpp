// quadrille-mpi: restoration, stereo and exact elimination on the ranks of an MPI job.
#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <string_view>
#include <thread>

#ifdef _OPENMP
#include <omp.h>
#endif

#include "common/commands.hpp"
#include "common/ranks.hpp"
#include "quadrille/mpi/mpi.hpp"

namespace job {
namespace {

constexpr std::string_view usage = R"(Runs a program on the ranks of an MPI job. Rank 0 alone prints and writes.
Usage: mpirun -n 4 quadrille-mpi COMMAND ...

Commands, each with the flags of its own program (COMMAND --help lists them):
  restore run MODEL NOISY -o OUT
  stereo LEFT RIGHT --disparities N -o OUT
  solve MODEL --task map|pr|mar --algorithm exact
)";

/// Unless they are told otherwise, the ranks of one machine divide its cores among them.
int share_of_cores() {
  MPI_Comm machine = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
  int neighbours = 1;
  MPI_Comm_size(machine, &neighbours);
  MPI_Comm_free(&machine);
  const int share = std::max(1, static_cast<int>(std::thread::hardware_concurrency()) / neighbours);
#ifdef _OPENMP
  return std::getenv("OMP_NUM_THREADS") != nullptr ? omp_get_max_threads() : std::min(share, omp_get_max_threads());
#else
  return share;
#endif
}

int run(int argc, char** argv) {
  const std::string_view word = argc > 1 ? argv[1] : "";
  if (word == "restore") return restore::command(argc - 1, argv + 1);
  if (word == "solve") return solve::command(argc - 1, argv + 1);
  if (word == "stereo") return stereo::command(argc - 1, argv + 1);
  const bool help = word == "--help" || word == "-h";
  const bool known = help || word == "--version";
  if (!program::is_first_rank()) return known ? 0 : 2;
  if (help) {
    std::cout << usage;
  } else if (known) {
    std::cout << "quadrille-mpi " << quadrille::version << '\n';
  } else {
    std::cerr << "quadrille-mpi: the first word must be restore, stereo or solve" << (argc > 1 ? ", not " : "") << word
              << '\n';
  }
  return known ? 0 : 2;
}

}  // namespace
}  // namespace job

int main(int argc, char** argv) {
  int support = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &support);
  program::threads_of_rank = job::share_of_cores();
  try {
    program::mpi_job = quadrille::mpi::ranks_of(MPI_COMM_WORLD);
    const int code = job::run(argc, argv);
    // mpirun ends the job as soon as one rank has failed, so none may exit before rank 0 has had its say.
    std::cout.flush();
    MPI_Barrier(MPI_COMM_WORLD);
    program::mpi_job.reset();
    MPI_Finalize();
    return code;
  } catch (const std::exception& error) {
    std::cerr << "quadrille-mpi: " << error.what() << '\n';
    return MPI_Abort(MPI_COMM_WORLD, 2);
  }
}
