#include "quadrille/elimination/fourier.hpp"

#include "quadrille/elimination/detail/fourier/combine.hpp"
#include "quadrille/passing/sum_product.hpp"
#include "quadrille/potentials/fourier.hpp"
#include "quadrille/transform/detail/simplification.hpp"
#include "support/table_models.hpp"

namespace quadrille::test {
namespace {

namespace spectral = detail::spectral;

constexpr std::array all_bases = {Basis::automatic, Basis::uniform, Basis::adapted, Basis::indicator};

/// Couplings of up to `strength` with either sign, and no field.
FactorGraph<double> spin_glass(unsigned seed, int rows, int columns, double strength) {
  Dice dice(seed);
  FactorGraph<double> graph(rows * columns, 2);
  for (Variable v = 0; v < rows * columns; ++v) {
    for (const Variable other : {v % columns > 0 ? v - 1 : -1, v - columns}) {
      if (other < 0) continue;
      graph.add_factor(graph.add_potential(FourierPotential(2, {{dice.uniform(-strength, strength), {0, 1}}})),
                       {v, other});
    }
  }
  return graph;
}

/// One hub that is joined to all others by hard equalities, and goes first: a wide message with two labellings.
FactorGraph<double> hub_of_copies(int spokes) {
  FactorGraph<double> graph(spokes + 1, 2);
  const PotentialId same = graph.add_potential(Table({2, 2}, {0, infinity, infinity, 0}));
  for (Variable v = 1; v <= spokes; ++v) graph.add_factor(same, {0, v});
  graph.set_unary(spokes, 1, 1);
  return graph;
}

}  // namespace

TEST_CASE("Untruncated Fourier elimination is enumeration") {
  for (unsigned seed = 0; seed < 300; ++seed) {
    INFO(seed);
    const FactorGraph<double> graph = varied_model(seed);
    const Truth truth = enumerate(graph);
    const Partition z =
        fourier_elimination(graph, {.basis = all_bases[seed % 4], .marginals = true, .simplify = seed % 3 == 0});
    CHECK(z.status == (truth.log_z == -infinity ? Status::infeasible : Status::exact));
    CHECK(z.discarded_weight == 0);
    CHECK_CLOSE(z.log_z, truth.log_z);
    check_marginals(z.marginals, truth.marginals);
  }
}

TEST_CASE("Sparse products are exact for any positive messages") {
  for (unsigned seed = 0; seed < 120; ++seed) {
    INFO(seed);
    Dice dice(seed);
    const auto graph =
        random_model(seed, {.variables = 5, .min_labels = 1, .max_labels = 4, .factors = 7, .only_tables = true});
    const detail::Simplification plain(detail::tabulate(graph, Query::sum), Query::sum, false);
    const detail::TableModel& model = plain.model();
    spectral::TableMessages messages;
    for (const detail::CostTable& table : model.tables) {
      for (const int variable : table.scope) {
        for (int label = 0; label < model.labels[variable]; ++label)
          messages.push_back(seed % 5 == 0 ? 0 : dice.uniform(0, 1));
      }
    }
    detail::Run run;
    const spectral::Residual residual(model, messages, dice.permutation(5), seed % 3 == 1, run);
    const spectral::Space<>& space = residual.space();
    detail::WorkMeter meter(run, "", 1);
    spectral::Combiner combiner(residual, {1 << 14}, meter);
    // Fields are distinct only within a bucket, so the factors go through the buckets, as spectra from the start.
    std::vector<spectral::Message> waiting;
    for (const auto& table : residual.model().tables)
      waiting.emplace_back(combiner.truncated(detail::dense_costs(table.scope, table.costs), 1 << 14));
    double z = std::exp(-residual.model().constant);
    for (int variable = 0; variable < 5; ++variable) {
      const auto bucket = std::ranges::partition(
          waiting, [&](const auto& message) { return spectral::scope_of(message)[0] != variable; });
      spectral::MessageList inputs;
      for (const spectral::Message& message : bucket) inputs.push_back(&message);
      if (inputs.empty()) continue;
      auto sum = std::get<spectral::Spectrum>(combiner.combine(inputs, detail::variable_range(variable + 1, 5)));
      waiting.erase(bucket.begin(), bucket.end());
      if (sum.scope.empty()) z *= std::exp(sum.log_scale) * space.tabulate(sum)[0];
      if (!sum.scope.empty()) waiting.emplace_back(std::move(sum));
    }
    CHECK_CLOSE(z, std::exp(enumerate(graph).log_z));
    CHECK(combiner.losses().shares < 1e-20);
  }
}

TEST_CASE("The kernel for pairs agrees with the kernel for groups") {
  for (unsigned seed = 0; seed < 60; ++seed) {
    Dice dice(seed);
    std::vector<spectral::LabelBasis> bases;
    detail::Structure clique;
    clique.scopes.push_back(detail::variable_range(0, 70));
    for (int variable = 0; variable < 70; ++variable) {
      const std::vector<double> costs = seed % 4 == 0 ? std::vector<double>(2) : dice.costs(dice.between(2, 4));
      bases.emplace_back(detail::distribution_of(costs));
      clique.labels.push_back(static_cast<int>(costs.size()));
    }
    detail::Run run;
    const spectral::Space space(bases, clique, false, run);
    const auto random_spectrum = [&](const std::vector<int>& scope) {
      return space.expand(scope, dice.costs(static_cast<std::size_t>(space.entries(scope))), 0);
    };
    const spectral::Spectrum a = random_spectrum({0, 1, 2, 69});
    const spectral::Spectrum b = random_spectrum({0, 2, 30, 69});
    const spectral::Overlap overlap{{2}, {0, 69}};
    const spectral::Quota quota{1 << 14, {Keep::largest, space.tops()}};
    spectral::Partitions<> partitions(run);
    spectral::Spectrum by_groups{{0, 1, 30, 69}, spectral::Terms()};
    spectral::Spectrum by_pairs = by_groups;
    spectral::GroupedProduct(space, overlap, b.terms, 1).multiply(a.terms, 4, quota, partitions, by_groups.terms);
    spectral::PairedProduct paired(space, a.terms, b.terms, overlap.summed, overlap.kept, overlap.summed, quota, 1);
    CHECK(paired.multiply(1e9, partitions, by_pairs.terms).lossless);
    CHECK(std::ranges::equal(space.tabulate(by_groups), space.tabulate(by_pairs),
                             [](double x, double y) { return close(x, y, 1e-7); }));
  }
}

TEST_CASE("Truncated Fourier elimination never claims more than it has") {
  int truncated = 0;
  for (unsigned seed = 0; seed < 240; ++seed) {
    INFO(seed);
    const auto graph = random_model(seed, {.variables = 8,
                                           .min_labels = 2,
                                           .max_labels = 2 + static_cast<int>(seed % 5 / 4),
                                           .factors = 12,
                                           .forbidden = 0.04});
    const Truth truth = enumerate(graph);
    const Partition z = fourier_elimination(graph, {.max_terms = 1 + seed % 11,
                                                    .keep = seed % 7 < 2 ? Keep::lowest_degree : Keep::largest,
                                                    .basis = all_bases[seed % 4],
                                                    .marginals = true,
                                                    .simplify = seed % 3 == 0});
    CHECK(!std::isnan(z.log_z + z.discarded_weight.value_or(0)));
    CHECK(z.log_z_lower <= truth.log_z + 1e-9);
    if (z.status == Status::exact || z.status == Status::infeasible) CHECK_CLOSE(z.log_z, truth.log_z);
    if (z.status == Status::exact) CHECK(z.discarded_weight == 0);
    if (z.status == Status::exact) check_marginals(z.marginals, truth.marginals);
    if (z.status != Status::approximate) continue;
    ++truncated;
    CHECK(std::abs(z.log_z - truth.log_z) <= *z.indicative_error + 1e-9);
    check_marginals(z.marginals, truth.marginals, 1);
    for (const auto& marginal : z.marginals) CHECK_CLOSE(std::accumulate(marginal.begin(), marginal.end(), 0.0), 1);
  }
  CHECK(truncated > 30);
}

TEST_CASE("One term of the adapted basis is the Bethe estimate") {
  for (unsigned seed = 0; seed < 12; ++seed) {
    FactorGraph<double> graph = random_grid(seed, 3, 4, 2 + static_cast<Label>(seed % 3), 0.7);
    if (seed % 2 == 1) graph.set_unary(5, 0, infinity);
    const Partition z = fourier_elimination(graph, {.max_terms = 1, .basis = Basis::adapted, .simplify = false});
    CHECK(z.status == Status::approximate);
    CHECK_CLOSE(z.log_z, sum_product(graph).log_z, 1e-7);
  }
}

TEST_CASE("More terms give better sums and marginals, in every basis and under both rules") {
  for (const Label labels : {2, 3}) {
    const FactorGraph<double> graph = labels == 2 ? random_grid(1, 12, 12, 2, 0.5) : random_grid(2, 7, 7, 3, 0.5);
    const Partition truth = exact_partition(graph, {.marginals = true});
    for (const Basis basis : {Basis::automatic, Basis::uniform, Basis::adapted}) {
      for (const Keep keep : {Keep::largest, Keep::lowest_degree}) {
        const Partition few = fourier_elimination(graph, {.max_terms = 8, .keep = keep, .basis = basis});
        const Partition many =
            fourier_elimination(graph, {.max_terms = 256, .keep = keep, .basis = basis, .marginals = true});
        const double tolerance = basis == Basis::uniform ? 0.05 : 1e-4;
        CHECK(many.status == Status::approximate);
        CHECK(many.discarded_weight < few.discarded_weight);
        CHECK(std::abs(many.log_z - truth.log_z) < std::min(tolerance, std::abs(few.log_z - truth.log_z)));
        check_marginals(many.marginals, truth.marginals, basis == Basis::uniform ? 0.05 : 2e-3);
      }
    }
  }
}

TEST_CASE("Fourier elimination takes a width of 600") {
  const FactorGraph<double> graph = spin_glass(1, 3, 600, 0.3);
  FourierOptions options{.max_terms = 256, .basis = Basis::uniform, .simplify = false};
  options.order.variables = detail::variable_range(0, 1800);
  REQUIRE(elimination_order(graph, options.order).width == 600);
  const Partition z = fourier_elimination(graph, options);
  CHECK(std::abs(z.log_z - exact_partition(graph).log_z) < 0.02);
}

TEST_CASE("A wide message with few terms is exact") {
  FourierOptions options{.max_terms = 64, .basis = Basis::indicator, .marginals = true, .simplify = false};
  options.order.variables = detail::variable_range(0, 521);
  FactorGraph<double> graph = hub_of_copies(520);
  const Partition z = fourier_elimination(graph, options);
  CHECK(z.status == Status::exact);
  CHECK_CLOSE(z.log_z, std::log1p(std::exp(-1)));
  CHECK_CLOSE(z.marginals.at(7)[1], 1 / (1 + std::exp(1)));
  graph.set_unary(3, 0, infinity);
  graph.set_unary(400, 1, infinity);
  CHECK(fourier_elimination(graph, options).status == Status::infeasible);

  // Without a field half of all coefficients are 0, so half of the table's entries suffice.
  const FactorGraph<double> glass = spin_glass(2, 9, 9, 1);
  options = {.max_terms = 256, .basis = Basis::uniform, .simplify = false};
  options.order.variables = detail::variable_range(0, 81);
  CHECK(fourier_elimination(glass, options).status == Status::exact);
  CHECK_CLOSE(fourier_elimination(glass, options).log_z, exact_partition(glass).log_z);
}

TEST_CASE("What hard constraints imply prunes the indicator basis, and changes no sum") {
  int exact = 0;
  for (unsigned seed = 0; seed < 40; ++seed) {
    INFO(seed);
    const FactorGraph<double> graph = seed % 2 == 0 ? random_formula(seed, 18, 50) : random_circuit(seed, 40);
    const Partition truth = exact_partition(graph, {.marginals = true});
    const Partition z =
        fourier_elimination(graph, {.max_terms = 64, .basis = Basis::indicator, .marginals = true, .simplify = false});
    CHECK(z.log_z_lower <= truth.log_z + 1e-9);
    CHECK(z.log_z_upper >= truth.log_z - 1e-9);
    if (z.status != Status::exact && z.status != Status::infeasible) continue;
    ++exact;
    CHECK_CLOSE(z.log_z, truth.log_z);
    check_marginals(z.marginals, truth.marginals);
  }
  CHECK(exact >= 10);

  // At most one of 30 is set. The hub goes first, and its message would have 2^30 entries but for the later factors.
  FactorGraph<double> one_hot(31, 2);
  const PotentialId not_both = one_hot.add_potential(Table({2, 2}, {0, 0, 0, infinity}));
  const PotentialId potts = one_hot.add_potential(Potts(2));
  for (Variable v = 1; v <= 30; ++v) {
    one_hot.add_factor(potts, {0, v}, 0.1);
    for (Variable other = 1; other < v; ++other) one_hot.add_factor(not_both, {other, v});
  }
  const Partition z = fourier_elimination(
      one_hot, {.max_terms = 64, .simplify = false, .order = {.variables = detail::variable_range(0, 31)}});
  CHECK(z.status == Status::exact);
  CHECK_CLOSE(z.log_z, std::log(1 + 30 * std::exp(-0.1) + std::exp(-3) + 30 * std::exp(-2.9)));
}

TEST_CASE("Fourier elimination on the cases that broke other libraries") {
  const std::vector<std::pair<std::string, double>> cases = {
      {"MARKOV 2 2 3 1 2 1 0 6 1 2 3 9 5 4", 24},
      {"BAYES 2 2 3 2 1 0 2 0 1 2 .25 .75 6 .1 .2 .7 .5 .3 .2", 1},
      {"MARKOV 3 2 2 2 2 2 0 1 2 0 2 4 1 1 1 2 4 1 1 1 2", 13},
      {"MARKOV 3 2 3 2 3 1 0 1 2 0 2 1 2 2 1 4 1 5", 225},
      {"MARKOV 2 2 2 3 2 0 1 1 0 1 1 4 1 0 0 1 2 1 0 2 0 1", 0},
      {"MARKOV 0 0", 1}};
  FactorGraph<double> light(400, 2);
  for (Variable v = 0; v < 400; ++v) {
    for (const Label label : {0, 1}) light.set_unary(v, label, -std::log(0.001 * (1 + label)));
  }
  FactorGraph<float> steep(2, 2);
  steep.add_factor(steep.add_potential(Table({2, 2}, {0.25, 1e12, 1e12, 0.25})), {0, 1});
  steep.add_factor(steep.add_potential(Table({2}, {infinity, infinity})), {0}, 0);
  for (const Basis basis : all_bases) {
    for (const bool simplify : {false, true}) {
      const FourierOptions options{.max_terms = 3, .basis = basis, .simplify = simplify};
      for (const auto& [model, z] : cases)
        CHECK_CLOSE(fourier_elimination(from_uai(model), options).log_z, std::log(z));
      CHECK_CLOSE(fourier_elimination(light, options).log10_z(), -1009.151498);
      CHECK_CLOSE(fourier_elimination(steep, options).log_z, std::numbers::ln2 - 0.25);
    }
  }
}

TEST_CASE("Coefficients that cancel are never called exact") {
  for (unsigned seed = 0; seed < 20; ++seed) {
    const FactorGraph<double> glass = spin_glass(seed, 7, 7, 3.0 + 2 * seed);
    FourierOptions options{.max_terms = 64, .basis = all_bases[seed % 4], .simplify = false};
    options.order.variables = detail::variable_range(0, 49);
    const Partition z = fourier_elimination(glass, options);
    const double truth = exact_partition(glass).log_z;
    if (z.status == Status::exact) CHECK_CLOSE(z.log_z, truth);
    CHECK(z.log_z_lower <= truth + 1e-9);
  }
}

TEST_CASE("A negative estimate is unreliable") {
  // Summing out variable 0 leaves [x = y = z = +1], which is cut to degree 1 and meets [x = y = z = -1] + 0.01.
  const FactorGraph<double> graph = from_uai(
      "MARKOV 4 2 2 2 2 2 4 0 1 2 3 3 1 2 3 16 0 0 0 0 0 0 0 1 0 0 0 0 0 0 0 0 8 1.01 .01 .01 .01 .01 .01 .01 .01");
  FourierOptions options{
      .max_terms = 4, .keep = Keep::lowest_degree, .basis = Basis::uniform, .marginals = true, .simplify = false};
  options.order.variables = {0, 1, 2, 3};
  const Partition z = fourier_elimination(graph, options);
  CHECK(z.status == Status::unreliable);
  CHECK(z.log_z == -infinity);
  CHECK(z.marginals.empty());
  CHECK_CLOSE(*z.discarded_weight, 0.5);
  options.max_terms = 8;
  CHECK_CLOSE(fourier_elimination(graph, options).log_z, std::log(0.01));
}

TEST_CASE("Fourier elimination gives the same result on any number of threads") {
  const FactorGraph<double> graph = random_grid(3, 3, 18, 2);
  FourierOptions options{.max_terms = 40000, .basis = Basis::adapted, .simplify = false, .threads = 1};
  options.order.variables = detail::variable_range(0, 54);
  const Partition one = fourier_elimination(graph, options);
  options.threads = 2;
  const Partition two = fourier_elimination(graph, options);
  CHECK((one.log_z == two.log_z && one.discarded_weight == two.discarded_weight));
  CHECK_CLOSE(one.log_z, exact_partition(graph).log_z, 1e-7);
}

TEST_CASE("Fourier elimination stops, and refuses what is past its budgets") {
  const FactorGraph<double> graph = spin_glass(4, 24, 24, 0.4);
  int calls = 0;
  const auto stop_soon = [&](const Progress& progress) { return progress.stage != "fourier" || ++calls < 100; };
  const Partition z = fourier_elimination(graph, {.max_terms = 1 << 17,
                                                  .basis = Basis::uniform,
                                                  .order = {.heuristic = OrderHeuristic::sweep},
                                                  .progress = stop_soon});
  CHECK(z.stop == Stop::interrupted);
  CHECK(z.status == Status::approximate);
  CHECK(fourier_elimination(graph, {.time_limit = 0}).status == Status::unreliable);
  CHECK_ERROR(LimitExceeded, "at width 24 needs",
              fourier_elimination(graph, {.order = {.heuristic = OrderHeuristic::sweep}, .memory_limit = 1e6}));
  CHECK_ERROR(InvalidInput, "max_terms", fourier_elimination(graph, {.max_terms = 0}));
  FactorGraph<double> wide(40, 2);
  wide.add_factor(wide.add_potential(Dice(1).deviations(Shape(40, 2), 2)), detail::variable_range(0, 40));
  CHECK_ERROR(LimitExceeded, "factor 0 (deviations on 40 variables)", fourier_elimination(wide));
}

TEST_CASE("Wide sparse potentials enter Fourier elimination without a table") {
  CHECK_CLOSE(fourier_elimination(all_ones_pattern(40)).log_z, std::log(1 + (0x1p40 - 1) / std::numbers::e));
  FactorGraph<double> graph(100, 2);
  graph.add_factor(graph.add_potential(FourierPotential(100, {{0.5, detail::variable_range(0, 100)}, {2, {7}}})),
                   Dice(0).permutation(100));
  CHECK_CLOSE(fourier_elimination(graph).log_z, std::log(0x1p100 * std::cosh(0.5) * std::cosh(2)));
}

}  // namespace quadrille::test
