// The `potential` records of .qdm, each with its reader beside its writer.
#pragma once

#include <ostream>
#include <span>
#include <vector>

#include "quadrille/io/detail/graph_builder.hpp"
#include "quadrille/potentials/deviations.hpp"
#include "quadrille/potentials/fourier.hpp"
#include "quadrille/potentials/label_cost.hpp"
#include "quadrille/potentials/mixture.hpp"
#include "quadrille/potentials/pairwise.hpp"
#include "quadrille/potentials/patterns.hpp"
#include "quadrille/potentials/pn_potts.hpp"

namespace quadrille::detail {

/// The newest. Version 2 adds candidates.
inline constexpr int qdm_version = 2;

[[nodiscard]] inline Shape read_shape(Tokenizer& tokens) {
  Shape shape;
  for (std::int64_t i = tokens.count("an arity", limits::arity); i > 0; --i) shape.push_back(read_label_count(tokens));
  return shape;
}

inline void write_shape(std::ostream& out, std::span<const Label> shape) {
  out << ' ' << Exact{shape.size()} << ' ';
  write_numbers(out, shape);
  out << ' ';
}

template <Cost T>
void read_table(Tokenizer& tokens, GraphBuilder<T>& graph) {
  const Shape shape = read_shape(tokens);
  check_table_size(shape);
  std::vector<double> costs;
  read_numbers(tokens, static_cast<std::size_t>(labelling_count(shape)), "a table entry", costs);
  graph.add_table(shape, costs);
}

inline void write_table(std::ostream& out, std::span<const Label> shape, std::span<const double> costs) {
  out << Table::name();
  write_shape(out, shape);
  write_numbers(out, costs);
}

[[nodiscard]] inline Patterns read_patterns(Tokenizer& tokens) {
  Shape shape = read_shape(tokens);
  const double default_cost = tokens.number("a default cost");
  std::vector<Label> labels;
  std::vector<double> costs;
  for (std::int64_t rows = tokens.integer("a pattern count"); rows > 0; --rows) {
    for (const Label count : shape)
      labels.push_back(static_cast<Label>(tokens.integer("a pattern's label", 0, count - 1)));
    costs.push_back(tokens.number("a pattern's cost"));
  }
  return {std::move(shape), std::move(labels), std::move(costs), default_cost};
}

inline void write_fields(std::ostream& out, const Patterns& patterns) {
  write_shape(out, patterns.shape());
  out << ' ' << Exact{patterns.default_cost()} << ' ' << Exact{patterns.pattern_count()};
  for (std::size_t q = 0; q < patterns.pattern_count(); ++q) {
    out << '\n';
    write_numbers(out, patterns.pattern(q));
    out << "  " << Exact{patterns.cost(q)};
  }
}

/// The record that deviations and mixtures share.
template <std::derived_from<LinearFunctions> P>
[[nodiscard]] P read_functions(Tokenizer& tokens) {
  Shape shape = read_shape(tokens);
  const std::size_t columns = check_shape(shape);
  const double cap = tokens.number("a cap");
  std::vector<double> offsets;
  std::vector<double> weights;
  for (std::int64_t rows = tokens.integer("a function count"); rows > 0; --rows) {
    offsets.push_back(tokens.number("a function's offset"));
    read_numbers(tokens, columns, "a function's weight", weights);
  }
  return {std::move(shape), std::move(offsets), std::move(weights), cap};
}

template <std::derived_from<LinearFunctions> P>
void write_fields(std::ostream& out, const P& functions) {
  write_shape(out, functions.shape());
  out << ' ' << Exact{functions.cap()} << ' ' << Exact{functions.function_count()};
  for (std::size_t q = 0; q < functions.function_count(); ++q) {
    out << "\n " << Exact{functions.offset(q)} << ' ';
    for (std::size_t k = 0; k < functions.total_labels(); ++k) out << ' ' << Exact{functions.weight(q, k)};
  }
}

inline void write_fields(std::ostream& out, const Potts& potts) { out << ' ' << Exact{potts.label_count()}; }

template <class P>
[[nodiscard]] P read_truncated(Tokenizer& tokens) {
  const Label labels = read_label_count(tokens);
  return {labels, tokens.number("a limit")};
}

template <int Power>
void write_fields(std::ostream& out, const TruncatedDistance<Power>& distance) {
  out << ' ' << Exact{distance.label_count()} << ' ' << Exact{distance.limit()};
}

[[nodiscard]] inline PnPotts read_pn_potts(Tokenizer& tokens) {
  const auto arity = static_cast<int>(tokens.count("an arity", limits::arity, 1));
  const Label labels = read_label_count(tokens);
  const double cap = tokens.number("a cap");
  const double slope = tokens.number("a slope");
  std::vector<double> costs;
  read_numbers(tokens, labels, "a label's cost", costs);
  return {arity, std::move(costs), cap, slope};
}

inline void write_fields(std::ostream& out, const PnPotts& potts) {
  out << ' ' << Exact{potts.arity()} << ' ' << Exact{potts.label_count()} << ' ' << Exact{potts.cap()} << ' '
      << Exact{potts.slope()} << ' ';
  write_numbers(out, potts.costs());
}

[[nodiscard]] inline FourierPotential read_fourier(Tokenizer& tokens) {
  const auto arity = static_cast<int>(tokens.count("an arity", limits::arity));
  std::vector<Monomial> terms;
  for (std::int64_t rows = tokens.integer("a term count"); rows > 0; --rows) {
    Monomial& term = terms.emplace_back(Monomial{tokens.number("a coefficient")});
    for (std::int64_t k = tokens.integer("a degree", 0, arity); k > 0; --k)
      term.variables.push_back(read_int(tokens, "a position"));
  }
  return {arity, std::move(terms)};
}

inline void write_fields(std::ostream& out, const FourierPotential& polynomial) {
  out << ' ' << Exact{polynomial.arity()} << ' ' << Exact{polynomial.terms().size()};
  for (const Monomial& term : polynomial.terms()) {
    out << "\n " << Exact{term.coefficient} << ' ' << Exact{term.variables.size()} << ' ';
    write_numbers(out, term.variables);
  }
}

[[nodiscard]] inline LabelCost read_label_cost(Tokenizer& tokens) {
  const auto arity = static_cast<int>(tokens.count("an arity", limits::arity, 1));
  const Label labels = read_label_count(tokens);
  std::vector<Label> priced;
  for (std::int64_t k = tokens.integer("a count of priced labels"); k > 0; --k)
    priced.push_back(read_int(tokens, "a priced label"));
  return {arity, labels, std::move(priced)};
}

inline void write_fields(std::ostream& out, const LabelCost& cost) {
  out << ' ' << Exact{cost.arity()} << ' ' << Exact{cost.label_count()} << ' ' << Exact{cost.priced().size()} << ' ';
  write_numbers(out, cost.priced());
}

/// Reads what follows the word `potential`.
template <Cost T>
void read_potential(Tokenizer& tokens, GraphBuilder<T>& graph) {
  const auto add = [&](auto potential) { graph.add_potential(std::move(potential)); };
  if (tokens.accept(Table::name())) return read_table(tokens, graph);
  if (tokens.accept(Patterns::name())) return add(read_patterns(tokens));
  if (tokens.accept(Deviations::name())) return add(read_functions<Deviations>(tokens));
  if (tokens.accept(Mixture::name())) return add(read_functions<Mixture>(tokens));
  if (tokens.accept(Potts::name())) return add(Potts(read_label_count(tokens)));
  if (tokens.accept(TruncatedLinear::name())) return add(read_truncated<TruncatedLinear>(tokens));
  if (tokens.accept(TruncatedQuadratic::name())) return add(read_truncated<TruncatedQuadratic>(tokens));
  if (tokens.accept(PnPotts::name())) return add(read_pn_potts(tokens));
  if (tokens.accept(FourierPotential::name())) return add(read_fourier(tokens));
  if (tokens.accept(LabelCost::name())) return add(read_label_cost(tokens));
  tokens.unexpected(tokens.word("a kind of potential"), "a kind of potential");
}

/// Calls `visit` with the potential as the built-in type that it is, if any. Tables have no such type.
template <Cost T, class Visit>
bool visit_built_in(const PotentialView<T>& potential, Visit visit) {
  const auto try_types = [&]<class... P>() {
    return ((potential.template as<P>() != nullptr && (visit(*potential.template as<P>()), true)) || ...);
  };
  return try_types.template operator()<Patterns, Deviations, Mixture, Potts, TruncatedLinear, TruncatedQuadratic,
                                       PnPotts, FourierPotential, LabelCost>();
}

[[nodiscard]] inline Deviations to_deviations(const Envelope& envelope, std::span<const Label> shape) {
  const std::vector<std::size_t> starts = label_starts(shape);
  std::vector<double> offsets;
  std::vector<double> weights(envelope.functions.size() * starts.back());
  for (const Envelope::Function& function : envelope.functions) {
    dense_weights(function, starts, std::span(weights).subspan(offsets.size() * starts.back(), starts.back()));
    offsets.push_back(function.offset);
  }
  return {Shape(shape.begin(), shape.end()), std::move(offsets), std::move(weights), envelope.cap};
}

/// Writes what follows the word `potential`. A user's own type goes as deviations, or failing that as a table.
template <Cost T>
void write_potential(std::ostream& out, const PotentialView<T>& potential) {
  const auto write = [&](const auto& typed) { write_fields(out << typed.name(), typed); };
  if (visit_built_in(potential, write)) return;
  if (potential.has_envelope()) return write(to_deviations(potential.envelope(), potential.shape()));
  write_table(out, potential.shape(), potential.tabulate());
}

}  // namespace quadrille::detail
