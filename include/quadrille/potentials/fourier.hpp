// A cost that is a polynomial in binary variables.
#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <string_view>
#include <vector>

#include "quadrille/core/detail/lazy.hpp"
#include "quadrille/potentials/detail/description.hpp"
#include "quadrille/potentials/fourier_expansion.hpp"
#include "quadrille/potentials/table.hpp"

namespace quadrille {
namespace detail {

/// Solvers take a polynomial in more variables than this one monomial at a time.
inline constexpr int widest_whole_polynomial = 8;

/// The messages of the cost `coefficient` x the product of all variables, by a pass in each direction over the parity
/// of the labels 0 so far.
template <Semiring S>
void parity_messages(double coefficient, std::span<const double> in, std::span<double> out) {
  using ByParity = std::array<double, 2>;
  const auto extended = [&](const ByParity& costs, std::size_t k) {
    return ByParity{S::merge(costs[0] + in[k + 1], costs[1] + in[k]), S::merge(costs[1] + in[k + 1], costs[0] + in[k])};
  };
  ByParity after = {coefficient, -coefficient};
  for (std::size_t k = in.size(); k > 0; k -= 2) {
    std::copy(after.begin(), after.end(), &out[k - 2]);
    after = extended(after, k - 2);
  }
  ByParity before = {0, infinity};
  for (std::size_t k = 0; k < in.size(); k += 2) {
    after = {out[k], out[k + 1]};
    out[k] = S::merge(before[0] + after[1], before[1] + after[0]);
    out[k + 1] = S::merge(before[0] + after[0], before[1] + after[1]);
    before = extended(before, k);
  }
}

}  // namespace detail

/// The cost is a sum of monomials in the factor's variables, with label 0 as -1 and label 1 as +1. It may have any
/// number of variables: solvers take a wide one a monomial at a time.
class FourierPotential {
 public:
  /// A term's variables are positions in the factor. Throws `InvalidInput` if a coefficient, or the sum of their
  /// magnitudes, is not finite, or a position is out of range or twice in a term.
  QUADRILLE_ON_DEMAND
  FourierPotential(int arity, std::vector<Monomial> terms) : arity_(arity), terms_(std::move(terms)) {
    detail::require(arity >= 0, "a potential cannot have ", arity, " variables");
    detail::require_within(arity, limits::arity, "variables of one potential");
    double reach = 0;
    for (std::size_t i = 0; i < terms_.size(); ++i) {
      detail::check_monomial(terms_[i], i, arity);
      reach += std::abs(terms_[i].coefficient);
    }
    detail::require(reach < infinity, "the costs of the polynomial are too large for double");
  }

  QUADRILLE_ON_DEMAND
  explicit FourierPotential(const FourierExpansion& cost) : FourierPotential(cost.variable_count(), cost.terms()) {}

  [[nodiscard]] static std::string_view name() { return "fourier"; }
  [[nodiscard]] int arity() const { return arity_; }
  [[nodiscard]] static Label label_count(int /*position*/ = 0) { return 2; }
  /// As they were given, each with its positions ascending.
  [[nodiscard]] const std::vector<Monomial>& terms() const { return terms_; }
  /// Whether the cost is one monomial in all of the variables.
  [[nodiscard]] bool is_parity() const { return terms_.size() == 1 && std::ssize(terms_[0].variables) == arity_; }

  [[nodiscard]] double operator()(std::span<const Label> labels) const {
    double cost = 0;
    for (const Monomial& term : terms_) {
      Label negative = 0;
      for (const int position : term.variables) negative ^= labels[position] ^ 1;
      cost += negative != 0 ? -term.coefficient : term.coefficient;
    }
    return cost;
  }

  /// Linear in the arity for a parity. Otherwise they enumerate, and throw `LimitExceeded` past `limits::enumeration`.
  QUADRILLE_ON_DEMAND
  void min_messages(double weight, std::span<const double> in, std::span<double> out) const {
    messages<detail::MinSum>(weight, in, out);
  }
  QUADRILLE_ON_DEMAND
  void sum_messages(double weight, std::span<const double> in, std::span<double> out) const {
    messages<detail::SumProduct>(weight, in, out);
  }

 private:
  QUADRILLE_ON_DEMAND
  [[nodiscard]] std::vector<double> tabulate() const {
    detail::require_within(std::ldexp(1.0, arity_), limits::enumeration,
                           "labellings of a fourier potential to enumerate");
    std::vector<double> table(std::size_t{1} << arity_);
    for (const Monomial& term : terms_) {
      std::size_t place = 0;
      for (const int position : term.variables) place |= table.size() >> (position + 1);
      table[place] += term.coefficient;
    }
    const auto basis = detail::spectral::LabelBasis::uniform(2);
    for (std::size_t stride = 1; stride < table.size(); stride *= 2) basis.to_values(table, stride);
    return table;
  }

  template <detail::Semiring S>
  void messages(double weight, std::span<const double> in, std::span<double> out) const {
    if (is_parity()) return detail::parity_messages<S>(weight * terms_[0].coefficient, in, out);
    const std::vector<double>& costs = table_.get([&] { return tabulate(); });
    detail::table_messages<S>(Shape(arity_, 2), costs.data(), weight, in, out);
  }

  int arity_;
  std::vector<Monomial> terms_;
  detail::Lazy<std::vector<double>> table_;
};

template <>
inline detail::Description detail::description_of(const FourierPotential& potential) {
  double reach = 0;
  for (const Monomial& term : potential.terms()) reach += std::abs(term.coefficient);
  return {.kind = Description::Kind::polynomial, .range = {-reach, reach}, .polynomial = &potential};
}

}  // namespace quadrille
