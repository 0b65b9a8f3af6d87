// Integer arguments. nanobind's own would take the text "3", cut numpy.float32(2.5) down to 2, and call -1 the wrong
// type for a seed.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>

#include <concepts>
#include <limits>
#include <string>

#include "quadrille/core/errors.hpp"

namespace quadrille::python {

/// Whatever Python would take for an index. If T cannot hold it, reading it throws `InvalidInput`.
template <std::integral T>
struct Whole {
  [[nodiscard]] T get(const char* what) const {
    using Limits = std::numeric_limits<T>;
    detail::require(misfit.empty(), what, " must be from ", Limits::min(), " to ", Limits::max(), ", not ", misfit);
    return number;
  }
  operator T() const { return get("a whole number here"); }  // NOLINT(google-explicit-constructor)

  T number = 0;
  std::string misfit;  ///< The number as text, if T cannot hold it.
};

}  // namespace quadrille::python

template <class T>
struct nanobind::detail::type_caster<quadrille::python::Whole<T>> {  // NOLINT(readability-identifier-naming)
  NB_TYPE_CASTER(quadrille::python::Whole<T>, const_name("int"))     // NOLINT(google-explicit-constructor)

  bool from_python(handle given, std::uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    try {
      const object index = steal(PyNumber_Index(given.ptr()));
      if (!index.is_valid()) throw python_error();
      if (!try_cast(index, value.number)) value.misfit = str(index).c_str();
      return true;
    } catch (const python_error&) {
      return false;
    }
  }
};
