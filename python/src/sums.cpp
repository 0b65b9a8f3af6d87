// The solvers for log Z, marginals and samples.
#include "quadrille/solve/sums.hpp"

#include "order.hpp"
#include "quadrille/elimination/bounds.hpp"
#include "quadrille/elimination/fourier.hpp"
#include "quadrille/elimination/low_rank.hpp"
#include "quadrille/passing/sum_product.hpp"
#include "quadrille/sampling/ais.hpp"
#include "quadrille/sampling/gibbs.hpp"

namespace quadrille::python {

template <>
inline constexpr auto choices<Keep> = std::to_array<std::string_view>({"largest", "lowest-degree"});
template <>
inline constexpr auto choices<Basis> =
    std::to_array<std::string_view>({"automatic", "uniform", "adapted", "indicator"});

[[nodiscard]] inline auto to_python(const Samples& drawn) {
  return report_as<const_name("Samples")>(drawn, rows_to_array(drawn.labellings), to_array(drawn.energies),
                                          rows_to_array(drawn.marginals));
}

namespace {

auto order_of(const AnyGraph& graph, const std::optional<ArrayLike>& order, const Whole<int>& restarts,
              const Whole<std::uint64_t>& seed) {
  OrderOptions options = Option<OrderOptions>::read(order, "order");
  options.restarts = restarts.get("restarts");
  options.seed = seed.get("seed");
  const EliminationOrder found = graph.read_unlocked([&](const auto& own) { return elimination_order(own, options); });
  return Result<const_name("EliminationOrder")>::of(to_array(found.variables), found.width, found.largest_table,
                                                    found.operations, found.bytes);
}

void bind_elimination(nb::module_& module) {
  module.def(
      "elimination_order", order_of, "graph"_a, nb::kw_only(), "order"_a = nb::none(),
      "restarts"_a = OrderOptions().restarts, "seed"_a = 0,
      "Finds an order, or measures yours. Here and in the solvers, `order` is the variables in order, or one of\n"
      "'automatic', 'min-fill', 'min-degree' and 'sweep'.");
  QUADRILLE_SOLVER(exact_keywords, exact_partition,
                   "log Z, and marginals if they are asked for, by variable elimination.");
  QUADRILLE_SOLVER(mini_bucket_keywords, mini_bucket, "An upper bound on log Z, by plain mini-buckets.");
  QUADRILLE_SOLVER(mini_bucket_keywords, weighted_mini_bucket, "Bounds on log Z from both sides.");
  constexpr Keywords fourier(QUADRILLE_KEYWORD(FourierOptions, max_terms), QUADRILLE_KEYWORD(FourierOptions, keep),
                             QUADRILLE_KEYWORD(FourierOptions, basis), QUADRILLE_KEYWORD(FourierOptions, marginals),
                             QUADRILLE_KEYWORD(FourierOptions, simplify), QUADRILLE_KEYWORD(FourierOptions, order),
                             QUADRILLE_KEYWORD(FourierOptions, seed));
  QUADRILLE_SOLVER(fourier, fourier_elimination, "An estimate of log Z at any width, by truncated Fourier messages.");
  constexpr Keywords trains(QUADRILLE_KEYWORD(LowRankOptions, rank), QUADRILLE_KEYWORD(LowRankOptions, marginals),
                            QUADRILLE_KEYWORD(LowRankOptions, simplify), QUADRILLE_KEYWORD(LowRankOptions, order));
  QUADRILLE_SOLVER(trains, low_rank_elimination, "An estimate of log Z by messages of low rank. It is best on grids.");
}

void bind_sampling(nb::module_& module) {
  constexpr Keywords ais(QUADRILLE_KEYWORD(AisOptions, chains), QUADRILLE_KEYWORD(AisOptions, max_iterations),
                         QUADRILLE_KEYWORD(AisOptions, marginals), QUADRILLE_KEYWORD(AisOptions, seed));
  QUADRILLE_SOLVER(ais, annealed_importance_sampling,
                   "An unbiased estimate of Z, for potentials of any kind and width.");
  constexpr Keywords gibbs(QUADRILLE_KEYWORD(GibbsOptions, chains), QUADRILLE_KEYWORD(GibbsOptions, max_iterations),
                           QUADRILLE_KEYWORD(GibbsOptions, initial_labels), QUADRILLE_KEYWORD(GibbsOptions, seed));
  QUADRILLE_SOLVER(gibbs, gibbs_sampling,
                   "One labelling from each of some Gibbs chains. Nothing shows that they have mixed.");
}

}  // namespace

void bind_sums(nb::module_& module) {
  constexpr Keywords sums(QUADRILLE_KEYWORD(SumOptions, max_terms), QUADRILLE_KEYWORD(SumOptions, seed));
  QUADRILLE_SOLVER(sums, log_partition, "log Z by the best method within the budgets, with bounds that always hold.");
  QUADRILLE_SOLVER(sums, marginals,
                   "The marginals of every variable, and log Z, by the best method within the budgets.");
  constexpr Keywords bp(QUADRILLE_KEYWORD(SumProductOptions, max_iterations),
                        QUADRILLE_KEYWORD(SumProductOptions, damping), QUADRILLE_KEYWORD(SumProductOptions, tolerance),
                        QUADRILLE_KEYWORD(SumProductOptions, marginals));
  QUADRILLE_SOLVER(bp, sum_product,
                   "The Bethe estimate of log Z, and beliefs as marginals. Both are exact on a forest.");
  bind_elimination(module);
  bind_sampling(module);
}

}  // namespace quadrille::python
