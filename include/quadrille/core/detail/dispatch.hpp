// The choice among kernels for vectors of 16 bytes (SSE2, NEON), 32 (AVX2) and 64 (AVX-512).
//
// A header-only build has those that its flags allow. With QUADRILLE_DISPATCH, the compiled target also builds the
// files of src/kernels/ for each wider kind, and picks the widest that the processor has.
#pragma once

#include <cstddef>
#include <cstdlib>
#include <string_view>
#include <type_traits>

#include "quadrille/core/detail/config.hpp"

#if defined(__AVX512F__)
#define QUADRILLE_NARROWEST 64
#elif defined(__AVX__)
#define QUADRILLE_NARROWEST 32
#else
#define QUADRILLE_NARROWEST 16
#endif

#if defined(QUADRILLE_DISPATCH) && defined(__x86_64__)
#define QUADRILLE_WIDEST 64
#else
#define QUADRILLE_WIDEST QUADRILLE_NARROWEST
#endif

// Whether a file of src/kernels/ has anything to build.
#ifndef QUADRILLE_KERNEL_BYTES
#define QUADRILLE_KERNEL_BYTES QUADRILLE_NARROWEST
#define QUADRILLE_BUILDS_KERNELS 1
#else
#define QUADRILLE_BUILDS_KERNELS \
  (QUADRILLE_KERNEL_BYTES > QUADRILLE_NARROWEST && QUADRILLE_KERNEL_BYTES <= QUADRILLE_WIDEST)
#endif

namespace quadrille::detail::QUADRILLE_ISA {

#if QUADRILLE_WIDEST > QUADRILLE_NARROWEST
/// The widest vector that this processor has, and that the environment variable QUADRILLE_ISA allows.
[[nodiscard]] inline std::size_t widest_vector() {
  const char* const variable = std::getenv("QUADRILLE_ISA");
  const std::string_view most = variable != nullptr ? variable : "";
  __builtin_cpu_init();
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2");
  if (!avx2 || most == "sse2") return 16;
  const bool avx512 =
      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  return avx512 && most != "avx2" ? 64 : 32;
}
#endif

/// Returns `use(bytes)`, where `bytes()` is a constant: the width of the kernels to call.
template <class Use>
decltype(auto) with_kernels(const Use& use) {
#if QUADRILLE_WIDEST > QUADRILLE_NARROWEST
  static const std::size_t widest = widest_vector();
  if (widest == 64) return use(std::integral_constant<std::size_t, 64>{});
  if (widest == 32) return use(std::integral_constant<std::size_t, 32>{});
#endif
  return use(std::integral_constant<std::size_t, QUADRILLE_NARROWEST>{});
}

}  // namespace quadrille::detail::QUADRILLE_ISA
