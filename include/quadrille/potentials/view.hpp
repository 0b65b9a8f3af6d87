// How solvers see a potential whose type a graph has erased.
#pragma once

#include <span>
#include <vector>

#include "quadrille/core/concepts.hpp"
#include "quadrille/potentials/detail/erased.hpp"
#include "quadrille/potentials/envelope.hpp"
#include "quadrille/potentials/table.hpp"

namespace quadrille {

template <Cost T>
class FactorGraph;
template <Cost T>
class PotentialView;

namespace detail {

class CandidateLists;

/// For the potential of a batch that compares values, the candidates of its graph. Otherwise null.
template <Cost T>
[[nodiscard]] const CandidateLists* compared_lists(const PotentialView<T>& potential) {
  return potential.lists_;
}

/// The potential as a batch has it that compares the values of `lists`, which may be null.
template <Cost T>
[[nodiscard]] PotentialView<T> with_compared_lists(PotentialView<T> potential, const CandidateLists* lists) {
  potential.lists_ = lists;
  return potential;
}

/// What a potential has prepared for the solvers. Null for a table.
template <Cost T>
[[nodiscard]] const ErasedPotential* erased_of(const PotentialView<T>& potential) {
  return potential.erased_;
}

template <Cost T>
[[nodiscard]] const Description& description(const PotentialView<T>& potential) {
  static const Description table{.kind = Description::Kind::table};
  return potential.is_table() ? table : erased_of(potential)->description();
}

}  // namespace detail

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

  [[nodiscard]] bool has_envelope() const { return !is_table() && erased_->declared().has_envelope; }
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
  template <Cost U>
  friend const detail::ErasedPotential* detail::erased_of(const PotentialView<U>& potential);
  template <Cost U>
  friend const detail::CandidateLists* detail::compared_lists(const PotentialView<U>& potential);
  template <Cost U>
  friend PotentialView<U> detail::with_compared_lists(PotentialView<U> potential, const detail::CandidateLists* lists);

  PotentialView(std::span<const Label> shape, std::span<const T> table) : shape_(shape), table_(table) {}
  explicit PotentialView(const detail::ErasedPotential& erased) : shape_(erased.shape()), erased_(&erased) {}

  [[nodiscard]] bool has_messages(bool sums) const {
    if (is_table() || detail::labelling_count(shape_) <= limits::enumeration) return true;
    const detail::Description& known = erased_->declared();
    return sums ? known.own_sums : known.own_minima || known.has_envelope;
  }

  std::span<const Label> shape_;
  std::span<const T> table_;
  const detail::ErasedPotential* erased_ = nullptr;
  const detail::CandidateLists* lists_ = nullptr;
};

}  // namespace quadrille
