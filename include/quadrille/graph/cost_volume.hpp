// Unary costs as a vision program has them: in 8 or 16 bits, in its own memory, or as a formula.
#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <type_traits>
#include <vector>

#include "quadrille/core/errors.hpp"

namespace quadrille {

namespace detail {

/// The types of a cost volume's cells.
template <class C>
concept Cell =
    Cost<C> || std::same_as<C, std::uint8_t> || std::same_as<C, std::uint16_t> || std::same_as<C, std::int16_t>;

/// The cells of a volume, with their type and their origin erased.
class Cells {
 public:
  /// What is known of them without reading any.
  struct Format {
    std::size_t bytes = 0;  ///< Of one cell.
    bool whole = false;     ///< Whether the type holds only whole numbers, from `lowest` to `highest`.
    double lowest = 0, highest = 0;
    bool computed = false;
    const void* array = nullptr;  ///< Where they lie one after another, the last label fastest; or null.

    template <Cell C>
    [[nodiscard]] static Format of(bool computed, const void* array) {
      using Limits = std::numeric_limits<C>;
      return {sizeof(C), std::integral<C>, Limits::lowest(), Limits::max(), computed, array};
    }
  };

  explicit Cells(const Format& given) : format(given) {}
  Cells(const Cells&) = delete;
  Cells& operator=(const Cells&) = delete;
  virtual ~Cells() = default;

  [[nodiscard]] virtual double at(Variable variable, Label label) const = 0;
  /// The costs of all labels of a variable.
  virtual void read(Variable variable, std::span<float> row) const = 0;
  virtual void read(Variable variable, std::span<double> row) const = 0;

  /// The cells as one array of C, or null if they are not.
  template <Cell C>
  [[nodiscard]] const C* array() const {
    const bool same = format.bytes == sizeof(C) && format.lowest == std::numeric_limits<C>::lowest();
    return same ? static_cast<const C*>(format.array) : nullptr;
  }

  const Format format;
};

template <std::invocable<Variable, Label> Get>
class CellsFrom final : public Cells {
 public:
  CellsFrom(const Format& given, Get get) : Cells(given), get_(std::move(get)) {}

  [[nodiscard]] double at(Variable variable, Label label) const override { return get_(variable, label); }
  void read(Variable variable, std::span<float> row) const override { fill(variable, row); }
  void read(Variable variable, std::span<double> row) const override { fill(variable, row); }

 private:
  template <Cost T>
  void fill(Variable variable, std::span<T> row) const {
    const auto count = static_cast<Label>(row.size());
    for (Label l = 0; l < count; ++l) row[l] = static_cast<T>(get_(variable, l));
  }

  Get get_;
};

/// An Eigen array, matrix, map or block whose cells lie in memory.
template <class Array>
concept StoredCells = Cell<typename Array::Scalar> && (Array::Flags & Eigen::DirectAccessBit) != 0;

struct Inside;

}  // namespace detail

/// A cost for each label of each variable, all with one label count. A graph reads it where it lies, and its copies
/// share the cells. Making one throws `InvalidInput` for a shape that is none, and `LimitExceeded` past `limits`.
///
/// Cells are `uint8_t`, `uint16_t`, `int16_t`, `float` or `double`. A whole number is a cost like any other: only the
/// last two can forbid.
class CostVolume {
 public:
  /// Takes over a vector that holds one variable's costs after another's. Move it in, and nothing is copied.
  template <detail::Cell C>
  CostVolume(std::vector<C> cells, Label labels) : CostVolume(own_list(std::move(cells), labels)) {}

  /// Takes over an Eigen array with a row for each variable.
  template <detail::StoredCells Array>
  explicit CostVolume(Eigen::PlainObjectBase<Array>&& cells) : CostVolume(own_array(std::move(cells.derived()))) {}

  /// Views an Eigen array, map or block with a row for each variable, in any storage order: a column-major one is a
  /// plane for each label. The memory must outlive every graph that has the volume, which `owner` can see to. After
  /// writing to it, give the volume to `set_unaries` again.
  template <detail::StoredCells Array>
  [[nodiscard]] static CostVolume view(const Eigen::DenseBase<Array>& cells, std::shared_ptr<const void> owner = {}) {
    const Array& array = cells.derived();
    return strided(array.data(), array.rows(), array.cols(), array.rowStride(), array.colStride(), std::move(owner));
  }
  template <class Array>
  static CostVolume view(Eigen::PlainObjectBase<Array>&& cells, std::shared_ptr<const void> owner = {}) = delete;

  /// The same for memory that holds one variable's costs after another's.
  template <detail::Cell C>
  [[nodiscard]] static CostVolume view(const C* cells, std::int64_t variables, Label labels,
                                       std::shared_ptr<const void> owner = {}) {
    return strided(cells, variables, labels, labels, 1, std::move(owner));
  }

  /// Stores nothing, and calls `cost(variable, label)` whenever a cost is needed, from any thread. It must always give
  /// the same answer. NaN and -inf throw `InvalidInput` when they are met.
  template <std::invocable<Variable, Label> Formula,
            detail::Cell C = std::invoke_result_t<const Formula&, Variable, Label>>
  [[nodiscard]] static CostVolume computed(std::int64_t variables, Label labels, Formula cost) {
    return {variables, labels, detail::Cells::Format::of<C>(true, nullptr), std::move(cost)};
  }

  [[nodiscard]] Variable variable_count() const { return variables_; }
  [[nodiscard]] Label label_count() const { return labels_; }
  /// One cell. The indices are not checked.
  [[nodiscard]] double operator()(Variable variable, Label label) const { return cells_->at(variable, label); }

 private:
  friend detail::Inside;

  template <class Get>
  CostVolume(std::int64_t variables, std::int64_t labels, const detail::Cells::Format& format, Get get)
      : variables_(static_cast<Variable>(variables)), labels_(static_cast<Label>(labels)) {
    detail::require(variables >= 0 && labels >= 1, "a cost volume cannot have ", variables, " variables of ", labels,
                    " labels");
    detail::require_within(static_cast<double>(variables), limits::variables, "variables of a cost volume");
    detail::require_within(static_cast<double>(labels), limits::labels, "labels of one variable");
    detail::require_within(1.0 * variables_ * labels_, limits::total_labels, "cells of a cost volume");
    cells_ = std::make_shared<const detail::CellsFrom<Get>>(format, std::move(get));
  }

  template <detail::Cell C>
  [[nodiscard]] static CostVolume strided(const C* cells, std::int64_t variables, std::int64_t labels,
                                          std::ptrdiff_t variable_step, std::ptrdiff_t label_step,
                                          std::shared_ptr<const void> owner) {
    detail::require(cells != nullptr || variables * labels == 0, "the cells of a cost volume are a null pointer");
    const bool one_array = (label_step == 1 || labels == 1) && (variable_step == labels || variables <= 1);
    return {variables, labels, detail::Cells::Format::of<C>(false, one_array ? cells : nullptr),
            [=, kept = std::move(owner)](Variable v, Label l) { return cells[v * variable_step + l * label_step]; }};
  }

  template <detail::Cell C>
  [[nodiscard]] static CostVolume own_list(std::vector<C> cells, Label labels) {
    detail::require(labels >= 1 && cells.size() % labels == 0, "a cost volume of ", cells.size(),
                    " cells does not divide into variables of ", labels, " labels");
    const auto owner = std::make_shared<const std::vector<C>>(std::move(cells));
    return view(owner->data(), static_cast<std::int64_t>(owner->size() / labels), labels, owner);
  }

  template <class Array>
  [[nodiscard]] static CostVolume own_array(Array cells) {
    const auto owner = std::make_shared<const Array>(std::move(cells));
    return view(*owner, owner);
  }

  Variable variables_;
  Label labels_;
  std::shared_ptr<const detail::Cells> cells_;
};

}  // namespace quadrille
