// What quadrille-mpi solves.
#include "common/ranks.hpp"

#include "quadrille/mpi/solvers.hpp"
#include "solve/solve.hpp"

namespace solve {

Algorithm shared_algorithm(const Settings& settings) {
  constexpr std::string_view instead = " cannot be spread over ranks: use quadrille-solve";
  program::require(settings.task == "map" || settings.task == "pr" || settings.task == "mar", "--task ", settings.task,
                   instead);
  program::require(settings.joints.empty(), "--joint", instead);
  program::require(settings.algorithm == "exact", "--algorithm ", settings.algorithm, instead,
                   ", or --algorithm exact");
  return {"exact", [](const Model& model, const Settings& given) {
            auto options = given.options<qd::ExactOptions>();
            options.conditioning = true;
            if (given.task == "map") return Answer{qd::mpi::exact_minimum(program::ranks(), model, options)};
            return Answer{qd::mpi::exact_partition(program::ranks(), model, options)};
          }};
}

}  // namespace solve
