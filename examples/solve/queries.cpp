// The algorithms for marginal MAP, and for marginals with joints.
#include <charconv>

#include "quadrille/solve/joint_marginals.hpp"
#include "quadrille/solve/marginal_map.hpp"
#include "solve/solve.hpp"

namespace solve {
namespace {

qd::QueryOptions query_options(const Settings& settings) {
  auto options = settings.options<qd::QueryOptions>();
  options.evidence = settings.observed;
  options.only_exact = settings.algorithm == "exact";
  if (options.only_exact) options.time_limit = settings.time.value_or(qd::infinity);
  return options;
}

Answer marginal_map(const Model& model, const Settings& settings) {
  qd::MarginalMap found = qd::marginal_map(model, settings.query_variables, query_options(settings));
  qd::Labels labels = std::exchange(found.labels, {});
  return {.result = qd::Partition(std::move(found)), .query_labels = std::move(labels)};
}

Answer joint_marginals(const Model& model, const Settings& settings) {
  qd::JointMarginals found = qd::joint_marginals(model, joint_sets(settings), query_options(settings));
  std::vector<std::vector<double>> joints = std::exchange(found.joints, {});
  return {.result = qd::Partition(std::move(found)), .joints = std::move(joints)};
}

}  // namespace

std::vector<std::vector<qd::Variable>> joint_sets(const Settings& settings) {
  std::vector<std::vector<qd::Variable>> sets;
  for (const std::string& given : settings.joints) {
    std::vector<qd::Variable>& set = sets.emplace_back();
    for (std::size_t start = 0; start <= given.size();) {
      const std::string_view digits = std::string_view(given).substr(start, given.find(',', start) - start);
      const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), set.emplace_back());
      program::require(error != std::errc::result_out_of_range, "--joint ", program::printable(given), ": variable ",
                       program::printable(std::string(digits)), " is out of range");
      program::require(error == std::errc() && end == digits.data() + digits.size(), "--joint ",
                       program::printable(given), ": expected the numbers of variables with commas between, as in 3,7");
      start += digits.size() + 1;
    }
  }
  return sets;
}

std::vector<Algorithm> query_algorithms(const Settings& settings) {
  const auto run = settings.task == "mmap" ? marginal_map : joint_marginals;
  return {{"auto", run}, {"exact", run}};
}

}  // namespace solve
