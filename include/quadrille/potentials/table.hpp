// A potential that lists the cost of every labelling.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "quadrille/core/semiring.hpp"
#include "quadrille/core/values.hpp"
#include "quadrille/potentials/shape.hpp"

namespace quadrille {
namespace detail {

inline void check_table_size(std::span<const Label> shape) {
  require_within(static_cast<double>(shape.size()), limits::table_arity, "variables of one table");
  require_within(labelling_count(shape), limits::table_entries, "entries of one table");
}

[[nodiscard]] inline std::size_t table_index(std::span<const Label> shape, std::span<const Label> labels) {
  std::size_t index = 0;
  for (std::size_t i = 0; i < shape.size(); ++i) index = index * shape[i] + labels[i];
  return index;
}

/// Walks the subtable at `costs`, whose earlier positions have received `before`, and returns its merged cost.
template <Semiring S, Cost T>
double walk_table(std::span<const Label> shape, const T*& costs, double weight, double before, const double* in,
                  double* out) {
  double total = infinity;
  for (Label label = 0; label < shape[0]; ++label) {
    const double after = shape.size() == 1 ? weight * *costs++
                                           : walk_table<S>(shape.subspan(1), costs, weight, before + in[label],
                                                           in + shape[0], out + shape[0]);
    out[label] = S::merge(out[label], before + after);
    total = S::merge(total, in[label] + after);
  }
  return total;
}

/// All messages of a table in one pass over it. Nothing is subtracted, so infinities need no care.
template <Semiring S, Cost T>
void table_messages(std::span<const Label> shape, const T* costs, double weight, std::span<const double> in,
                    std::span<double> out) {
  std::fill(out.begin(), out.end(), infinity);
  if (!shape.empty()) walk_table<S>(shape, costs, weight, 0, in.data(), out.data());
}

}  // namespace detail

/// The cost of every labelling, the last variable fastest. For two variables, a matrix with a row for each label of
/// the first. Messages take time linear in the number of entries.
class Table : public detail::Shaped {
 public:
  /// Throws `InvalidInput` for a wrong number of costs, NaN or -inf, and `LimitExceeded` past `limits::table_entries`.
  Table(Shape label_counts, Values<double> costs) : Shaped(std::move(label_counts)) {
    detail::check_table_size(shape());
    const auto entries = static_cast<std::size_t>(detail::labelling_count(shape()));
    const std::size_t columns = arity() == 0 ? 1 : shape().back();
    costs.require_size(entries / columns, columns, "table");
    costs_ = std::move(costs).take();
    for (std::size_t k = 0; k < entries; ++k) costs_[k] = detail::checked_cost(costs_[k], "table entry ", k);
  }

  [[nodiscard]] static std::string_view name() { return "table"; }
  [[nodiscard]] std::span<const double> costs() const { return costs_; }
  [[nodiscard]] double operator()(std::span<const Label> labels) const {
    return costs_[detail::table_index(shape(), labels)];
  }

 private:
  std::vector<double> costs_;
};

}  // namespace quadrille
