// The variables of a factor graph: their labels, the values of those, and their unary costs.
#pragma once

#include <algorithm>
#include <iterator>
#include <optional>
#include <span>
#include <vector>

#include "quadrille/graph/cost_volume.hpp"
#include "quadrille/graph/detail/candidate_lists.hpp"
#include "quadrille/graph/detail/revision.hpp"
#include "quadrille/graph/detail/zeroed_array.hpp"
#include "quadrille/graph/grid.hpp"

// A namespace of its own, so that a call with a graph for its argument does not find the functions of `detail`.
namespace quadrille::detail::base {

/// The part of `FactorGraph` that has no factors. Its public members are that class's.
///
/// The unaries are an array of T, or a `CostVolume`. Changing single costs, or adding variables, turns a volume into
/// such an array.
template <Cost T>
class Variables {
 public:
  /// Appends variables whose unaries are 0, and returns the first of them.
  Variable add_variables(std::int64_t count, Label labels) {
    require(count >= 0, "cannot add ", count, " variables");
    check_label_count(labels);
    const auto more = static_cast<double>(count);
    require_within(variable_count() + more, limits::variables, "variables");
    require_within(starts_.back() + more * labels, limits::total_labels, "labels of all variables");
    if (count == 0) return variable_count();
    check_array_size(total_labels() + count * labels);
    make_array();
    grow_by_zeros(array_, total_labels() + count * labels);
    return number_labels(count, labels);
  }
  Variable add_variable(Label labels) { return add_variables(1, labels); }

  /// The same, for variables with a label for each of some candidates.
  Variable add_variables(std::int64_t count, const Candidates& candidates) {
    const Variable first = add_variables(count, candidates.size());
    if (count > 0) lists_.assign(first, variable_count(), candidates);
    return first;
  }
  Variable add_variable(const Candidates& candidates) { return add_variables(1, candidates); }

  void set_unary(Variable variable, Label label, double cost) {
    check_label(variable, label);
    const T checked = checked_unary(cost, variable, label);
    make_array();
    store_unary(starts_[variable] + label, checked);
  }
  void add_unary(Variable variable, Label label, double cost) {
    check_label(variable, label);
    set_unary(variable, label, static_cast<double>(unary(variable, label)) + checked_unary(cost, variable, label));
  }

  /// Copies the cost of every label of every variable: a row for each variable, or all costs one after another.
  void set_unaries(const Values<double>& costs) {
    costs.require_size(common_labels_ > 0 ? variable_count() : 1, common_labels_ > 0 ? common_labels_ : total_labels(),
                       "unaries");
    copy_unaries([&](Variable v, Label l) { return costs.span()[starts_[v] + l]; });
  }
  /// The same with no temporary copy, from an Eigen array, map or block,
  template <StoredCells Array>
  void set_unaries(const Array& costs) {
    // A map of the graph's own array would be overwritten while it is read.
    const bool direct = static_cast<std::size_t>(costs.size()) == total_labels() &&
                        static_cast<const void*>(costs.data()) != array_.data();
    if (direct && costs.rows() == variable_count() && costs.cols() == common_labels_) {
      copy_unaries([&](Variable v, Label l) { return costs.coeff(v, l); });
    } else if (direct && Array::IsVectorAtCompileTime) {
      copy_unaries([&](Variable v, Label l) { return costs.data()[(starts_[v] + l) * costs.innerStride()]; });
    } else {
      set_unaries(Values<double>(costs));
    }
  }
  /// and from a vector or a span.
  template <class Range>
    requires(!requires { typename Range::Scalar; }) &&
            Cell<std::remove_cvref_t<decltype(*std::data(std::declval<const Range&>()))>>
  void set_unaries(const Range& costs) {
    require(std::size(costs) == total_labels(), "unaries: expected ", total_labels(), " values, but got ",
            std::size(costs));
    copy_unaries([&](Variable v, Label l) { return std::data(costs)[starts_[v] + l]; });
  }

  /// Reads all unaries from a volume of the graph's shape from now on, and frees the array.
  void set_unaries(const CostVolume& volume) {
    const bool fits = volume.variable_count() == variable_count() && volume.label_count() == common_labels_;
    require(fits || (variable_count() == 0 && volume.variable_count() == 0), "the cost volume has ",
            volume.variable_count(), " variables of ", volume.label_count(), " labels, but the graph has ",
            variable_count(), " of ", common_labels_ > 0 ? text(common_labels_) : "mixed counts");
    unary_range_ = checked_range(volume);
    array_ = ZeroedArray<T>();
    cells_ = Inside::cells(volume);
    revision_.change_costs();
  }

  /// Sets the cost of one label at every pixel from an image: pixel (y, x) takes `image(y, x)`, in any storage order.
  template <class Derived>
  void set_unaries(const Grid& grid, Label label, const Eigen::DenseBase<Derived>& image) {
    require(image.rows() == grid.rows() && image.cols() == grid.columns(), "the image has ", image.rows(), " x ",
            image.cols(), " pixels, but the grid has ", grid.rows(), " x ", grid.columns());
    std::vector<double> costs = Values<double>(image).take();
    for (Variable k = 0; k < grid.size(); ++k) {
      check_label(grid.first() + k, label);
      costs[k] = checked_unary(costs[k], grid.first() + k, label);
    }
    make_array();
    for (Variable k = 0; k < grid.size(); ++k) store_unary(starts_[grid.first() + k] + label, static_cast<T>(costs[k]));
  }

  [[nodiscard]] Variable variable_count() const { return static_cast<Variable>(starts_.size() - 1); }
  [[nodiscard]] Label label_count(Variable variable) const {
    return static_cast<Label>(starts_[variable + 1] - starts_[variable]);
  }
  [[nodiscard]] Label max_label_count() const { return max_labels_; }
  /// The label count that all variables share, or 0 if they differ.
  [[nodiscard]] Label common_label_count() const { return common_labels_; }
  /// The labels of all variables together. In that order, those of `variable` start at `label_start(variable)`.
  [[nodiscard]] std::size_t total_labels() const { return starts_.back(); }
  [[nodiscard]] std::size_t label_start(Variable variable) const { return starts_[variable]; }

  /// The list that a variable was given, if any.
  [[nodiscard]] std::optional<Candidates> candidates(Variable variable) const {
    const CandidateLists::ListId list = lists_.list_of(variable);
    if (list == CandidateLists::no_list) return std::nullopt;
    return Candidates(lists_.list_values(list), lists_.list_dimensions(list));
  }
  /// One coordinate of the value that a label stands for. Without candidates it is the label itself.
  [[nodiscard]] double value(Variable variable, Label label, int dimension = 0) const {
    return lists_.value(variable, label, dimension);
  }

  [[nodiscard]] T unary(Variable variable, Label label) const {
    return cells_ == nullptr ? array_[starts_[variable] + label] : unary_of_volume(variable, label);
  }
  /// The costs of a variable's labels. Where they are in no array of T, they are written into `buffer`.
  [[nodiscard]] std::span<const T> unaries(Variable variable, std::vector<T>& buffer) const {
    if (cells_ != nullptr) return row_of_volume(variable, buffer);
    return {array_.data() + starts_[variable], array_.data() + starts_[variable + 1]};
  }

  /// Whether the unaries lie in one array of T: the graph's own, or a volume's.
  [[nodiscard]] bool has_unary_array() const { return cells_ == nullptr || cells_->array<T>() != nullptr; }
  /// All unaries, one variable after another. Throws `Unsupported` unless `has_unary_array()`.
  [[nodiscard]] std::span<const T> unaries() const {
    require<Unsupported>(has_unary_array(),
                         "the unaries are a cost volume that is no array of the graph's type: "
                         "read them with unary(variable, label)");
    return {cells_ == nullptr ? array_.data() : cells_->array<T>(), total_labels()};
  }
  /// Throws as `unaries()` does.
  [[nodiscard]] std::span<const T> unaries(Variable variable) const {
    return unaries().subspan(starts_[variable], label_count(variable));
  }

  /// Throws `InvalidInput` unless `labels` has a label in range for each variable.
  void check_labels(const Labels& labels) const {
    require(labels.size() == variable_count(), "expected ", variable_count(), " labels, but got ", labels.size());
    for (Variable v = 0; v < variable_count(); ++v) check_label(v, labels[v]);
  }

 protected:
  Variables() = default;
  explicit Variables(const CostVolume& volume) {
    number_labels(volume.variable_count(), volume.label_count());
    set_unaries(volume);
  }

  CandidateLists lists_;
  CostRange unary_range_;  // Of all that were ever stored. Nothing is known of computed ones.
  Revision revision_;

 private:
  friend detail::Inside;

  Variable number_labels(std::int64_t count, Label labels) {
    const Variable first = variable_count();
    if (count == 0) return first;
    starts_.resize(starts_.size() + count);
    for (std::size_t v = first + 1; v < starts_.size(); ++v) starts_[v] = starts_[v - 1] + labels;
    common_labels_ = first == 0 || common_labels_ == labels ? labels : 0;
    max_labels_ = std::max(max_labels_, labels);
    revision_.add_parts(count);
    return first;
  }

  void check_label(Variable variable, Label label) const {
    require(variable >= 0 && variable < variable_count(), "variable ", variable, " is out of range: the graph has ",
            variable_count());
    require(label >= 0 && label < label_count(variable), "label ", label, " is out of range: variable ", variable,
            " has ", label_count(variable));
  }

  static void check_array_size(std::size_t labels) {
    require<LimitExceeded>(labels <= limits::working_bytes / sizeof(T), "an array of ", labels, " unaries takes ",
                           labels * sizeof(T) >> 30, " GiB, past the limit of ", limits::working_bytes >> 30,
                           ": make the graph from a CostVolume of 8 or 16 bits, or from a computed one");
  }

  [[nodiscard]] static T checked_unary(double cost, Variable variable, Label label) {
    return checked_cost<T>(cost, "the cost of label ", label, " of variable ", variable);
  }

  [[nodiscard]] static CostRange checked_range(const CostVolume& volume) {
    const Cells& cells = *Inside::cells(volume);
    if (cells.format.whole) return {cells.format.lowest, cells.format.highest};
    CostRange range;
    std::vector<double> row(volume.label_count());
    for (Variable v = 0; v < volume.variable_count() && !cells.format.computed; ++v) {
      cells.read(v, row);
      for (Label l = 0; l < volume.label_count(); ++l) range.include(checked_unary(row[l], v, l));
    }
    return range;
  }

  [[nodiscard, gnu::noinline]] T unary_of_volume(Variable variable, Label label) const {
    return checked_unary(cells_->at(variable, label), variable, label);
  }

  [[nodiscard, gnu::noinline]] std::span<const T> row_of_volume(Variable variable, std::vector<T>& buffer) const {
    if (has_unary_array()) return unaries(variable);
    buffer.resize(common_labels_);
    cells_->read(variable, buffer);
    if (!cells_->format.computed || cells_->format.whole) return buffer;
    int infinite = 0;  // Or NaN. Counting them vectorises.
    for (const T cost : buffer) infinite += !(std::abs(cost) <= std::numeric_limits<T>::max());
    for (Label l = 0; infinite > 0 && l < common_labels_; ++l) {
      if (!std::isfinite(buffer[l])) buffer[l] = unary_of_volume(variable, l);
    }
    return buffer;
  }

  void make_array() {
    if (cells_ != nullptr) [[unlikely]] {
      copy_unaries([this](Variable v, Label l) { return cells_->at(v, l); });
    }
  }

  /// `cost(v, l)` may read the volume, or the same place of the array.
  template <std::invocable<Variable, Label> CostOf>
  [[gnu::noinline]] void copy_unaries(const CostOf& cost) {
    check_array_size(total_labels());
    for (Variable v = 0; v < variable_count(); ++v) {
      for (Label l = 0; l < label_count(v); ++l) (void)checked_unary(cost(v, l), v, l);
    }
    grow_by_zeros(array_, total_labels());
    for (Variable v = 0; v < variable_count(); ++v) {
      for (Label l = 0; l < label_count(v); ++l) store_unary(starts_[v] + l, static_cast<T>(cost(v, l)));
    }
    if (cells_ != nullptr) revision_.change_costs();
    cells_.reset();
  }

  void store_unary(std::size_t index, T cost) {
    if (array_[index] != cost) revision_.change_costs();
    array_[index] = cost;
    unary_range_.include(cost);
  }

  std::vector<std::uint32_t> starts_ = {0};
  Label common_labels_ = 0;
  Label max_labels_ = 0;
  ZeroedArray<T> array_;                // Empty where there is a volume.
  std::shared_ptr<const Cells> cells_;  // Of the volume, or null.
};

}  // namespace quadrille::detail::base
