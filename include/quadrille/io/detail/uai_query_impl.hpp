// The definitions of uai_query.hpp.
#pragma once

#include <set>

#include "quadrille/io/detail/fields.hpp"
#include "quadrille/io/uai_query.hpp"

namespace quadrille {

// NOLINTBEGIN(misc-definitions-in-headers): where they are not inline, only src/io.cpp includes this.
QUADRILLE_INLINE std::vector<Variable> detail::read_query_text(std::istream& in, Variable variables,
                                                               const std::string& name, const Evidence& evidence) {
  Tokenizer file(in, name, Tokenizer::Comments::hash_and_c_lines);
  std::set<Variable> observed;
  for (const Observation& seen : evidence) observed.insert(seen.variable);
  std::vector<bool> named(variables);
  std::vector<Variable> query;
  const std::int64_t count = file.integer("the count of query variables");
  while (std::ssize(query) < count) {
    if (file.at_end())
      file.fail("the first number is the count, ", count, ", but the file ends after ", query.size(),
                " query variables: it may be cut off");
    const std::int64_t variable = file.integer("a query variable");
    if (variable >= variables) file.fail("query variable ", file.last(), " is out of range: the model has ", variables);
    if (named[variable]) file.fail("query variable ", variable, " is repeated");
    if (observed.contains(static_cast<Variable>(variable))) file.fail("query variable ", variable, " is observed");
    named[variable] = true;
    query.push_back(static_cast<Variable>(variable));
  }
  if (!file.at_end()) {
    file.word("the end of the file");
    file.fail("expected the end of the file: the first number is the count, ", count, ", but more than that follows");
  }
  return query;
}

QUADRILLE_INLINE void write_uai_query_labels(std::ostream& out, Scope query, const Labels& labels) {
  detail::require(labels.size() == 0 || labels.size() == std::ssize(query), "expected ", query.size(),
                  " labels, but got ", labels.size());
  out << "MMAP\n" << detail::Exact{labels.size()};
  for (int k = 0; k < labels.size(); ++k) out << ' ' << detail::Exact{query[k]} << ' ' << detail::Exact{labels[k]};
  detail::finish_writing(out << '\n');
}
// NOLINTEND(misc-definitions-in-headers)

}  // namespace quadrille
