// The algorithms for the least energy, and the transformations.
#include "quadrille/cut/moves.hpp"
#include "quadrille/cut/qpbo.hpp"
#include "quadrille/elimination/mini_bucket.hpp"
#include "quadrille/passing/bp.hpp"
#include "quadrille/passing/mean_field.hpp"
#include "quadrille/passing/trws.hpp"
#include "quadrille/search/anneal.hpp"
#include "quadrille/solve/best.hpp"
#include "quadrille/transform/binary.hpp"
#include "quadrille/transform/multilabel.hpp"
#include "solve/precision.hpp"
#include "solve/solve.hpp"

namespace solve {
namespace {

Answer min_sum(const Model& model, const Settings& settings) {
  return in_precision(model, settings, [](const auto& graph, const Settings& left) {
    auto options = left.options<qd::BpOptions>();
    if (left.precision == "narrow") options.precision = qd::Precision::narrow;
    return qd::belief_propagation(graph, options);
  });
}

Answer trws(const Model& model, const Settings& settings) {
  return in_precision(model, settings, [](const auto& graph, const Settings& left) {
    auto options = left.options<qd::TrwsOptions>();
    if (left.iterations) options.tolerance = 0;  // Only a proof cuts short the iterations that were asked for.
    if (left.precision == "narrow") options.precision = qd::Precision::narrow;
    return qd::trws(graph, options);
  });
}

/// The most probable label of each variable.
Answer mean_field(const Model& model, const Settings& settings) {
  qd::MeanFieldResult found = qd::mean_field(model, settings.options<qd::MeanFieldOptions>());
  qd::Solution best{static_cast<const qd::Report&>(found), std::move(found.labels)};
  if (found.status == qd::Status::approximate) best.energy = model.energy(best.labels);
  if (found.status == qd::Status::infeasible) best.lower_bound = qd::infinity;
  return {std::move(best)};
}

Answer automatic(const Model& model, const Settings& settings) {
  const auto options = settings.options<qd::MinimizeOptions>();
  if (!settings.best) return {qd::minimize(model, options)};
  qd::Ranking found = qd::best_labellings(model, *settings.best, options);
  Answer answer{std::move(static_cast<qd::Solution&>(found))};
  for (std::size_t k = 0; k < found.energies.size(); ++k)
    answer.solutions.emplace_back(std::move(found.labellings[k]), found.energies[k]);
  return answer;
}

Answer anneal(const Model& model, const Settings& settings) {
  auto options = settings.options<qd::AnnealOptions>();
  if (settings.time && !settings.iterations) options.max_iterations = std::numeric_limits<int>::max();
  return {qd::anneal(model, options)};
}

Algorithm qpbo(std::string name, bool probe, bool improve) {
  return {std::move(name), [=](const Model& model, const Settings& settings) {
            auto options = settings.options<qd::QpboOptions>();
            options.probe = probe;
            options.improve = improve;
            qd::QpboSolution found = qd::qpbo(model, options);
            return Answer{std::move(static_cast<qd::Solution&>(found)), std::move(found.persistent)};
          }};
}

Transform binary_transform(std::string name, qd::Reduction form) {
  return {std::move(name), [=](const Model& model) {
            const qd::BinaryGraph reduced = qd::to_qpbf(model, form);
            return Transformed{qd::to_factor_graph<double>(reduced.graph), reduced.exact, reduced.infeasible_from,
                               reduced.rounding};
          }};
}

}  // namespace

std::vector<Algorithm> minimum_algorithms() {
  return {{"auto", automatic},
          plain_algorithm("exact", qd::exact_minimum<Model>),
          {"bp", min_sum},
          {"trws", trws},
          {"mean-field", mean_field},
          qpbo("qpbo", false, false),
          qpbo("qpbop", true, false),
          qpbo("qpboi", false, true),
          plain_algorithm("expansion", qd::expansion<Model>),
          {"anneal", anneal},
          plain_algorithm("minibucket", qd::mini_bucket_minimum<Model>)};
}

std::vector<Transform> transforms() {
  return {{"multilabel", [](const Model& model) { return Transformed{qd::to_multilabel(model).graph}; }},
          binary_transform("type1", qd::Reduction::type1),
          binary_transform("type2", qd::Reduction::type2),
          binary_transform("selector", qd::Reduction::selector)};
}

}  // namespace solve
