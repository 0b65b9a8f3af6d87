// NumPy arrays on their way in and out.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <span>
#include <string>
#include <vector>

#include "quadrille/core/values.hpp"
#include "whole.hpp"

namespace quadrille::python {

namespace nb = nanobind;
using namespace nb::literals;
using detail::require;
using nb::detail::const_name;

/// Any object, which the signatures and the stubs show as a type of Python's.
template <auto Shown>
struct Typed : nb::object {
  static constexpr auto Name = Shown;  // NOLINT(readability-identifier-naming): nanobind's name
  using nb::object::object;
  Typed(nb::object value) : nb::object(std::move(value)) {}  // NOLINT(google-explicit-constructor)
  static bool check_(nb::handle /*any*/) { return true; }    // NOLINT(readability-identifier-naming): the same
};

using ArrayLike = Typed<const_name("numpy.typing.ArrayLike")>;
using DTypeLike = Typed<const_name("numpy.typing.DTypeLike")>;
using AnyArray = Typed<const_name("numpy.typing.NDArray[typing.Any]")>;

[[nodiscard]] inline nb::object numpy(const char* name) { return nb::module_::import_("numpy").attr(name); }

template <class T>
[[nodiscard]] std::string dtype_name() {
  const std::string bits = std::to_string(8 * sizeof(T));
  if (std::same_as<T, bool>) return "bool";
  if (std::floating_point<T>) return "float" + bits;
  return (std::is_signed_v<T> ? "int" : "uint") + bits;
}
[[nodiscard]] inline std::string dtype_name(nb::handle dtype) {
  return nb::cast<std::string>(numpy("dtype")(dtype).attr("name"));
}

/// Whether it is True or False, Python's or NumPy's.
[[nodiscard]] inline bool is_truth_value(nb::handle given) {
  return nb::isinstance<nb::bool_>(given) || nb::isinstance(given, numpy("bool_"));
}

[[nodiscard]] inline std::string shape_text(const std::vector<std::int64_t>& shape) {
  std::string text;
  for (const std::int64_t extent : shape) text += (text.empty() ? "" : " x ") + std::to_string(extent);
  return text.empty() ? "a scalar" : text;
}

/// An array of any order, stride and real type, as contiguous numbers of type T. It may be the caller's own memory, so
/// it is read only while the interpreter's lock is held.
template <class T>
class Numbers {
 public:
  /// Raises TypeError for what holds no such numbers. `what` names the argument.
  Numbers(nb::handle given, const char* what)
      : array_(nb::cast<Array>(
            nb::module_::import_("quadrille._arrays").attr("contiguous")(given, dtype_name<T>(), what), false)),
        what_(what) {}

  [[nodiscard]] std::span<const T> span() const { return {array_.data(), array_.size()}; }
  [[nodiscard]] std::size_t size() const { return array_.size(); }
  [[nodiscard]] std::size_t dimensions() const { return array_.ndim(); }
  [[nodiscard]] std::vector<std::int64_t> shape() const {
    return {array_.shape_ptr(), array_.shape_ptr() + dimensions()};
  }
  /// The extent of the last axis, or 1 for a scalar.
  [[nodiscard]] std::size_t columns() const { return dimensions() > 0 ? array_.shape(dimensions() - 1) : 1; }
  /// Entry `k`; a scalar serves for every one.
  [[nodiscard]] T broadcast(std::size_t k) const { return array_.data()[dimensions() > 0 ? k : 0]; }

  [[nodiscard]] std::string shape_text() const { return python::shape_text(shape()); }

  /// Throws unless it is flat, or its last axis has `count` entries.
  void require_columns(std::size_t count) const {
    require(dimensions() <= 1 || columns() == count, what_, ": the last axis must have ", count,
            " entries, but the shape is ", shape_text());
  }

  [[nodiscard]] std::vector<T> vector() const { return {span().begin(), span().end()}; }
  /// As a matrix whose rows lie along the last axis, so that the library can tell one that is transposed.
  [[nodiscard]] Values<T> rows() const {
    if (dimensions() < 2 || size() == 0) return vector();
    return Eigen::Map<const Image<T>>(array_.data(), size() / columns(), columns());
  }
  [[nodiscard]] Image<T> image() const {
    require(dimensions() == 2, what_, " must have 2 dimensions, but the shape is ", shape_text());
    Image<T> pixels(array_.shape(0), array_.shape(1));
    std::copy_n(array_.data(), size(), pixels.data());
    return pixels;
  }

 private:
  using Array = nb::ndarray<const T, nb::c_contig, nb::device::cpu>;

  Array array_;
  const char* what_;
};

/// Numbers that pick some things out of many. Booleans are refused: they are meant as a mask, not as 0 and 1.
template <std::integral T = Variable>
[[nodiscard]] Numbers<T> indices_from(nb::handle given, const char* what) {
  return {nb::module_::import_("quadrille._arrays").attr("indices")(given, what), what};
}

[[nodiscard]] inline Labels labels_from(nb::handle given, const char* what = "labels") {
  const Numbers<Label> numbers(given, what);
  Labels labels(numbers.size());
  std::copy_n(numbers.span().data(), numbers.size(), labels.data());
  return labels;
}

/// A new array of a shape, and its memory, for the caller to fill.
template <class T>
struct NewArray {
  explicit NewArray(const std::vector<std::int64_t>& shape)
      : array(numpy("empty")(shape, dtype_name<T>())), data(nb::cast<nb::ndarray<T>>(array, false).data()) {}

  AnyArray array;
  T* data;
};

/// A copy of a container or an Eigen array: flat, or of a shape.
template <class Container>
[[nodiscard]] AnyArray to_array(const Container& values, std::vector<std::int64_t> shape = {}) {
  if (shape.empty()) shape = {static_cast<std::int64_t>(values.size())};
  const NewArray<std::remove_cvref_t<decltype(*values.data())>> copy(shape);
  std::copy_n(values.data(), values.size(), copy.data);
  return copy.array;
}

template <class T>
[[nodiscard]] AnyArray image_to_array(const Image<T>& image) {
  return to_array(image, {image.rows(), image.cols()});
}

/// Rows of one length as a matrix, and others as a list of arrays.
template <class Row>
[[nodiscard]] nb::object rows_to_array(const std::vector<Row>& rows) {
  const auto length = static_cast<std::int64_t>(rows.empty() ? 0 : rows[0].size());
  if (std::any_of(rows.begin(), rows.end(), [&](const Row& row) { return std::ssize(row) != length; })) {
    nb::list list;
    for (const Row& row : rows) list.append(to_array(row));
    return list;
  }
  const NewArray<std::remove_cvref_t<decltype(*rows[0].data())>> matrix({std::ssize(rows), length});
  for (std::size_t k = 0; k < rows.size(); ++k) std::copy_n(rows[k].data(), length, matrix.data + k * length);
  return matrix.array;
}

/// Text from a file, which need not be UTF-8.
[[nodiscard]] inline nb::str to_text(std::string_view text) {
  return nb::str(nb::bytes(text.data(), text.size()).attr("decode")("utf-8", "backslashreplace"));
}

}  // namespace quadrille::python
