#include "quadrille/solve/minimize.hpp"

#include "solve/solve.hpp"

namespace solve {

std::vector<Algorithm> minimize_algorithms() {
  const auto run = [](const Model& model, const Settings& settings) {
    auto options = settings.options<qd::MinimizeOptions>();
    if (settings.memory) options.memory_limit = *settings.memory * (1 << 30);
    return Answer{std::visit([&](const auto& graph) { return qd::minimize(graph, options); }, model)};
  };
  return {{"auto", {"map"}, run}};
}

}  // namespace solve
