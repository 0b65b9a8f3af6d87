// When the front doors call an estimate `approximate`, what they give as its error, and why they say that they stopped.
#include "quadrille/elimination/low_rank.hpp"
#include "quadrille/graph/evidence.hpp"
#include "quadrille/solve/detail/hard_constraints.hpp"
#include "quadrille/solve/detail/sum_estimates.hpp"
#include "quadrille/solve/sums.hpp"
#include "support/budgets.hpp"
#include "support/hard_models.hpp"
#include "support/shapes.hpp"
#include "support/table_models.hpp"

namespace quadrille::test::sum_support {

using Model = FactorGraph<double>;
using detail::SumEstimate;
using detail::SumMethod;

constexpr std::array front_doors = {detail::run_log_partition<double>, detail::run_marginals<double>};

/// With it, only the planned times count.
double standing_clock() { return 0; }

bool ran(const Partition& result, const char* method) { return std::ranges::count(result.methods, method) == 1; }

TEST_CASE("under hard constraints, that BP converged is no support") {
  // Z is 20!, and the Bethe estimate is e^7.6 times that.
  const Model permutations = all_different(20, 20);
  const double log_z = std::lgamma(21);
  const Partition bp = sum_product(permutations);
  REQUIRE((bp.status == Status::approximate && bp.stop == Stop::converged));
  REQUIRE(bp.log_z > log_z + 5);

  for (const auto solve : front_doors) {
    for (const double seconds : {0.03, 0.06, 0.12, 0.25}) {
      CAPTURE(seconds);
      detail::Run run(1, seconds, {}, 4e9, counting_clock);
      const Partition result = solve(permutations, {}, run);
      CHECK((result.status == Status::unreliable || std::abs(result.log_z - log_z) < std::numbers::ln10));
      CHECK((result.log_z_lower <= log_z && log_z <= result.log_z_upper));
      CHECK(result.stop == Stop::time);
    }
    detail::Run run(1, 1, {}, 4e5, counting_clock);
    const Partition alone = solve(permutations, {}, run);
    CHECK(alone.methods == std::vector<std::string>{"bp"});
    CHECK((alone.status == Status::unreliable && alone.marginals.empty()));
  }
}

TEST_CASE("a sum says that time stopped it, even if its last stage came to an end") {
  const Model cliques = potts_cliques(1, 40, 0.01);
  const Model image = shapes::smooth(30, 64);
  for (const auto solve : front_doors) {
    detail::Run first(1, 5, {}, 4e9, counting_clock);
    const Partition capped = solve(cliques, {.max_terms = 64}, first);
    CHECK((capped.status == Status::approximate && capped.seconds < 5));
    CHECK(capped.stop == Stop::time);

    detail::Run second(1, 0.4, {}, 4e9, counting_clock);
    const Partition alone = solve(image, {}, second);
    CHECK((alone.methods == std::vector<std::string>{"bp"} && alone.seconds < 0.4));
    CHECK(alone.stop == Stop::time);
  }
}

TEST_CASE("a large image with soft costs keeps its marginals, on its tables or without") {
  Model image = shapes::smooth(32, 8);
  observe(image, {{5, 1}});
  for (const double bytes : {4e9, 2e6}) {
    CAPTURE(bytes);
    detail::Run run(1, 0.5, {}, bytes, standing_clock);
    const Partition result = detail::run_marginals(image, {.max_terms = 16}, run);
    CHECK(ran(result, "wmb") == (bytes > 1e9));
    REQUIRE(result.status == Status::approximate);
    CHECK(result.indicative_error > 0);
    CHECK(result.marginals[5][1] == 1);
  }
}

TEST_CASE("the front doors take a wide grid by low-rank elimination, and stop once only rounding is left") {
  const Model wide = random_grid(1, 36, 36, 2);
  const Partition reference = low_rank_elimination(wide, {.rank = 12, .marginals = true});
  for (const auto solve : front_doors) {
    detail::Run run(1, 1.5, {}, 1e8, standing_clock);
    Partition result;
    CHECK(peak_bytes([&] { result = solve(wide, {}, run); }) < 1e8);
    CHECK((result.status == Status::approximate && result.stop == Stop::converged));
    CHECK((ran(result, "low-rank") && !ran(result, "fourier")));
    CHECK(result.indicative_error < 1e-8);
    CHECK((result.log_z_lower < result.log_z && result.log_z < result.log_z_upper));
    CHECK(std::abs(result.log_z - reference.log_z) <= reference.indicative_error);
    if (solve == front_doors[1]) check_marginals(result.marginals, reference.marginals, 1e-5);
  }
}

/// The verdict on some estimates of a model with 100 variables, between wide bounds unless others are given.
Partition judged(const std::vector<std::pair<SumMethod, SumEstimate>>& estimates, bool constrained, double lower = -50,
                 double upper = 50) {
  detail::SumEstimates all;
  for (const auto& [method, estimate] : estimates) all.set(method, estimate);
  Partition result;
  result.log_z_lower = lower;
  result.log_z_upper = upper;
  std::move(all).judge({.variables = 100, .cycles = 100, .constrained = constrained, .mean_field = lower}, result);
  return result;
}

TEST_CASE("an estimate needs narrow bounds, or an independent method or sweep") {
  const std::pair bp(SumMethod::bp, SumEstimate{.log_z = 10});
  const std::pair samples(SumMethod::sampling, SumEstimate{.log_z = 9.9, .error = 0.5});
  const std::pair fourier(SumMethod::fourier, SumEstimate{.log_z = 10.01, .error = 0.02});
  const std::pair checked(SumMethod::fourier, SumEstimate{.log_z = 10.01, .error = 0.02, .gap = 0.05});
  for (const auto& alone : {bp, samples, fourier}) {
    CHECK(judged({alone}, true).status == Status::unreliable);
    CHECK(judged({alone}, true, 9, 11).status == Status::approximate);
  }
  CHECK(judged({bp}, false).status == Status::unreliable);
  CHECK(judged({bp}, false, 9.8).status == Status::approximate);
  CHECK(judged({bp, fourier}, true).status == Status::unreliable);
  CHECK(judged({bp, fourier}, false).log_z == 10.01);
  CHECK(judged({bp, fourier}, false).status == Status::approximate);
  CHECK(judged({bp, samples}, true).status == Status::approximate);
  CHECK(judged({checked}, true).indicative_error == 0.02);
  CHECK(judged({checked}, true).status == Status::approximate);
  CHECK(judged({checked}, true, 15).status == Status::unreliable);
  CHECK(judged({checked, {SumMethod::low_rank, {.log_z = 11, .error = 0.04, .gap = 0.01}}}, true).log_z == 11);
  CHECK(judged({}, true, 9, 11).indicative_error == 1);
}

TEST_CASE("Fourier elimination counts a mode that its basis hides in its error") {
  // The two phases of a ferromagnet, of which a weak field makes one 20 times as likely as the other.
  Model magnet = potts_cliques(1, 30, 1);
  magnet.set_unary(0, 1, 3);
  const double log_z = clique_log_z(30, 1) + std::log((1 + std::exp(-3.0)) / 2);
  const Partition result = fourier_elimination(magnet, {.max_terms = 128, .basis = Basis::adapted});
  CHECK(result.status == Status::approximate);
  CHECK(std::abs(result.log_z - log_z) <= result.indicative_error);
  CHECK(result.indicative_error < 0.5);
}

struct NotAllZero {
  [[nodiscard]] static int arity() { return 17; }
  [[nodiscard]] static Label label_count(int /*position*/) { return 2; }
  [[nodiscard]] double operator()(std::span<const Label> labels) const {
    return std::ranges::find(labels, 1) == labels.end() ? infinity : 0;
  }
};

TEST_CASE("hard constraints are found in each kind of potential") {
  const auto constrains = [](const auto& potential, int arity, double weight = 1) {
    Model model(arity, 2);
    model.set_unary(0, 0, infinity);
    model.add_factor(model.add_potential(potential), Dice(1).permutation(arity), weight);
    detail::Run run;
    return detail::has_hard_constraints(model, run);
  };
  const std::vector<Label> ones(40, 1);
  for (const double cost : {3.0, infinity}) {
    const bool hard = cost == infinity;
    CHECK(constrains(Table({2, 2}, {0, cost, 0, 0}), 2) == hard);
    CHECK(!constrains(Table({2, 2}, {0, cost, 0, 0}), 2, 0));
    CHECK(constrains(Patterns(Shape(40, 2), ones, {cost}, 0), 40) == hard);
    CHECK(constrains(Patterns(Shape(40, 2), ones, {0.0}, cost), 40) == hard);
    CHECK(constrains(PnPotts(40, {0, 0}, cost), 40) == hard);
    std::vector<double> weights(80, 1);
    weights[7] = cost;
    CHECK(constrains(Mixture(Shape(40, 2), {0.0}, weights, infinity), 40) == hard);
  }
  CHECK(!constrains(Potts(2), 2));
  CHECK(constrains(NotAllZero(), 17));
}

}  // namespace quadrille::test::sum_support
