// Results as the data classes of quadrille/results.py.
#pragma once

#include "arrays.hpp"
#include "quadrille/core/run.hpp"

namespace quadrille::python {

/// An instance of the class of that name.
template <auto ClassName>
struct Result : Typed<const_name("quadrille.results.") + ClassName> {
  using Base = Typed<const_name("quadrille.results.") + ClassName>;
  using Base::Base;

  /// From its fields, in order.
  template <class... Fields>
  [[nodiscard]] static Result of(Fields&&... fields) {
    return Result(nb::module_::import_("quadrille.results").attr(ClassName.text)(std::forward<Fields>(fields)...));
  }
};

/// The fields that every result starts with, to be unpacked before its own.
[[nodiscard]] inline nb::tuple fields_of(const Report& report) {
  nb::list skipped;
  for (const Skipped& stage : report.skipped)
    skipped.append(Result<const_name("Skipped")>::of(stage.method, stage.reason, stage.detail));
  return nb::make_tuple(to_string(report.status), to_string(report.stop), report.methods, report.iterations,
                        report.seconds, skipped);
}

/// An instance of a class that derives from `Solution`,
template <auto ClassName, class... More>
[[nodiscard]] Result<ClassName> solution_as(const Solution& found, const More&... more) {
  return Result<ClassName>::of(
      *(fields_of(found) + nb::make_tuple(to_array(found.labels), found.energy, found.lower_bound, more...)));
}

/// from `Partition`,
template <auto ClassName, class... More>
[[nodiscard]] Result<ClassName> partition_as(const Partition& sum, const More&... more) {
  return Result<ClassName>::of(
      *(fields_of(sum) + nb::make_tuple(sum.log_z, sum.log_z_lower, sum.log_z_upper, sum.discarded_weight,
                                        sum.indicative_error, rows_to_array(sum.marginals), more...)));
}

/// and from `Report` alone.
template <auto ClassName, class... More>
[[nodiscard]] Result<ClassName> report_as(const Report& report, const More&... more) {
  return Result<ClassName>::of(*(fields_of(report) + nb::make_tuple(more...)));
}

[[nodiscard]] inline auto to_python(const Solution& found) { return solution_as<const_name("Solution")>(found); }
[[nodiscard]] inline auto to_python(const Partition& sum) { return partition_as<const_name("Partition")>(sum); }

}  // namespace quadrille::python
