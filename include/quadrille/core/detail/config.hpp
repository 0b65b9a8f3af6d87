// One set of sources, two ways to build. A public header declares its functions, and ends by including their
// definitions, `detail/NAME_impl.hpp`, unless QUADRILLE_COMPILED is defined. The target quadrille::compiled defines
// that, and builds the same definitions once, from the files in src/.
#pragma once

/// Marks both the declaration and the definition of a function that is no template, and is defined in an `_impl.hpp`.
#ifdef QUADRILLE_COMPILED
#define QUADRILLE_INLINE
#else
#define QUADRILLE_INLINE inline
#endif

/// Marks a function or a class that is no template by nature. The compiler instantiates all that a plain inline
/// function uses, even in a file that never calls it; a template waits for its first use.
#define QUADRILLE_ON_DEMAND template <class = void>

// Of an inline function that several files define, the linker keeps one copy. So the symbols of a solver name the
// instruction set that it was built for, and files with different `-march` flags each keep their own. Graphs,
// potentials, options and results carry no such name, and pass freely between them.
#if defined(QUADRILLE_COMPILED)
#define QUADRILLE_BUILD compiled
#elif defined(__AVX512F__)
#define QUADRILLE_BUILD avx512
#elif defined(__AVX2__)
#define QUADRILLE_BUILD avx2
#elif defined(__AVX__)
#define QUADRILLE_BUILD avx
#else
#define QUADRILLE_BUILD baseline
#endif

#define QUADRILLE_QUOTE(name) #name
#define QUADRILLE_TAG(name) gnu::abi_tag(QUADRILLE_QUOTE(name))
/// The inline namespace around the private code of the solvers,
#define QUADRILLE_ISA inline QUADRILLE_BUILD
/// and the attribute of the public functions that lead there.
#define QUADRILLE_ENTRY QUADRILLE_TAG(QUADRILLE_BUILD)
