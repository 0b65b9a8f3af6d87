// The vocabulary of the library: variables, labels and costs.
#pragma once

#if defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__
#error "quadrille uses +inf for forbidden labels: build without -ffast-math, or add -fno-finite-math-only"
#endif

// GCC 12 warns falsely in the AVX-512 intrinsics that Eigen's products use.
#pragma GCC diagnostic push
#if defined(__AVX512F__) && !defined(__clang__)
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <Eigen/Core>
#pragma GCC diagnostic pop

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <string_view>

#include "quadrille/core/detail/config.hpp"

namespace quadrille {

inline constexpr std::string_view version = "1.1.0";

/// Variables are numbered from 0, in the order in which they were added.
using Variable = std::int32_t;
/// The labels of a variable run from 0 to its label count less one.
using Label = std::int32_t;
/// The distinct variables of one factor, in any order.
using Scope = std::span<const Variable>;

/// One label for each variable. Unaligned, so that it may pass between code built with different `-march` flags.
using Labels = Eigen::Array<Label, Eigen::Dynamic, 1, Eigen::DontAlign>;
/// Pixels addressed as `image(y, x)` and stored row by row, as OpenCV does.
template <class Pixel>
using Image = Eigen::Array<Pixel, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor | Eigen::DontAlign>;

/// The cost of what is forbidden.
inline constexpr double infinity = std::numeric_limits<double>::infinity();

/// The types in which a graph stores costs. Energies and bounds are always `double`.
template <class T>
concept Cost = std::same_as<T, float> || std::same_as<T, double>;

/// Sizes past which the library throws `LimitExceeded`.
namespace limits {
inline constexpr std::int64_t variables = std::int64_t{1} << 27;
/// Labels of one variable.
inline constexpr std::int64_t labels = std::int64_t{1} << 22;
/// Labels of all variables together.
inline constexpr std::int64_t total_labels = (std::int64_t{1} << 32) - 1;
/// Labels of all variables of one potential, of one file, or of one transformed graph.
inline constexpr std::int64_t listed_labels = std::int64_t{1} << 28;
/// Coordinates of a candidate's value, and the size of each.
inline constexpr std::int64_t value_dimensions = 16;
inline constexpr std::int64_t value_size = std::int64_t{1} << 53;
inline constexpr std::int64_t arity = std::int64_t{1} << 24;
inline constexpr std::int64_t table_arity = 1024;
inline constexpr std::int64_t table_entries = std::int64_t{1} << 28;
/// Labellings of a potential that a method will enumerate when it has no better way.
inline constexpr std::int64_t enumeration = std::int64_t{1} << 22;
/// Bytes of messages that one solver will hold, of a graph's array of unaries, and of one transformed graph.
inline constexpr std::int64_t working_bytes = std::int64_t{1} << 34;
/// Terms of one message of Fourier elimination.
inline constexpr std::int64_t terms = std::int64_t{1} << 28;
/// Pairwise terms that `to_qpbf` makes.
inline constexpr std::int64_t qpbf_terms = std::int64_t{1} << 28;
/// Bytes of one text file after decompression, of one token in it, and of the space and comments between two tokens.
inline constexpr std::int64_t file_bytes = std::int64_t{1} << 31;
inline constexpr std::int64_t token_bytes = 4096;
inline constexpr std::int64_t gap_bytes = std::int64_t{1} << 24;
}  // namespace limits

}  // namespace quadrille
