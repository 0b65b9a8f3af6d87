// The further queries, and the learning of weights that builds on them.
#include "quadrille/learn/detail/weights_impl.hpp"
#include "quadrille/solve/detail/queries/exact_samples_impl.hpp"
#include "quadrille/solve/detail/queries/factor_marginals_impl.hpp"
#include "quadrille/solve/detail/queries/joint_marginals_impl.hpp"
#include "quadrille/solve/detail/queries/marginal_map_impl.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

extern template Partition run_sum_product(const FactorGraph<double>&, const SumProductOptions&, Run&);

template MarginalMap run_marginal_map(const FactorGraph<float>&, Scope, const QueryOptions&, Run&);
template MarginalMap run_marginal_map(const FactorGraph<double>&, Scope, const QueryOptions&, Run&);
template JointMarginals run_joint_marginals(const FactorGraph<float>&, std::span<const std::vector<Variable>>,
                                            const QueryOptions&, Run&);
template JointMarginals run_joint_marginals(const FactorGraph<double>&, std::span<const std::vector<Variable>>,
                                            const QueryOptions&, Run&);
template FactorMarginals run_factor_marginals(const FactorGraph<float>&, const QueryOptions&, Run&);
template FactorMarginals run_factor_marginals(const FactorGraph<double>&, const QueryOptions&, Run&);
template ExactSamples run_exact_samples(const FactorGraph<float>&, int, const QueryOptions&, Run&);
template ExactSamples run_exact_samples(const FactorGraph<double>&, int, const QueryOptions&, Run&);
template LearnedWeights run_learn_weights<void>(std::span<const LabelledExample>, const WeightOptions&, Run&);

}  // namespace quadrille::detail::QUADRILLE_ISA
