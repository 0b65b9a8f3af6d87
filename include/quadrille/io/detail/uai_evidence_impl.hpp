// The definitions of uai_evidence.hpp.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>

#include "quadrille/io/detail/tokenizer.hpp"
#include "quadrille/io/uai_evidence.hpp"

namespace quadrille::detail {

struct EvidenceToken {
  std::int64_t value;
  std::int64_t line;
};

/// One way to read the numbers of an evidence file.
struct EvidenceReading {
  std::vector<std::span<const EvidenceToken>> samples;  ///< Variable, label, variable, label...
  bool fits_lines = true;  ///< No pair is split between lines, and each counted sample starts one.
};

/// Gives nothing unless the counts use up the tokens exactly.
inline std::optional<EvidenceReading> read_samples(std::span<const EvidenceToken> tokens, bool counted) {
  EvidenceReading reading;
  std::size_t next = counted ? 1 : 0;
  for (std::int64_t left = counted ? tokens.front().value : 1; left > 0; --left) {
    if (next == tokens.size() || std::cmp_greater(tokens[next].value, (tokens.size() - next - 1) / 2))
      return std::nullopt;
    if (counted && tokens[next].line == tokens[next - 1].line) reading.fits_lines = false;
    const auto sample = reading.samples.emplace_back(tokens.subspan(next + 1, 2 * tokens[next].value));
    for (std::size_t k = 0; k < sample.size(); k += 2) reading.fits_lines &= sample[k].line == sample[k + 1].line;
    next += 1 + sample.size();
  }
  return next == tokens.size() ? std::optional(reading) : std::nullopt;
}

inline EvidenceReading choose_reading(const Tokenizer& file, std::span<const EvidenceToken> tokens) {
  const std::optional<EvidenceReading> plain = read_samples(tokens, false);
  const std::optional<EvidenceReading> counted = read_samples(tokens, true);
  const std::int64_t first = tokens.front().value;
  if (!plain && !counted) {
    file.fail("the ", tokens.size() - 1, " numbers after the count are neither ", first,
              " pairs of a variable and a label, nor ", first, " samples that each start with their count of pairs");
  }
  if (!plain || !counted || first == 0) return plain ? *plain : *counted;
  if (plain->fits_lines == counted->fits_lines) {
    file.fail("this is both ", first, " observations and ", first, " samples: put each sample on a line of its own, ",
              "or each variable on the same line as its label");
  }
  return plain->fits_lines ? *plain : *counted;
}

template <Cost T>
std::vector<Evidence> read_evidence_text(std::istream& in, const FactorGraph<T>& graph, const std::string& name,
                                         const WarningCallback& on_warning) {
  Tokenizer file(in, name, Tokenizer::Comments::hash_and_c_lines, on_warning);
  std::vector<EvidenceToken> tokens;
  while (!file.at_end()) {
    const std::int64_t value = file.integer("a count, a variable or a label");
    tokens.push_back({value, file.line()});
  }
  if (tokens.empty()) {
    file.warn("the file holds no numbers, so there is no evidence; if that is meant, write 0");
    return {Evidence()};
  }
  if (tokens.front().value == 0 && tokens.size() > 1 && tokens.size() % 2 == 1) {
    file.warn("the count is 0, so there is no evidence, and the ", tokens.size() - 1,
              " numbers after it are ignored; to use them, make the count ", tokens.size() / 2);
    return {Evidence()};
  }

  std::vector<Evidence> samples;
  const EvidenceReading reading = choose_reading(file, tokens);
  for (const std::span<const EvidenceToken> pairs : reading.samples) {
    Evidence& evidence = samples.emplace_back();
    for (std::size_t k = 0; k < pairs.size(); k += 2) {
      const std::int64_t variables = graph.variable_count();
      require<ParseError>(pairs[k].value < variables, name, ":", pairs[k].line, ": variable ", pairs[k].value,
                          " is out of range: the model has ", variables);
      const auto variable = static_cast<Variable>(pairs[k].value);
      const std::int64_t labels = graph.label_count(variable);
      require<ParseError>(pairs[k + 1].value < labels, name, ":", pairs[k + 1].line, ": label ", pairs[k + 1].value,
                          " is out of range: variable ", variable, " has ", labels);
      evidence.push_back({variable, static_cast<Label>(pairs[k + 1].value)});
    }
  }
  return samples;
}

}  // namespace quadrille::detail
