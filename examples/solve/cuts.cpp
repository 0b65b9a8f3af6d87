// Graph cuts, and the transformations to a QPBF.
#include "quadrille/cut/moves.hpp"
#include "quadrille/cut/qpbo.hpp"
#include "quadrille/transform/binary.hpp"
#include "solve/solve.hpp"

namespace solve {
namespace {

Algorithm qpbo_algorithm(std::string name, bool probe, bool improve) {
  return {std::move(name), {"map"}, [=](const Model& model, const Settings& settings) {
            auto options = settings.options<qd::QpboOptions>();
            options.probe = probe;
            options.improve = improve;
            const auto found = std::visit([&](const auto& graph) { return qd::qpbo(graph, options); }, model);
            return Answer{qd::Solution(found), found.persistent};
          }};
}

Answer expansion(const Model& model, const Settings& settings) {
  const auto options = settings.options<qd::ExpansionOptions>();
  return {std::visit([&](const auto& graph) { return qd::expansion(graph, options); }, model)};
}

Transform binary_transform(std::string name, qd::Reduction form) {
  return {std::move(name), [=](const Model& model) {
            const auto reduced = std::visit([&](const auto& graph) { return qd::to_qpbf(graph, form); }, model);
            return Transformed{qd::to_factor_graph<double>(reduced.graph), reduced.exact, reduced.infeasible_from,
                               reduced.rounding};
          }};
}

}  // namespace

std::vector<Algorithm> cut_algorithms() {
  return {qpbo_algorithm("qpbo", false, false),
          qpbo_algorithm("qpbop", true, false),
          qpbo_algorithm("qpboi", false, true),
          {"expansion", {"map"}, expansion}};
}

std::vector<Transform> binary_transforms() {
  return {binary_transform("type1", qd::Reduction::type1), binary_transform("type2", qd::Reduction::type2),
          binary_transform("selector", qd::Reduction::selector)};
}

}  // namespace solve
