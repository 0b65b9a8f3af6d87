// How solvers see a potential whose type a graph has erased.
#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "quadrille/core/concepts.hpp"
#include "quadrille/potentials/envelope.hpp"
#include "quadrille/potentials/table.hpp"

namespace quadrille {
namespace detail {

/// Any potential but a table. It never changes, so copies of a graph share it, and threads may too.
class ErasedPotential : public Shaped, public std::enable_shared_from_this<ErasedPotential> {
 public:
  ErasedPotential(const ErasedPotential&) = delete;
  ErasedPotential& operator=(const ErasedPotential&) = delete;
  virtual ~ErasedPotential() = default;

  [[nodiscard]] virtual std::string_view name() const = 0;
  [[nodiscard]] virtual double cost(std::span<const Label> labels) const = 0;
  virtual void evaluate_many(std::span<const Label> labellings, std::span<double> costs) const = 0;
  [[nodiscard]] virtual bool has_envelope() const = 0;
  [[nodiscard]] virtual bool has_messages(bool sums) const = 0;
  [[nodiscard]] virtual Envelope envelope() const = 0;
  virtual void messages(bool sums, double weight, std::span<const double> in, std::span<double> out) const = 0;

  [[nodiscard]] std::vector<double> tabulate() const {
    return detail::tabulate([&](std::span<const Label> labels) { return cost(labels); }, shape());
  }

 protected:
  using Shaped::Shaped;

  /// For a potential that brings no messages of its own: through its envelope if that serves, else by enumeration.
  void derived_messages(bool sums, double weight, std::span<const double> in, std::span<double> out) const {
    const bool by_envelope = !sums && has_envelope();
    {
      const std::scoped_lock lock(mutex_);
      if (by_envelope && !envelope_) envelope_ = std::make_unique<Envelope>(envelope());
      if (!by_envelope && table_.empty()) table_ = tabulate();
    }
    if (by_envelope) {
      envelope_messages(*envelope_, shape(), weight, in, out);
    } else if (sums) {
      table_messages<SumProduct>(shape(), table_.data(), weight, in, out);
    } else {
      table_messages<MinSum>(shape(), table_.data(), weight, in, out);
    }
  }

 private:
  mutable std::mutex mutex_;
  mutable std::unique_ptr<Envelope> envelope_;
  mutable std::vector<double> table_;
};

template <Potential P>
class Erased final : public ErasedPotential {
 public:
  explicit Erased(P potential) : ErasedPotential(shape_of(potential)), potential_(std::move(potential)) {}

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

  [[nodiscard]] bool has_envelope() const override { return HasEnvelope<P>; }

  [[nodiscard]] bool has_messages(bool sums) const override {
    return sums ? HasSumMessages<P> : HasMinMessages<P> || HasEnvelope<P>;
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

}  // namespace detail

template <Cost T>
class FactorGraph;

/// A potential inside a graph. It is cheap to copy, and valid until a potential is added to that graph.
template <Cost T>
class PotentialView {
 public:
  [[nodiscard]] int arity() const { return static_cast<int>(shape_.size()); }
  [[nodiscard]] Label label_count(int position) const { return shape_[position]; }
  [[nodiscard]] std::span<const Label> shape() const { return shape_; }
  [[nodiscard]] std::string_view name() const { return is_table() ? Table::name() : erased_->name(); }

  [[nodiscard]] double operator()(std::span<const Label> labels) const {
    return is_table() ? table_[detail::table_index(shape_, labels)] : erased_->cost(labels);
  }

  /// A cost for each of some labellings, which lie one after another.
  void evaluate_many(std::span<const Label> labellings, std::span<double> costs) const {
    if (!is_table()) return erased_->evaluate_many(labellings, costs);
    for (std::size_t k = 0; k < costs.size(); ++k)
      costs[k] = (*this)(labellings.subspan(k * shape_.size(), shape_.size()));
  }

  [[nodiscard]] bool is_table() const { return erased_ == nullptr; }
  /// The costs of a `Table`, the last variable fastest. Empty for any other potential.
  [[nodiscard]] std::span<const T> table() const { return table_; }

  /// The potential as the type that it was added as, or null if that was another. For tables, see `table`.
  template <Potential P>
    requires(!std::same_as<P, Table>)
  [[nodiscard]] const P* as() const {
    const auto* holder = dynamic_cast<const detail::Erased<P>*>(erased_);
    return holder != nullptr ? &holder->get() : nullptr;
  }

  /// The cost of every labelling. Throws `LimitExceeded` past `limits::enumeration`, unless it is a table already.
  [[nodiscard]] std::vector<double> tabulate() const {
    return is_table() ? std::vector<double>(table_.begin(), table_.end()) : erased_->tabulate();
  }

  [[nodiscard]] bool has_envelope() const { return !is_table() && erased_->has_envelope(); }
  /// Builds the envelope, with each function's terms sorted by position. Throws `Unsupported` unless `has_envelope()`.
  [[nodiscard]] Envelope envelope() const {
    detail::require<Unsupported>(!is_table(), "a table has no envelope");
    return erased_->envelope();
  }

  /// Whether the messages can be had: from the potential itself, or by enumeration within `limits::enumeration`.
  [[nodiscard]] bool has_min_messages() const { return has_messages(false); }
  [[nodiscard]] bool has_sum_messages() const { return has_messages(true); }

  /// See `HasMinMessages`. Throws `LimitExceeded` unless `has_min_messages()`.
  void min_messages(double weight, std::span<const double> in, std::span<double> out) const {
    is_table() ? detail::table_messages<detail::MinSum>(shape_, table_.data(), weight, in, out)
               : erased_->messages(false, weight, in, out);
  }

  /// See `HasSumMessages`. Throws `LimitExceeded` unless `has_sum_messages()`.
  void sum_messages(double weight, std::span<const double> in, std::span<double> out) const {
    is_table() ? detail::table_messages<detail::SumProduct>(shape_, table_.data(), weight, in, out)
               : erased_->messages(true, weight, in, out);
  }

 private:
  template <Cost U>
  friend class FactorGraph;

  PotentialView(std::span<const Label> shape, std::span<const T> table) : shape_(shape), table_(table) {}
  explicit PotentialView(const detail::ErasedPotential& erased) : shape_(erased.shape()), erased_(&erased) {}

  [[nodiscard]] bool has_messages(bool sums) const {
    return is_table() || erased_->has_messages(sums) || detail::labelling_count(shape_) <= limits::enumeration;
  }

  std::span<const Label> shape_;
  std::span<const T> table_;
  const detail::ErasedPotential* erased_ = nullptr;
};

}  // namespace quadrille
