// Learning and restoring textures.
#include "quadrille/learn/detail/learn_impl.hpp"
#include "quadrille/learn/detail/prior_file_impl.hpp"
#include "quadrille/learn/detail/scan_impl.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

template FactorGraph<float> make_texture_graph<void>(const TexturePrior&, const NoisyImage&);
template LearnedTexture run_learn<void>(const Image<Label>&, const LearnOptions&, Run&);
template Restoration run_restore<void>(const TexturePrior&, const NoisyImage&, Run&);

}  // namespace quadrille::detail::QUADRILLE_ISA

namespace quadrille {

template Image<Label> scan_levels<void>(const Image<float>&, Label);
template std::vector<Image<float>> scan_costs<void>(const Image<float>&, Label, double);

}  // namespace quadrille
