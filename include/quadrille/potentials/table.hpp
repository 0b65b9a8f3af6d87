// A potential that lists the cost of every labelling.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>
#include <vector>

#include "quadrille/core/detail/semiring.hpp"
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

/// Whether `tabulate` takes a shape, and gives at most so many entries. Few labellings may still have too many
/// variables, if those have one label.
[[nodiscard]] inline bool is_enumerable(std::span<const Label> shape, double most_entries) {
  return std::ssize(shape) <= limits::table_arity && labelling_count(shape) <= most_entries;
}

template <std::invocable<std::span<const Label>> CostOf>
[[nodiscard]] std::vector<double> tabulate(const CostOf& cost, std::span<const Label> shape) {
  require_within(labelling_count(shape), limits::enumeration, "labellings of a potential to enumerate");
  check_table_size(shape);
  std::vector<double> costs;
  std::vector<Label> labels(shape.size(), 0);
  for (bool more = true; more; more = next_labelling(labels, shape)) costs.push_back(cost(labels));
  return costs;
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

/// `walk_table` for sums, on weights in place of costs, with no logarithm. `next()` gives each entry's weight in turn.
template <std::invocable Next>
double walk_weights(std::span<const Label> shape, const Next& next, double before, const double* in, double* out) {
  double total = 0;
  for (Label label = 0; label < shape[0]; ++label) {
    const double after = shape.size() == 1
                             ? next()
                             : walk_weights(shape.subspan(1), next, before * in[label], in + shape[0], out + shape[0]);
    out[label] += before * after;
    total += in[label] * after;
  }
  return total;
}

/// The least and the greatest finite cost.
template <Cost T>
[[nodiscard]] std::pair<double, double> finite_range(std::span<const T> costs) {
  double least = infinity;
  double most = -infinity;
  for (const double cost : costs) {
    least = std::min(least, cost);
    most = std::max(most, cost < infinity ? cost : most);
  }
  return {least, most};
}

/// Sum-product messages by `walk_weights`. It declines where a weight could underflow and pass for a true zero.
template <Cost T>
bool table_sums_by_weights(std::span<const Label> shape, const T* costs, double weight, std::span<const double> in,
                           std::span<double> out) {
  const auto [least, most] = finite_range(std::span(costs, static_cast<std::size_t>(labelling_count(shape))));
  double spread = weight * (most - least);
  double shift = weight * least;
  std::vector<double> weights(in.size());
  for (std::size_t k = 0; const Label count : shape) {
    const auto [low, high] = finite_range(in.subspan(k, count));
    spread += high - low;
    shift += low;
    for (Label l = 0; l < count; ++l, ++k) weights[k] = std::exp(low - in[k]);
  }
  if (!(spread < 700 && std::abs(shift) < 1e4)) return false;
  std::fill(out.begin(), out.end(), 0.0);
  walk_weights(
      shape, [&, lowest = least] { return std::exp(weight * (lowest - *costs++)); }, 1, weights.data(), out.data());
  for (std::size_t k = 0; const Label count : shape) {
    const double others = shift - *std::min_element(&in[k], &in[k] + count);
    for (Label l = 0; l < count; ++l, ++k) out[k] = others - std::log(out[k]);
  }
  return true;
}

/// All messages of a table in one pass over it. Nothing is subtracted, so infinities need no care.
template <Semiring S, Cost T>
void table_messages(std::span<const Label> shape, const T* costs, double weight, std::span<const double> in,
                    std::span<double> out) {
  if (shape.empty() || (std::same_as<S, SumProduct> && table_sums_by_weights(shape, costs, weight, in, out))) return;
  std::fill(out.begin(), out.end(), infinity);
  walk_table<S>(shape, costs, weight, 0, in.data(), out.data());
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
