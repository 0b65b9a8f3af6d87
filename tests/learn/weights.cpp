// Learning the weights of an energy's terms.

#include "quadrille/learn/weights.hpp"

#include "quadrille/solve/exact_samples.hpp"
#include "quadrille/solve/minimize.hpp"
#include "support/budgets.hpp"
#include "support/table_models.hpp"

namespace quadrille::test::weight_learning {

using Examples = std::vector<LabelledExample>;

/// Its terms are a unary feature, the pairs across with weights of their own, and the pairs down.
WeightedEnergy grid_energy(unsigned seed, int side, Label labels) {
  Dice dice(seed);
  const Grid grid(side, side);
  FactorGraph<double> graph(grid.size(), labels);
  std::vector<double> feature(graph.total_labels());
  std::vector<double> contrast(side * (side - 1));
  for (double& cost : feature) cost = dice.uniform(-1, 1);
  for (double& weight : contrast) weight = dice.uniform(0.5, 1.5);
  graph.add_factors(graph.add_potential(Potts(labels)), grid.pairs({0, 1}), contrast);
  graph.add_factors(graph.add_potential(TruncatedLinear(labels, 2)), grid.pairs({1, 0}));
  return {graph, {{.unaries = feature}, {.batches = {0}}, {.batches = {1}}}};
}

Examples sampled(const WeightedEnergy& energy, const std::vector<double>& weights, int count, unsigned seed) {
  Examples examples;
  examples.reserve(count);
  for (const Labels& labels : exact_samples(energy.at(weights), count, {.seed = seed}).labellings)
    examples.push_back({energy, labels});
  return examples;
}

/// By enumeration.
double objective_of(const Examples& examples, const std::vector<double>& weights, const WeightOptions& options) {
  double total = 0;
  for (const double weight : weights) total += options.regularization / 2 * weight * weight;
  for (const LabelledExample& example : examples) {
    const FactorGraph<double> graph = example.energy.at(weights);
    double rival = -infinity;
    for_each_labelling(graph, [&](const Labels& labels) {
      const double score = options.loss == Loss::margin ? static_cast<double>((labels != example.labels).count()) : 0;
      rival = options.loss == Loss::margin ? std::max(rival, score - graph.energy(labels))
                                           : -detail::SumProduct::merge(-rival, graph.energy(labels));
    });
    total += graph.energy(example.labels) + rival;
  }
  return total;
}

TEST_CASE("1,000 exact samples of a small grid give its weights to 10%") {
  const std::vector<double> truth = {1.2, 0.8, 0.5};
  for (const unsigned seed : {1, 2, 3}) {
    const LearnedWeights learned = learn_weights(sampled(grid_energy(seed, 5, 2 + seed % 2), truth, 1000, seed));
    CAPTURE(seed, learned.weights, learned.iterations);
    CHECK(learned.status == Status::approximate);
    CHECK(learned.stop == Stop::converged);
    CHECK(learned.methods == std::vector<std::string>{"exact"});
    CHECK(learned.iterations < 20);
    for (std::size_t k = 0; k < truth.size(); ++k) CHECK(std::abs(learned.weights[k] / truth[k] - 1) < 0.1);
  }
}

TEST_CASE("learned weights minimise either loss, with zeros, mixed labels and every kind of potential") {
  for (unsigned seed = 0; seed < model_count(12); ++seed) {
    Examples examples;
    for (unsigned draw = 100 * seed; examples.size() < 6; ++draw) {
      const ModelRecipe recipe{.variables = 5, .factors = 5, .forbidden = 0.03};
      const FactorGraph<double> graph = seed % 4 == 3 ? candidate_model(draw, recipe) : random_model(draw, recipe);
      if (graph.batch_count() < 4) continue;
      const WeightedEnergy energy(
          graph,
          {{.batches = {0, 2}}, {.batches = {1}, .unaries = Dice(draw).costs(graph.total_labels())}, {.batches = {3}}});
      for (const LabelledExample& example : sampled(energy, {1, 0.5, 0.1}, 2, draw)) examples.push_back(example);
    }
    for (const Loss loss : {Loss::likelihood, Loss::margin}) {
      const WeightOptions options{.loss = loss, .regularization = 0.1, .threads = 1};
      const LearnedWeights learned = learn_weights(examples, options);
      CAPTURE(seed, loss == Loss::margin, learned.weights, learned.iterations);
      CHECK(learned.stop == Stop::converged);
      CHECK_CLOSE(learned.objective, objective_of(examples, learned.weights, options), 1e-5);
      Dice dice(seed);
      for (int trial = 0; trial < 12; ++trial) {
        std::vector<double> other = learned.weights;
        for (double& weight : other) weight = std::max(1e-12, weight + std::ldexp(dice.uniform(-1, 1), -trial / 2));
        CHECK(objective_of(examples, other, options) >= learned.objective * (loss == Loss::margin ? 0.999 : 1) - 1e-6);
      }
    }
  }
}

TEST_CASE("the likelihood takes potentials that are too wide to be listed") {
  FactorGraph<double> graph(11, 2);
  const std::vector<Variable> all = Dice(0).permutation(11);
  graph.add_factor(graph.add_potential(Patterns(Shape(11, 2), std::vector<Label>(11, 1), {-7.0}, 0)), all);
  graph.add_factor(graph.add_potential(LabelCost(11, 2, {1})), all, 7);
  graph.add_factor(graph.add_potential(FourierPotential(11, {{1, {0, 2, 4, 6, 8}}})), all);
  const WeightedEnergy energy(graph, {{.batches = {0}}, {.batches = {1}}, {.batches = {2}}});
  const std::vector<double> truth = {1.1, 0.9, 0.7};
  const LearnedWeights learned = learn_weights(sampled(energy, truth, 4000, 1));
  CAPTURE(learned.weights);
  for (std::size_t k = 0; k < truth.size(); ++k) CHECK(std::abs(learned.weights[k] / truth[k] - 1) < 0.1);
}

TEST_CASE("the likelihood goes through BP on a graph that is too wide") {
  // Separate copies of a chain are joined by a clique that is too weak to matter.
  const Grid grid(60, 8);
  FactorGraph<double> graph(grid.size(), 2);
  graph.add_factors(graph.add_potential(Potts(2)), grid.pairs({0, 1}));
  const std::vector<EnergyTerm> terms = {{.batches = {0}}, {.unaries = Dice(1).costs(graph.total_labels())}};
  Examples examples = sampled(WeightedEnergy(graph, terms), {1, 0.5}, 20, 1);
  const LearnedWeights exact = learn_weights(examples, {.threads = 1});
  const PotentialId weak = graph.add_potential(Potts(2));
  for (int a = 0; a < 60; ++a) {
    for (int b = 0; b < a; ++b) graph.add_factor(weak, {grid(a, 0), grid(b, 0)}, 1e-9);
  }
  const WeightedEnergy wide(graph, terms);
  for (LabelledExample& example : examples) example.energy = wide;
  const LearnedWeights learned = learn_weights(examples, {.threads = 1});
  CHECK(learned.methods == std::vector<std::string>{"bp"});
  for (const int k : {0, 1}) CHECK_CLOSE(learned.weights[k], exact.weights[k], 1e-3);
}

TEST_CASE("a margin separates what can be separated") {
  Examples examples;
  for (unsigned seed = 0; seed < 4; ++seed) {
    const WeightedEnergy energy = grid_energy(seed, 4, 3);
    examples.push_back({energy, minimize(energy.at({1, 0.3, 0.2})).labels});
  }
  const LearnedWeights learned = learn_weights(examples, {.loss = Loss::margin, .regularization = 1e-6, .threads = 1});
  for (const auto& [energy, truth] : examples) CHECK((minimize(energy.at(learned.weights)).labels == truth).all());
}

TEST_CASE("a term that only harms gets next to no weight, and still forbids") {
  FactorGraph<double> graph(2, 2);
  graph.add_factor(graph.add_potential(Table({2, 2}, {0, 1, 1, infinity})), {0, 1});
  const WeightedEnergy energy(graph, {{.batches = {0}}});
  for (const Loss loss : {Loss::likelihood, Loss::margin}) {
    const LearnedWeights learned = learn_weights({{energy, Labels{{0, 1}}}}, {.loss = loss, .initial_weights = {3}});
    CHECK((learned.weights[0] > 0 && learned.weights[0] < 1e-6));
    CHECK(energy.at(learned.weights).energy(Labels{{1, 1}}) == infinity);
  }
}

TEST_CASE("learning names the example or the term that it refuses") {
  FactorGraph<float> graph(3, 2);
  graph.add_factor(graph.add_potential(Table({2, 2}, {0, 1, 1, infinity})), {0, 1});
  graph.set_unary(2, 1, infinity);
  const WeightedEnergy energy(graph, {{.batches = {0}}});
  const LabelledExample good{energy, Labels::Zero(3)};
  const auto learn = [&](const LabelledExample& second) { return learn_weights({good, second}); };
  CHECK_ERROR(InvalidInput, "example 1: its labels are forbidden by factor 0", learn({energy, Labels{{1, 1, 0}}}));
  CHECK_ERROR(InvalidInput, "example 1: its label 1 of variable 2 is forbidden", learn({energy, Labels{{0, 0, 1}}}));
  CHECK_ERROR(InvalidInput, "example 1: expected 3 labels", learn({energy, Labels::Zero(2)}));
  CHECK_ERROR(InvalidInput, "example 1: label 2 is out of range", learn({energy, Labels{{0, 2, 0}}}));
  CHECK_ERROR(InvalidInput, "example 1: it has 2 terms", learn({WeightedEnergy(graph, {{}, {}}), good.labels}));
  FactorGraph<double> wide(30, 2);
  wide.add_factor(wide.add_potential(Dice(1).deviations(Shape(30, 2), 2)), Dice(0).permutation(30));
  CHECK_ERROR(LimitExceeded, "example 1: factor 0",
              learn({WeightedEnergy(wide, {{.batches = {0}}}), Labels::Zero(30)}));
  CHECK_ERROR(InvalidInput, "at least 1 example", learn_weights({}));
  CHECK_ERROR(InvalidInput, "regularization", learn_weights({good}, {.regularization = -1}));
  CHECK_ERROR(InvalidInput, "1 initial weights", learn_weights({good}, {.initial_weights = {1, 1}}));

  CHECK_ERROR(InvalidInput, "term 0: batch 1 is out of range", WeightedEnergy(graph, {{.batches = {1}}}));
  CHECK_ERROR(InvalidInput, "term 1: batch 0 is named twice",
              WeightedEnergy(graph, {{.batches = {0}}, {.batches = {0}}}));
  CHECK_ERROR(InvalidInput, "term 0: unaries: expected 6", WeightedEnergy(graph, {{.unaries = {1, 2}}}));
  CHECK_ERROR(InvalidInput, "term 0: a unary is inf", WeightedEnergy(graph, {{.unaries = {0, 0, 0, 0, 0, infinity}}}));
  CHECK_ERROR(InvalidInput, "weight 0 must be", energy.at({-1}));
  CHECK_ERROR(InvalidInput, "expected 1 weights", energy.at({}));
}

TEST_CASE("learning keeps to its time and its iterations, and reports the best so far") {
  const Examples examples = sampled(grid_energy(1, 6, 2), {1, 1, 1}, 5, 1);
  for (const Loss loss : {Loss::likelihood, Loss::margin}) {
    for (const double seconds : {0.0, 0.05}) {
      detail::Run run(1, seconds, {}, 4e9, counting_clock);
      const LearnedWeights cut = detail::run_learn_weights(examples, {.loss = loss}, run);
      CHECK((cut.stop == Stop::time && cut.seconds <= 1.1 * seconds + 0.2 && cut.weights.size() == 3));
      CHECK((cut.status == Status::unreliable) == (cut.iterations == 0));
    }
    const LearnedWeights brief = learn_weights(examples, {.loss = loss, .max_iterations = 3, .threads = 1});
    CHECK((brief.stop == Stop::iterations && brief.iterations == 3));
    double heard = infinity;
    const auto until_third = [&](const Progress& now) {
      CHECK(now.energy <= heard);
      heard = now.energy;
      return now.iteration < 3;
    };
    const LearnedWeights stopped = learn_weights(examples, {.loss = loss, .threads = 2, .progress = until_third});
    CHECK(stopped.stop == Stop::interrupted);
    CHECK(stopped.weights == brief.weights);
    CHECK(stopped.objective == heard);
  }
}

}  // namespace quadrille::test::weight_learning
