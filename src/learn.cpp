// Learning and restoring textures.
#include "quadrille/learn/detail/learn_impl.hpp"
#include "quadrille/learn/detail/prior_file_impl.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

template FactorGraph<float> make_texture_graph<void>(const TexturePrior&, const NoisyImage&);
template LearnedTexture run_learn<void>(const Image<Label>&, const LearnOptions&, Run&);
template Restoration run_restore<void>(const TexturePrior&, const NoisyImage&, Run&);

}  // namespace quadrille::detail::QUADRILLE_ISA

template quadrille::TexturePrior quadrille::read_prior<void>(std::istream&, const std::string&);
template void quadrille::write_prior<void>(std::ostream&, const TexturePrior&);
