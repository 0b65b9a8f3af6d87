#include "quadrille/passing/trws.hpp"

#include "solve/solve.hpp"

namespace solve {

std::vector<Algorithm> trws_algorithms() {
  const auto run = [](const Model& model, const Settings& settings) {
    auto options = settings.options<qd::TrwsOptions>();
    if (settings.iterations) options.tolerance = 0;  // Only a proof cuts short the iterations that were asked for.
    return Answer{std::visit([&](const auto& graph) { return qd::trws(graph, options); }, model)};
  };
  return {{"trws", {"map"}, run}};
}

}  // namespace solve
