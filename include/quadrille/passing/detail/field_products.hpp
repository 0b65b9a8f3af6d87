// Potentials that are sums of products of functions of one variable each: pattern lists, P^n Potts, label costs and
// polynomials. The mean of such a product is the product of the means, so it is exact at any width (Vineet, Warrell and
// Torr, ECCV 2012).
#pragma once

#include <memory>

#include "quadrille/graph/detail/variable_index.hpp"
#include "quadrille/passing/detail/field_term.hpp"
#include "quadrille/potentials/fourier.hpp"
#include "quadrille/potentials/patterns.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// The cost `base + sum over p of coefficients[p] * product of the literals of p`. A coefficient may be +inf.
QUADRILLE_ON_DEMAND
class ProductSum {
 public:
  /// A function of one variable in a product: 1 at `label` and 0 elsewhere, or one of the two below.
  struct Literal {
    std::uint32_t product;
    Label label;
  };
  static constexpr Label spin = -1;      ///< -1 at label 0, and 1 at label 1.
  static constexpr Label unpriced = -2;  ///< 1 at each label that is not priced.

  /// Where all that is not listed is forbidden, the products would all be about 0, and point to no labelling.
  [[nodiscard]] static bool takes(const Description& known) {
    using Kind = Description::Kind;
    const bool listed = known.kind == Kind::patterns || (known.kind == Kind::agreement && known.slope == infinity);
    return known.kind == Kind::polynomial || known.kind == Kind::label_cost || (listed && known.cap < infinity);
  }

  ProductSum(const Description& known, std::size_t arity, FieldMemory& memory)
      : base(known.polynomial != nullptr ? 0 : known.cap),
        alike_(known.polynomial == nullptr && known.patterns == nullptr) {
    double literals = 0;
    list(known, arity, [&](Variable /*position*/, Literal /*literal*/) { ++literals; });
    memory.hold(8 * literals + 16.0 * static_cast<double>(coefficients.size()) + 4.0 * (alike_ ? 1 : arity));
    memory.run().tick(10 * literals);
    literals_ = VariableIndex<Literal>(alike_ ? 1 : arity, [&](const auto& add) { list(known, arity, add); });
    size = alike_ ? literals * static_cast<double>(arity) : literals + static_cast<double>(arity);
    if (!known.priced.empty()) priced_.resize(known.priced.back() + 1);
    for (const Label label : known.priced) priced_[label] = 1;
  }

  [[nodiscard]] std::span<const Literal> literals(std::size_t position) const {
    return literals_[alike_ ? 0 : static_cast<Variable>(position)];
  }

  [[nodiscard]] double mean(Literal literal, std::span<const double> q) const {
    if (literal.label >= 0) return q[literal.label];
    if (literal.label == spin) return q[1] - q[0];
    double sum = 0;
    for (std::size_t l = 0; l < q.size(); ++l) sum += l < priced_.size() && priced_[l] != 0 ? 0 : q[l];
    return sum;
  }

  /// Adds `share` times the product's coefficient times the literal, up to a constant.
  void add(Literal literal, double share, MeanCosts costs) const {
    const double coefficient = coefficients[literal.product];
    if (literal.label >= 0) {
      costs.add(literal.label, share, coefficient);
    } else if (literal.label == spin) {
      costs.finite[0] -= share * coefficient;
      costs.finite[1] += share * coefficient;
    } else {
      for (std::size_t l = 0; l < priced_.size(); ++l) costs.finite[l] -= priced_[l] != 0 ? share * coefficient : 0;
    }
  }

  double base;
  std::vector<double> coefficients;
  double size = 0;  ///< The literals of all positions.

 private:
  /// Sets the coefficients, and calls `add(position, literal)` for each literal.
  void list(const Description& known, std::size_t arity, FunctionRef<void(Variable, Literal)> add) {
    coefficients.clear();
    const auto begin_product = [&](double coefficient) {
      coefficients.push_back(coefficient);
      return static_cast<std::uint32_t>(coefficients.size() - 1);
    };
    if (known.polynomial != nullptr) {
      for (const Monomial& term : known.polynomial->terms()) {
        const std::uint32_t product = begin_product(term.coefficient);
        for (const int position : term.variables) add(position, {product, spin});
      }
    } else if (known.patterns != nullptr) {
      for (std::size_t p = 0; p < known.patterns->pattern_count(); ++p) {
        const std::uint32_t product = begin_product(known.patterns->cost(p) - base);
        for (std::size_t i = 0; i < arity; ++i) add(static_cast<Variable>(i), {product, known.patterns->pattern(p)[i]});
      }
    } else if (known.kind == Description::Kind::label_cost) {
      add(0, {begin_product(-1), unpriced});
    } else {
      for (Label l = 0; l < std::ssize(known.agreed); ++l) {
        if (known.agreed[l] < base) add(0, {begin_product(known.agreed[l] - base), l});
      }
    }
  }

  bool alike_;  // All positions have the literals of the first.
  VariableIndex<Literal> literals_;
  std::vector<std::uint8_t> priced_;
};

/// Each factor keeps its products. An update divides its variable out of them, and multiplies it back in.
QUADRILLE_ON_DEMAND
class ProductTerm final : public FieldTerm {
 public:
  ProductTerm(const FieldFactors& batch, const ErasedPotential& potential, std::shared_ptr<const ProductSum<>> sum,
              FieldMemory& memory)
      : FieldTerm(batch, Link::state, 8 * sum->size / static_cast<double>(batch.arity()), 4 * sum->size),
        potential_(potential),
        sum_(std::move(sum)),
        count_(sum_->coefficients.size()) {
    const double bytes = static_cast<double>(batch.size()) * static_cast<double>(count_ * sizeof(Product));
    require_within(bytes, limits::working_bytes, "bytes of products for mean field");
    memory.hold(bytes);
    memory.borrow(static_cast<double>(count_ * sizeof(Product) + 4 * batch.arity()) * memory.run().threads().count);
    products_.resize(batch.size() * count_);
  }

  /// The products are made afresh, so that neither rounding nor underflow lasts.
  void begin_sweep(const LabelProbabilities& q, MeanCosts /*linear*/, Run& run) override {
    parallel_pieces(factors.size(), piece_size(), run.threads(), [&](std::size_t begin, std::size_t end, int worker) {
      if (begin > 0) run.check(worker);
      for (std::size_t k = begin; k < end; ++k) multiply_out(k, q, products_.data() + k * count_);
    });
  }

  void add_costs(std::size_t k, std::size_t position, const LabelProbabilities& q, MeanCosts costs) override {
    const std::span<const double> own = q[factors.scope(k)[position]];
    const double weight = factors.weight(k);
    for (const auto literal : sum_->literals(position)) {
      Product& product = products_[k * count_ + literal.product];
      product.divide(sum_->mean(literal, own));
      if (product.zeros == 0) sum_->add(literal, weight * product.value, costs);
    }
  }

  void changed(std::size_t k, std::size_t position, std::span<const double> q) override {
    for (const auto literal : sum_->literals(position))
      products_[k * count_ + literal.product].multiply(sum_->mean(literal, q));
  }

  /// The base and the products may cancel, so it adds all that rounding can have taken away.
  [[nodiscard]] MeanCost mean(std::size_t k, const LabelProbabilities& q,
                              std::vector<double>& /*scratch*/) const override {
    MeanCost total;
    if (const std::vector<Label> labels = certain_labels(k, q); !labels.empty()) {
      total.add(1, potential_.cost(labels));
      return total;
    }
    std::vector<Product> products(count_);
    multiply_out(k, q, products.data());
    const bool spins = potential_.declared().polynomial != nullptr;
    total.finite = sum_->base;
    double magnitude = std::abs(sum_->base);
    for (std::size_t p = 0; p < count_; ++p) {
      if (products[p].zeros > 0) continue;
      const double coefficient = sum_->coefficients[p];
      total.add(products[p].value, coefficient);
      if (coefficient < infinity) magnitude += std::abs(coefficient) * (spins ? 1 : products[p].value);
    }
    const auto roundings = static_cast<double>(potential_.total_labels() + count_);
    total.finite += roundings * std::numeric_limits<double>::epsilon() * magnitude;
    return total;
  }

 private:
  struct Product {
    double value = 1;  // Of the means that are not 0.
    std::uint32_t zeros = 0;

    void multiply(double mean) {
      zeros += mean == 0 ? 1 : 0;
      value *= mean == 0 ? 1 : mean;
      if (std::abs(value) < std::numeric_limits<double>::min()) value = 0;  // Denormal numbers are slow.
    }
    void divide(double mean) {
      zeros -= mean == 0 ? 1 : 0;
      value /= mean == 0 ? 1 : mean;
    }
  };

  void multiply_out(std::size_t k, const LabelProbabilities& q, Product* products) const {
    std::fill_n(products, count_, Product());
    const FieldFactors::Variables scope = factors.scope(k);
    for (std::size_t i = 0; i < factors.arity(); ++i) {
      const std::span<const double> own = q[scope[i]];
      for (const auto literal : sum_->literals(i)) products[literal.product].multiply(sum_->mean(literal, own));
    }
  }

  /// The one labelling of a factor that can occur, or nothing if there are more.
  [[nodiscard]] std::vector<Label> certain_labels(std::size_t k, const LabelProbabilities& q) const {
    std::vector<Label> labels;
    const FieldFactors::Variables scope = factors.scope(k);
    for (std::size_t i = 0; i < factors.arity(); ++i) {
      const std::span<const double> own = q[scope[i]];
      if (std::count(own.begin(), own.end(), 0.0) + 1 != std::ssize(own)) return {};
      labels.push_back(static_cast<Label>(std::max_element(own.begin(), own.end()) - own.begin()));
    }
    return labels;
  }

  const ErasedPotential& potential_;
  std::shared_ptr<const ProductSum<>> sum_;
  std::size_t count_;
  std::vector<Product> products_;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
