// Mean field on factors against enumeration, and on kernels against the plain sum over all pairs.
#include "quadrille/passing/mean_field.hpp"

#include "support/budgets.hpp"
#include "support/shapes.hpp"
#include "support/table_models.hpp"

namespace quadrille::test::fields {

using Model = FactorGraph<double>;
using Marginals = std::vector<std::vector<double>>;

/// The entropy less the mean energy, by enumeration.
double true_bound(const Model& model, const Marginals& q) {
  double bound = 0;
  for_each_labelling(model, [&](const Labels& labels) {
    double probability = 1;
    for (Variable v = 0; v < model.variable_count(); ++v) probability *= q[v][labels[v]];
    if (probability > 0) bound -= probability * (model.energy(labels) + std::log(probability));
  });
  return bound;
}

/// The best distribution of one variable, given the others.
std::vector<double> true_update(const Model& model, Marginals q, Variable v) {
  std::vector<double> costs(q[v].size());
  for (std::size_t l = 0; l < costs.size(); ++l) {
    std::fill(q[v].begin(), q[v].end(), 0);
    q[v][l] = 1;
    costs[l] = -true_bound(model, q);
  }
  return detail::distribution_of(costs);
}

std::vector<Variable> first_variables(int count) {
  std::vector<Variable> scope(count);
  std::iota(scope.begin(), scope.end(), 0);
  return scope;
}

/// A user's own envelope.
struct OwnEnvelope {
  PnPotts agreement;
  [[nodiscard]] int arity() const { return agreement.arity(); }
  [[nodiscard]] Label label_count(int /*position*/) const { return agreement.label_count(); }
  [[nodiscard]] double operator()(std::span<const Label> labels) const { return agreement(labels); }
  [[nodiscard]] Envelope envelope() const { return agreement.envelope(); }
};

TEST_CASE("mean field has exact means of tables, distances and sums of products") {
  int answers = 0;
  for (unsigned seed = 0; seed < model_count(240); ++seed) {
    CAPTURE(seed);
    const ModelRecipe few_labels{.variables = 5, .factors = 5, .forbidden = 0.03};
    const ModelRecipe many_labels{.variables = 2, .min_labels = 9, .max_labels = 9, .max_arity = 2, .forbidden = 0};
    const Model model = random_model(seed, seed % 4 == 3 ? many_labels : few_labels);
    const MeanFieldResult found = mean_field(model, {.max_iterations = 2000, .tolerance = 1e-10, .marginals = true});
    if (found.status != Status::approximate) continue;
    ++answers;
    CHECK(found.stop == Stop::converged);
    CHECK(model.energy(found.labels) < infinity);
    CHECK_CLOSE(found.log_z_lower, true_bound(model, found.marginals));
    for (Variable v = 0; v < model.variable_count(); ++v)
      check_marginals({found.marginals[v]}, {true_update(model, found.marginals, v)}, 1e-7);
  }
  CHECK(answers > 0.8 * model_count(240));
}

TEST_CASE("mean field bounds the means of wide envelopes and mixtures, and never lowers its bound") {
  int answers = 0;
  for (unsigned seed = 0; seed < model_count(90); ++seed) {
    CAPTURE(seed);
    Dice dice(seed, 0.05);
    Model model = random_model(seed, {.min_labels = 3, .factors = 2, .forbidden = 0});
    const Shape shape(6, 3);
    const PnPotts robust(6, dice.costs(3), dice.chance(0.3) ? infinity : 9, dice.chance(0.2) ? infinity : 1.5);
    const std::array kinds = {
        model.add_potential(dice.deviations(shape, 4)), model.add_potential(dice.deviations<Mixture>(shape, 4)),
        model.add_potential(robust), model.add_potential(OwnEnvelope{robust}),
        model.add_potential(Patterns(shape, {0, 1, 2, 0, 1, 2, 1, 1, 1, 1, 0, 0}, {0.5, 1}, infinity))};
    model.add_factor(kinds[seed % 5], dice.permutation(6), dice.uniform(0.2, 2));
    double before = -infinity;
    MeanFieldResult found;
    for (const int iterations : {0, 1, 2, 30}) {
      found = mean_field(model, {.max_iterations = iterations, .marginals = true});
      CHECK(found.log_z_lower >= before - 1e-9);
      before = found.log_z_lower;
    }
    if (found.status != Status::approximate) continue;
    ++answers;
    CHECK(found.log_z_lower <= true_bound(model, found.marginals) + 1e-9);
    const MeanFieldResult certain = mean_field(model, {.max_iterations = 0, .initial_labels = found.labels});
    CHECK_CLOSE(certain.log_z_lower, -model.energy(found.labels));
  }
  CHECK(answers > 0.8 * model_count(90));
}

TEST_CASE("mean field finds its way through hard constraints, or says that it has not") {
  const Grid grid(6, 6);
  Model colouring(grid.size(), 3);
  const PotentialId differ = colouring.add_potential(Table({3, 3}, {infinity, 0, 0, 0, infinity, 0, 0, 0, infinity}));
  for (const int down : {0, 1}) colouring.add_factors(differ, grid.pairs({down, 1 - down}));
  const MeanFieldResult found = mean_field(colouring);
  REQUIRE(found.status == Status::approximate);
  CHECK(colouring.energy(found.labels) == 0);
  CHECK(found.log_z_lower > 0);

  Model clique(4, 3);
  clique.add_factors(clique.add_potential(colouring.potential(differ)), {0, 1, 0, 2, 0, 3, 1, 2, 1, 3, 2, 3});
  const MeanFieldResult failed = mean_field(clique, {.marginals = true});
  CHECK((failed.status == Status::unreliable && failed.marginals.empty() && failed.labels.size() == 0));
  for (const Label l : {0, 1, 2}) clique.set_unary(2, l, infinity);
  CHECK(mean_field(clique).status == Status::infeasible);
}

TEST_CASE("mean field takes factors on thousands of variables") {
  constexpr int size = 5000;
  Model base(size, 2);
  for (Variable v = 0; v < size; ++v) base.set_unary(v, v == 7 ? 1 : 0, v == 7 ? 1 : 12);
  const auto label_of_dissenter = [&](const auto& potential) {
    Model model = base;
    model.add_factor(model.add_potential(potential), first_variables(size), 10);
    const MeanFieldResult found = mean_field(model);
    CHECK(found.log_z_lower >= -model.energy(found.labels));
    return found.labels[7];
  };
  std::vector<double> prefers_ones(2 * size, 0);
  for (int i = 0; i < size; ++i) prefers_ones[2 * i] = 0.5;
  CHECK(mean_field(base).labels[7] == 0);
  CHECK(label_of_dissenter(PnPotts(size, {0, 0}, 1)) == 1);
  CHECK(label_of_dissenter(PnPotts(size, {0, 0}, 100, 0.5)) == 1);
  CHECK(label_of_dissenter(LabelCost(size, 2, {0})) == 1);
  CHECK(label_of_dissenter(Patterns(Shape(size, 2), std::vector<Label>(size, 1), {0}, 1)) == 1);
  CHECK(label_of_dissenter(Deviations(Shape(size, 2), {0}, prefers_ones, 5)) == 1);
  CHECK(label_of_dissenter(Mixture(Shape(size, 2), {0}, prefers_ones, 5)) == 1);
  CHECK(label_of_dissenter(FourierPotential(size, {{-1, first_variables(size)}})) == 1);

  struct Wide {
    [[nodiscard]] static int arity() { return 30; }
    [[nodiscard]] static Label label_count(int /*position*/) { return 2; }
    [[nodiscard]] double operator()(std::span<const Label> labels) const { return labels[0]; }
  };
  base.add_factor(base.add_potential(Wide()), first_variables(30));
  CHECK_ERROR(LimitExceeded, "factor 0 (user-defined on 30 variables)", mean_field(base));
}

/// Two regions of different colours, with unaries that are noisy and weakly prefer one label in each.
struct Picture {
  Grid grid;
  Image<double> features;  // x, y and two channels.
  FactorGraph<float> graph;

  Picture(int rows, int columns, Label labels)
      : grid(rows, columns), features(grid.size(), 4), graph(grid.size(), labels) {
    Dice dice(1);
    for (Variable v = 0; v < grid.size(); ++v) {
      const int row = v / columns;
      const int region = v % columns > row ? 1 : 0;
      features.row(v) << v % columns, row, 60 * region + dice.uniform(0, 20), dice.uniform(0, 20);
      for (Label l = 0; l < labels; ++l) graph.set_unary(v, l, dice.uniform(0, 3) - (l == region ? 1.5 : 0));
    }
  }

  [[nodiscard]] Image<double> colours() const { return features.rightCols(2); }

  /// The distributions after some iterations, a row for each variable.
  [[nodiscard]] Eigen::MatrixXd after(int iterations, std::vector<GaussianKernel> kernels, int threads = 1) const {
    const MeanFieldResult found = mean_field(
        graph, {.kernels = std::move(kernels), .max_iterations = iterations, .marginals = true, .threads = threads});
    REQUIRE(found.status == Status::approximate);
    Eigen::MatrixXd q(grid.size(), graph.max_label_count());
    for (Variable v = 0; v < grid.size(); ++v) {
      for (Label l = 0; l < q.cols(); ++l) q(v, l) = found.marginals[v][l];
    }
    return q;
  }

  /// The error of what a kernel adds to the costs, as a share of their size. Both are taken against label 0.
  [[nodiscard]] double filter_error(const GaussianKernel& kernel, const std::vector<double>& widths, bool normalised,
                                    const Eigen::MatrixXd& compatibility) const {
    Eigen::MatrixXd pairs(grid.size(), grid.size());
    for (Eigen::Index k = 0; k < pairs.size(); ++k) {
      const double* const a = &features(k / grid.size(), 0);
      const double* const b = &features(k % grid.size(), 0);
      double squares = 0;
      for (std::size_t j = 0; j < widths.size(); ++j) squares += std::pow((a[j] - b[j]) / widths[j], 2);
      pairs(k) = std::exp(-squares / 2);
    }
    const Eigen::VectorXd totals = pairs.rowwise().sum();
    for (Eigen::Index k = 0; k < pairs.size() && normalised; ++k)
      pairs(k) /= std::sqrt(totals[k / grid.size()] * totals[k % grid.size()]);
    const Eigen::MatrixXd before = after(0, {});
    const Eigen::MatrixXd next = after(1, {kernel});
    const Eigen::MatrixXd expected = pairs.lazyProduct(before).eval().lazyProduct(compatibility);
    double error = 0;
    double size = 0;
    for (Variable v = 0; v < grid.size(); ++v) {
      for (Label l = 1; l < before.cols(); ++l) {
        const double found = std::log(before(v, l) / before(v, 0) * next(v, 0) / next(v, l));
        error += std::pow(found - (expected(v, l) - expected(v, 0)), 2);
        size += std::pow(expected(v, l) - expected(v, 0), 2);
      }
    }
    return std::sqrt(error / size);
  }
};

TEST_CASE("the filter is near the plain sum over all pairs") {
  for (const Label labels : {2, 11, 29}) {
    CAPTURE(labels);
    const Picture picture(labels > 2 ? 8 : 16, 16, labels);
    const Grid& grid = picture.grid;
    Eigen::MatrixXd potts(labels, labels);
    Eigen::MatrixXd skewed(labels, labels);
    Eigen::MatrixXd evened(labels, labels);
    for (Label k = 0; k < labels * labels; ++k) {
      const Label gap = k / labels - k % labels;
      potts(k) = gap != 0 ? 1 : 0;
      skewed(k) = std::min(std::abs(gap), 3) + 0.25 * gap;
      evened(k) = std::min(std::abs(gap), 3);
    }
    const GaussianKernel spatial = GaussianKernel::spatial(grid, 1.5);
    const GaussianKernel bilateral = GaussianKernel::bilateral(grid, picture.colours(), 6, 15);
    const GaussianKernel line(picture.features.col(0), {2});
    CHECK(picture.filter_error(spatial, {1.5, 1.5}, true, potts) < 0.05);
    CHECK(picture.filter_error(spatial.with_compatibility(skewed), {1.5, 1.5}, true, evened) < 0.05);
    CHECK(picture.filter_error(spatial.without_normalisation(), {1.5, 1.5}, false, potts) < 0.1);
    CHECK(picture.filter_error(bilateral, {6, 6, 15, 15}, true, potts) < 0.05);
    CHECK(picture.filter_error(line, {2}, true, potts) < 0.05);
    CHECK(picture.after(2, {bilateral}) == picture.after(2, {GaussianKernel(picture.features, {6, 6, 15, 15})}));
  }
}

TEST_CASE("kernels give one answer alone and beside factors, on any number of threads") {
  Picture picture(140, 130, 3);  // More than one piece of a lattice.
  const std::vector kernels = {GaussianKernel::spatial(picture.grid, 2, 2),
                               GaussianKernel::bilateral(picture.grid, picture.colours(), 30, 10, 4)};
  const Eigen::MatrixXd alone = picture.after(3, kernels);
  CHECK(picture.after(3, kernels, 2) == alone);
  int wrong = 0;
  for (Variable v = 0; v < alone.rows(); ++v) wrong += alone(v, v % 130 > v / 130 ? 1 : 0) < 0.5 ? 1 : 0;
  CHECK(wrong < 50);
  const MeanFieldResult sum = mean_field(picture.graph, {.kernels = kernels, .max_iterations = 3});
  CHECK(sum.log_z_lower == -infinity);

  // A variable that no kernel has, and a factor that changes nothing.
  FactorGraph<float> larger = picture.graph;
  larger.add_factor(larger.add_potential(Table({3, 2}, {1, 1, 1, 1, 1, 1})), {5, larger.add_variable(2)});
  const MeanFieldResult beside = mean_field(larger, {.kernels = kernels, .max_iterations = 3});
  CHECK((beside.labels.head(alone.rows()) == sum.labels).all());
  CHECK_CLOSE(beside.log_z, sum.log_z - 1 + std::log(2), 1e-5);

  FactorGraph<float>& graph = picture.graph;
  graph.add_factors(graph.add_potential(Potts(3)), picture.grid.pairs({1, 0}), 0.5);
  graph.add_factors(graph.add_potential(PnPotts(4, {0, 0, 0}, 2)), picture.grid.windows({2, 2}, 2));
  graph.add_factors(graph.add_potential(PnPotts(25, {0, 0, 0}, 4, 0.4)), picture.grid.windows({5, 5}, 2));
  CHECK(picture.after(2, kernels, 2) == picture.after(2, kernels));
}

TEST_CASE("kernels keep forbidden labels forbidden, and take huge costs and far features") {
  for (const double far : {1e5, 65536 * 3.0, 0x1p32, 1e18, 1.7e308}) {
    CAPTURE(far);
    // Three clusters. The last variable of each is undecided, and follows the others.
    Model model(9, 3);
    for (Variable v = 0; v < 9; ++v) {
      for (Label l = 0; l < 3; ++l) model.set_unary(v, l, v % 3 == 2 || l == v / 3 ? 1e12 : l == 0 ? infinity : 1e200);
    }
    for (const double width : {1.0, 1e-310}) {
      const GaussianKernel kernel({-far, -far, -far, 0, 0, 0, far, far, far}, {width}, 3);
      const MeanFieldResult found = mean_field(model, {.kernels = {kernel}, .max_iterations = 1, .marginals = true});
      for (Variable v = 0; v < 9; ++v) {
        const double expected = v % 3 == 2 ? 1 / (1 + 2 * std::exp(-2.0)) : 1;
        CHECK_CLOSE(found.marginals[v][v / 3], expected, 1e-5);
      }
    }
  }
  Picture picture(8, 8, 3);
  const auto shifted = [&](double by) { return GaussianKernel(picture.features.col(0) + by, {2}); };
  CHECK(picture.after(2, {shifted(0x1p50)}) == picture.after(2, {shifted(0)}));
  for (const Label l : {0, 2}) picture.graph.set_unary(5, l, infinity);
  CHECK(picture.after(2, {shifted(0)})(5, 1) == 1);
  picture.graph.set_unary(5, 1, infinity);
  CHECK(mean_field(picture.graph, {.kernels = {shifted(0)}}).status == Status::infeasible);
}

TEST_CASE("a kernel that makes no sense is refused by name") {
  const Grid grid(4, 5);
  const double nan = std::nan("");
  const GaussianKernel spatial = GaussianKernel::spatial(grid, 1);
  std::vector<double> colours(60, 1);
  colours[22] = nan;
  CHECK_ERROR(InvalidInput, "feature 1 of variable 1 is NaN", GaussianKernel({0, 0, 0, nan}, {1, 1}));
  CHECK_ERROR(InvalidInput, "feature 0 of variable 0 is infinite", GaussianKernel({infinity}, {1}));
  CHECK_ERROR(InvalidInput, "colour 1 of variable 7 is NaN", GaussianKernel::bilateral(grid, colours, 1, 1));
  CHECK_ERROR(InvalidInput, "width 0 of a kernel", GaussianKernel::spatial(grid, 0));
  CHECK_ERROR(InvalidInput, "width 1 of a kernel", GaussianKernel({0, 0}, {1, nan}));
  CHECK_ERROR(InvalidInput, "weight of a kernel", GaussianKernel::spatial(grid, 1, -1));
  CHECK_ERROR(InvalidInput, "features of a kernel", GaussianKernel({0, 0, 0}, {1, 1}));
  CHECK_ERROR(InvalidInput, "features of a kernel", GaussianKernel(Eigen::MatrixXd::Zero(2, 20), {1, 1}));
  CHECK_ERROR(InvalidInput, "features of a kernel", GaussianKernel(grid, {0, 0}, {1, 1}));
  CHECK_ERROR(InvalidInput, "colours of a kernel", GaussianKernel::bilateral(grid, Eigen::MatrixXd::Zero(3, 20), 1, 1));
  CHECK_ERROR(InvalidInput, "colours of a kernel", GaussianKernel::bilateral(grid, Eigen::MatrixXd::Zero(5, 4), 1, 1));
  CHECK_ERROR(InvalidInput, "square table", spatial.with_compatibility({0, 1, 1}));
  CHECK_ERROR(InvalidInput, "compatibility of labels 1 and 0", spatial.with_compatibility({0, 1, nan, 0}));

  const auto solve = [](const Model& model, const GaussianKernel& kernel) {
    return mean_field(model, {.kernels = {kernel}});
  };
  Model mixed(19, 3);
  CHECK_ERROR(InvalidInput, "grid of kernel 0 needs 20", solve(mixed, spatial));
  CHECK_ERROR(InvalidInput, "kernel 0 has features for 2 variables", solve(mixed, GaussianKernel({0, 0}, {1})));
  CHECK_ERROR(InvalidInput, "compatibility of kernel 0", solve(Model(20, 3), spatial.with_compatibility({0, 1, 1, 0})));
  CHECK_ERROR(InvalidInput, "kernel 1 has other variables",
              mean_field(Model(20, 3), {.kernels = {spatial, GaussianKernel::spatial(Grid(2, 5), 1)}}));
  mixed.add_variable(2);
  CHECK_ERROR(InvalidInput, "variable 19 has 2 labels", solve(mixed, spatial));
}

TEST_CASE("mean field keeps to its memory and its time, and answers a caller who stops it") {
  Picture picture(90, 90, 5);
  MeanFieldOptions options{.kernels = {GaussianKernel::bilateral(picture.grid, picture.colours(), 2, 1)},
                           .max_iterations = 2,
                           .marginals = true,
                           .threads = 1};
  for (const bool factors : {false, true}) {
    if (factors)
      picture.graph.add_factors(picture.graph.add_potential(PnPotts(9, {0, 0, 0, 0, 0}, 1)),
                                picture.grid.windows(3, 3));
    int answers = 0;
    for (const double limit : {1e4, 2e6, 4e6, 6e6, 9e6, 2e7}) {
      CAPTURE(factors, limit);
      options.memory_limit = limit;
      const auto solve = [&] { answers += mean_field(picture.graph, options).status == Status::approximate ? 1 : 0; };
      CHECK(peak_bytes([&] { (void)error_text<LimitExceeded>(solve); }) <= limit + 1e4);
    }
    CHECK((answers > 0 && answers < 5));
  }
  options.max_iterations = 1 << 20;
  options.tolerance = 0;
  for (const double seconds : {0.0, 0.03, 0.4}) {
    detail::Run run(1, seconds, {}, infinity, counting_clock);
    const MeanFieldResult found = detail::run_mean_field(picture.graph, options, run);
    CHECK(found.seconds <= 1.1 * seconds + 0.2);
    CHECK((found.status == Status::approximate) == (found.labels.size() > 0));
    if (seconds > 0.1) CHECK(found.status == Status::approximate);
  }
  options.progress = [](const Progress& now) { return now.iteration < 2; };
  const MeanFieldResult stopped = mean_field(picture.graph, options);
  CHECK((stopped.stop == Stop::interrupted && stopped.iterations == 2 && stopped.labels.size() == 8100));
}

}  // namespace quadrille::test::fields
