// One property suite over every kind of potential: messages and envelopes agree with the costs.
#include "support/catch.hpp"
#include "support/random_models.hpp"

namespace quadrille::test {
namespace {

template <detail::Semiring S>
std::vector<double> enumerated_messages(const PotentialView<double>& potential, double weight,
                                        const std::vector<double>& in) {
  const std::vector<std::size_t> starts = detail::label_starts(potential.shape());
  std::vector<double> out(in.size(), infinity);
  std::vector<Label> x(potential.arity(), 0);
  for (bool more = true; more; more = detail::next_labelling(x, potential.shape())) {
    for (std::size_t i = 0; i < x.size(); ++i) {
      double cost = weight * potential(x);
      for (std::size_t j = 0; j < x.size(); ++j) cost += j == i ? 0 : in[starts[j] + x[j]];
      out[starts[i] + x[i]] = S::merge(out[starts[i] + x[i]], cost);
    }
  }
  return out;
}

double envelope_cost(const Envelope& envelope, std::span<const Label> x) {
  double least = envelope.cap;
  for (const Envelope::Function& function : envelope.functions) {
    double cost = function.offset;
    for (const Envelope::Term& term : function.terms)
      cost += x[term.position] == term.label ? term.match : term.mismatch;
    least = std::min(least, cost);
  }
  return least;
}

/// A user's own potential that brings an envelope but no messages.
struct EnvelopeOnly : OpaquePotential {
  Envelope form;
  [[nodiscard]] Envelope envelope() const { return form; }
};

void check_properties(const PotentialView<double>& potential, Dice& dice) {
  INFO(potential.name());
  const std::vector<double> in = dice.costs(detail::check_shape(potential.shape()));
  const double weight = dice.chance(0.5) ? 1 : dice.uniform(0.1, 3);
  std::vector<double> out(in.size());
  potential.min_messages(weight, in, out);
  std::vector<double> expected = enumerated_messages<detail::MinSum>(potential, weight, in);
  for (std::size_t k = 0; k < in.size(); ++k) CHECK_CLOSE(out[k], expected[k]);
  potential.sum_messages(weight, in, out);
  expected = enumerated_messages<detail::SumProduct>(potential, weight, in);
  for (std::size_t k = 0; k < in.size(); ++k) CHECK_CLOSE(out[k], expected[k]);
  if (!potential.has_envelope()) return;
  const Envelope envelope = potential.envelope();
  std::vector<Label> x(potential.arity(), 0);
  for (bool more = true; more; more = detail::next_labelling(x, potential.shape())) {
    CHECK_CLOSE(envelope_cost(envelope, x), potential(x));
  }
}

}  // namespace

TEST_CASE("messages and envelopes of every potential match enumeration", "[properties]") {
  for (unsigned seed = 0; seed < model_count(3000); ++seed) {
    CAPTURE(seed);
    Dice dice(seed, 0.15);
    Shape shape(dice.between(1, 4));
    const Label most = shape.size() == 2 ? 9 : 3;
    for (Label& count : shape) count = seed % 5 < 3 && shape[0] > 0 ? shape[0] : dice.between(1, most);
    FactorGraph<double> graph;
    const PotentialId id = dice.add_potential(graph, shape);
    check_properties(graph.potential(id), dice);
    if (!graph.potential(id).has_envelope()) continue;
    const EnvelopeOnly own{{Table(shape, graph.potential(id).tabulate())}, graph.potential(id).envelope()};
    check_properties(graph.potential(graph.add_potential(own)), dice);
  }
}

TEST_CASE("potentials cost what their formulas say") {
  const auto at = [](const auto& potential, std::vector<Label> labels) { return potential(labels); };
  CHECK(at(Table({2, 3}, {1, 2, 3, 4, 5, 6}), {1, 0}) == 4);
  CHECK(at(Potts(4), {3, 0}) == 1);
  CHECK(at(Potts(4), {2, 2}) == 0);
  CHECK(at(TruncatedLinear(9, 2.5), {1, 3}) == 2);
  CHECK(at(TruncatedLinear(9, 2.5), {8, 3}) == 2.5);
  CHECK(at(TruncatedQuadratic(9, 5), {1, 3}) == 4);
  CHECK(at(TruncatedQuadratic(9, 5), {0, 3}) == 5);
  const Patterns patterns({2, 2}, {0, 0, 1, 0}, {9, -1}, 1);
  CHECK(at(patterns, {0, 0}) == 9);
  CHECK(at(patterns, {1, 0}) == -1);
  CHECK(at(patterns, {0, 1}) == 1);
  const Deviations deviations({2, 2}, {2, 3}, {0, 4, 0, 4, 5, 0, 5, 0}, 4);
  CHECK(at(deviations, {0, 0}) == 2);
  CHECK(at(deviations, {1, 1}) == 3);
  CHECK(at(deviations, {0, 1}) == 4);
  CHECK(at(PnPotts(3, {1, 2}, 7), {1, 1, 1}) == 2);
  CHECK(at(PnPotts(3, {1, 2}, 7), {1, 0, 1}) == 7);
  CHECK(at(PnPotts(3, {1, 2}, 7, 1.5), {1, 0, 1}) == 3.5);
}

TEST_CASE("many deviation functions evaluate as their envelope") {
  for (const int functions : {0, 15, 16, 17, 33}) {
    Dice dice(functions, 0.05);
    FactorGraph<double> graph;
    check_properties(graph.potential(graph.add_potential(dice.deviations({2, 3, 1, 4}, functions))), dice);
  }
}

TEST_CASE("a wide pattern list never becomes a table") {
  const Patterns ones(Shape(40, 2), std::vector<Label>(40, 1), {0}, 1);
  const std::vector<double> in(80, 0);
  std::vector<double> out(80);
  ones.sum_messages(1, in, out);
  CHECK_CLOSE(std::exp(-out[0]) + std::exp(-out[1]), 1 + (std::pow(2.0, 40) - 1) / std::numbers::e);
  ones.min_messages(1, in, out);
  CHECK(out[78] == 1);
  CHECK(out[79] == 0);
}

TEST_CASE("bad potentials are refused by cause and place") {
  const double nan = std::nan("");
  CHECK_ERROR(InvalidInput, "expected 6 values, but got 5", Table({2, 3}, {1, 2, 3, 4, 5}));
  CHECK_ERROR(InvalidInput, "expected 3 columns", Table({2, 3}, Eigen::ArrayXXd::Zero(3, 2)));
  CHECK_ERROR(InvalidInput, "entry 1 is NaN", Table({2}, {0, nan}));
  CHECK_ERROR(InvalidInput, "entry 0 is -inf", Table({2}, {-infinity, 0}));
  CHECK_ERROR(InvalidInput, "at least 1 label", Potts(0));
  CHECK_ERROR(LimitExceeded, "entries of one table", Table(Shape(40, 2), {0}));
  CHECK_ERROR(InvalidInput, "limit", TruncatedLinear(3, nan));
  CHECK_ERROR(InvalidInput, "patterns 0 and 2", Patterns({2, 2}, {0, 1, 1, 1, 0, 1}, {1, 2, 3}, 0));
  CHECK_ERROR(InvalidInput, "label 2 at position 1", Patterns({2, 2}, {0, 2}, {1}, 0));
  CHECK_ERROR(InvalidInput, "weight 1 of deviation function 0", Deviations({2}, {0}, {0, nan}));
  CHECK_ERROR(InvalidInput, "slope", PnPotts(3, {0, 0}, 1, -1));
}

}  // namespace quadrille::test
