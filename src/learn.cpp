// Learning and restoring textures.
#include "quadrille/learn/detail/learn_impl.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

template LearnedTexture run_learn<float>(const Image<Label>&, const LearnOptions&, Run&);
template Restoration run_restore<float>(const TexturePrior&, const Image<Label>&, Run&);

}  // namespace quadrille::detail::QUADRILLE_ISA
