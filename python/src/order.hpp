// The option `order` of the solvers that eliminate.
#pragma once

#include "quadrille/elimination/exact.hpp"
#include "quadrille/elimination/mini_bucket.hpp"
#include "solver.hpp"

namespace quadrille::python {

template <>
inline constexpr auto choices<OrderHeuristic> =
    std::to_array<std::string_view>({"automatic", "min-fill", "min-degree", "sweep"});

/// The name of a heuristic, or the variables in order.
template <>
struct Option<OrderOptions> : OptionalArray<OrderOptions> {
  static OrderOptions read(const Given& given, const char* name) {
    if (!given) return {};
    if (nb::isinstance<nb::str>(*given)) return {Option<OrderHeuristic>::read(nb::cast<std::string>(*given), name)};
    return {.variables = Numbers<Variable>(*given, name).vector()};
  }
};

inline constexpr Keywords exact_keywords(QUADRILLE_KEYWORD(ExactOptions, marginals),
                                         QUADRILLE_KEYWORD(ExactOptions, simplify),
                                         QUADRILLE_KEYWORD(ExactOptions, conditioning),
                                         QUADRILLE_KEYWORD(ExactOptions, order),
                                         QUADRILLE_KEYWORD(ExactOptions, max_operations));
inline constexpr Keywords mini_bucket_keywords(QUADRILLE_KEYWORD(MiniBucketOptions, max_terms),
                                               QUADRILLE_KEYWORD(MiniBucketOptions, simplify),
                                               QUADRILLE_KEYWORD(MiniBucketOptions, order));

}  // namespace quadrille::python
