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
