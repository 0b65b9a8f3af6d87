// A folder of UAI instances with known answers: answers.tsv, and FAMILY/NAME.uai with its .uai.evid and .uai.MAR.
#pragma once

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <limits>
#include <map>
#include <sstream>
#include <string>
#include <vector>

#include "common/files.hpp"
#include "quadrille/io/detail/fields.hpp"
#include "quadrille/io/uai_evidence.hpp"
#include "quadrille/io/uai_reader.hpp"

namespace corpus {

using Row = std::map<std::string, std::string>;

/// The rows of a tab-separated file, by the names in its first line. Lines that start with # are notes.
inline std::vector<Row> read_rows(const std::string& path) {
  std::ifstream in = program::open_input(path);
  std::vector<std::string> names;
  std::vector<Row> rows;
  for (std::string line; std::getline(in, line);) {
    if (line.empty() || line.starts_with('#')) continue;
    std::istringstream fields(line);
    const bool header = names.empty();
    if (!header) rows.emplace_back();
    for (std::string field; std::getline(fields, field, '\t');) {
      header ? names.push_back(field) : void(rows.back()[names.at(rows.back().size())] = field);
    }
  }
  return rows;
}

/// NaN for NA.
inline double number(const std::string& field) {
  return field == "NA" ? std::numeric_limits<double>::quiet_NaN() : std::stod(field);
}

struct Instance {
  std::string family, name, path;
  double log10_z = 0;
  double rounding = 0;  ///< Of `log10_z`, by its last digit.

  [[nodiscard]] quadrille::FactorGraph<double> load() const {
    std::ifstream in = program::open_input(path);
    quadrille::FactorGraph<double> graph = quadrille::read_uai(in, path);
    if (std::ifstream evidence(path + ".evid"); evidence) {
      quadrille::observe(graph, quadrille::read_uai_evidence(evidence, graph, path + ".evid").front());
    }
    return graph;
  }

  [[nodiscard]] bool has_marginals() const { return std::filesystem::exists(path + ".MAR"); }

  [[nodiscard]] std::vector<std::vector<double>> marginals() const {
    std::ifstream in = program::open_input(path + ".MAR");
    quadrille::detail::Tokenizer tokens(in, path + ".MAR");
    tokens.expect("MAR");
    std::vector<std::vector<double>> all(tokens.count("a variable count", quadrille::limits::variables));
    for (std::vector<double>& marginal : all) {
      quadrille::detail::read_numbers(tokens, quadrille::detail::read_label_count(tokens), "a probability", marginal);
    }
    return all;
  }
};

/// The instances with a known log Z whose FAMILY/NAME holds `part`.
inline std::vector<Instance> instances(const std::string& folder, const std::string& part = "") {
  std::vector<Instance> found;
  for (Row& row : read_rows(folder + "/answers.tsv")) {
    const std::string key = row["family"] + "/" + row["name"];
    const std::string& answer = row["log10_z"];
    if (answer == "NA" || key.find(part) == std::string::npos) continue;
    const auto decimals = static_cast<double>(answer.size() - answer.find('.') - 1);
    found.push_back({row["family"], row["name"], quadrille::detail::text(folder, "/", key, ".uai"), number(answer),
                     std::pow(10, -decimals)});
  }
  return found;
}

inline double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

}  // namespace corpus
