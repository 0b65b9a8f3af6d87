// A potential whose type a graph has erased, with its description and the data that is prepared from it.
#pragma once

#include <array>
#include <memory>

#include "quadrille/core/concepts.hpp"
#include "quadrille/core/detail/function_ref.hpp"
#include "quadrille/core/detail/lazy.hpp"
#include "quadrille/potentials/detail/linear_functions.hpp"
#include "quadrille/potentials/table.hpp"

namespace quadrille::detail {

/// Any potential but a table. It never changes, so copies of a graph share it, and threads may too.
class ErasedPotential : public Shaped, public std::enable_shared_from_this<ErasedPotential> {
 public:
  ErasedPotential(const ErasedPotential&) = delete;
  ErasedPotential& operator=(const ErasedPotential&) = delete;
  virtual ~ErasedPotential() = default;

  [[nodiscard]] virtual std::string_view name() const = 0;
  [[nodiscard]] virtual double cost(std::span<const Label> labels) const = 0;
  virtual void evaluate_many(std::span<const Label> labellings, std::span<double> costs) const = 0;
  [[nodiscard]] virtual Envelope envelope() const = 0;
  virtual void messages(bool sums, double weight, std::span<const double> in, std::span<double> out) const = 0;

  /// What the potential's type says of it.
  [[nodiscard]] const Description& declared() const { return declared_; }

  /// The same, with what a user's potential shows when it is first asked: its envelope, or that it is a distance.
  [[nodiscard]] const Description& description() const {
    if (declared_.kind != Description::Kind::opaque) return declared_;
    return examined_.get([&] { return examine(); });
  }

  [[nodiscard]] std::vector<double> tabulate() const {
    return detail::tabulate([&](std::span<const Label> labels) { return cost(labels); }, shape());
  }

  /// `tabulate`, kept for the next caller.
  [[nodiscard]] const std::vector<double>& table() const {
    return table_.get([&] { return tabulate(); });
  }

  /// The linear functions of an envelope, or those that stand in for it, kept for the next caller.
  [[nodiscard]] const Envelope& functions() const {
    return declared_.listed != nullptr ? *declared_.listed : envelope_.get([&] { return envelope(); });
  }

  [[nodiscard]] std::size_t function_count() const {
    return declared_.weights != nullptr ? declared_.weights->function_count() : functions().functions.size();
  }
  [[nodiscard]] double cap() const { return declared_.weights != nullptr ? declared_.cap : functions().cap; }

  /// Calls `visit(q, offset, row)` for each linear function of an envelope or a mixture. The row, which it may
  /// overwrite, has a weight for each label of each position.
  void for_each_function(FunctionRef<void(std::size_t, double, std::span<double>)> visit) const {
    const std::vector<std::size_t> starts = label_starts(shape());
    const LinearFunctions* const stored = declared_.weights;
    std::vector<double> row(total_labels());
    for (std::size_t q = 0; q < function_count(); ++q) {
      if (stored == nullptr) dense_weights(functions().functions[q], starts, row);
      for (std::size_t k = 0; stored != nullptr && k < row.size(); ++k) row[k] = stored->weight(q, k);
      visit(q, stored != nullptr ? stored->offset(q) : functions().functions[q].offset, row);
    }
  }

 protected:
  using Shaped::Shaped;

  void declare(Description description) { declared_ = std::move(description); }

  /// For a potential that brings no messages of its own: through its envelope if that serves, else by enumeration.
  void derived_messages(bool sums, double weight, std::span<const double> in, std::span<double> out) const {
    if (sums) return table_messages<SumProduct>(shape(), table().data(), weight, in, out);
    if (declared_.has_envelope) return envelope_messages(functions(), shape(), weight, in, out);
    table_messages<MinSum>(shape(), table().data(), weight, in, out);
  }

 private:
  [[nodiscard]] Description examine() const {
    Description found = declared_;
    if (found.has_envelope) {
      found.kind = Description::Kind::envelope;
      found.cap = cap();
      found.functions = static_cast<double>(function_count());
      for (const Envelope::Function& function : functions().functions) found.terms += 1.0 * function.terms.size();
    }
    const bool square = arity() == 2 && label_count(0) == label_count(1) && label_count(0) > 2;
    if (!square || found.own_minima || found.has_envelope || labelling_count(shape()) > limits::enumeration)
      return found;
    const double slope = cost(std::array{0, 1});
    const double farthest = cost(std::array{0, label_count(0) - 1});
    for (const int power : {1, 2}) {
      if (slope <= 0 || farthest == infinity || !is_distance(power, slope, farthest)) continue;
      return {.kind = Description::Kind::distance, .power = power, .slope = slope, .limit = farthest / slope};
    }
    return found;
  }

  /// Whether every cost is `min(slope * |a - b|^power, cap)`.
  [[nodiscard]] bool is_distance(int power, double slope, double cap) const {
    for (Label a = 0; a < label_count(0); ++a) {
      for (Label b = 0; b < label_count(0); ++b) {
        const double gap = std::abs(a - b);
        if (cost(std::array{a, b}) != std::min(slope * (power == 1 ? gap : gap * gap), cap)) return false;
      }
    }
    return true;
  }

  Description declared_;
  Lazy<Description> examined_;
  Lazy<Envelope> envelope_;
  Lazy<std::vector<double>> table_;
};

template <Potential P>
class Erased final : public ErasedPotential {
 public:
  explicit Erased(P potential) : ErasedPotential(shape_of(potential)), potential_(std::move(potential)) {
    Description description = description_of(potential_);
    description.has_envelope = HasEnvelope<P>;
    description.own_minima = HasMinMessages<P>;
    description.own_sums = HasSumMessages<P>;
    declare(std::move(description));
  }

  [[nodiscard]] const P& get() const { return potential_; }

  [[nodiscard]] std::string_view name() const override {
    if constexpr (requires {
                    { potential_.name() } -> std::same_as<std::string_view>;
                  })
      return potential_.name();
    return "user-defined";
  }

  [[nodiscard]] double cost(std::span<const Label> labels) const override {
    return checked(static_cast<double>(potential_(labels)));
  }

  void evaluate_many(std::span<const Label> labellings, std::span<double> costs) const override {
    if constexpr (requires { potential_.evaluate_many(labellings, costs); }) {
      potential_.evaluate_many(labellings, costs);
      for (double& value : costs) value = checked(value);
    } else {
      for (std::size_t k = 0; k < costs.size(); ++k)
        costs[k] = cost(labellings.subspan(k * shape().size(), shape().size()));
    }
  }

  [[nodiscard]] Envelope envelope() const override {
    if constexpr (HasEnvelope<P>) {
      Envelope envelope = potential_.envelope();
      check_envelope(envelope, shape());
      return envelope;
    } else {
      fail<Unsupported>("a ", name(), " potential has no envelope");
    }
  }

  void messages(bool sums, double weight, std::span<const double> in, std::span<double> out) const override {
    if constexpr (HasSumMessages<P>) {
      if (sums) return potential_.sum_messages(weight, in, out);
    }
    if constexpr (HasMinMessages<P>) {
      if (!sums) return potential_.min_messages(weight, in, out);
    }
    derived_messages(sums, weight, in, out);
  }

 private:
  [[nodiscard]] double checked(double value) const { return checked_cost(value, "a cost of a ", name(), " potential"); }

  [[nodiscard]] static Shape shape_of(const P& potential) {
    const auto arity = static_cast<std::int64_t>(potential.arity());
    require(arity >= 0, "a potential cannot have ", arity, " variables");
    require_within(static_cast<double>(arity), limits::arity, "variables of one potential");
    Shape shape(arity);
    for (int i = 0; i < arity; ++i) shape[i] = static_cast<Label>(potential.label_count(i));
    return shape;
  }

  P potential_;
};

}  // namespace quadrille::detail
