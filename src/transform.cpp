// The transformations, for both types of cost.
#include "quadrille/transform/detail/binary_impl.hpp"
#include "quadrille/transform/detail/multilabel_impl.hpp"
#include "quadrille/transform/detail/simplify_impl.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

template BinaryGraph make_qpbf(const FactorGraph<float>&, Reduction);
template BinaryGraph make_qpbf(const FactorGraph<double>&, Reduction);
template MultilabelGraph make_multilabel(const FactorGraph<float>&);
template MultilabelGraph make_multilabel(const FactorGraph<double>&);
template std::shared_ptr<const SimplifiedState> simplify(const FactorGraph<float>&, Query);
template std::shared_ptr<const SimplifiedState> simplify(const FactorGraph<double>&, Query);

}  // namespace quadrille::detail::QUADRILLE_ISA
