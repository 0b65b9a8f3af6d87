// The sums and the solvers that eliminate, within their time and their memory.

#include "quadrille/solve/sums.hpp"
#include "support/budgets.hpp"
#include "support/shapes.hpp"
#include "support/table_models.hpp"

namespace quadrille::test::sum_budgets {

constexpr double allowance = 3 << 20;  // The first MiB of each kind of copy is free.

using Model = FactorGraph<double>;
using Method = std::function<Partition(const Model&, detail::Run&)>;

Partition log_z(const Model& model, detail::Run& run) { return detail::run_log_partition(model, {}, run); }
Partition spread(const Model& model, detail::Run& run) { return detail::run_marginals(model, {}, run); }

Partition within_seconds(double seconds, const Model& model, const Method& method) {
  detail::Run run(1, seconds, {}, 4e9, counting_clock);
  const Partition result = method(model, run);
  CHECK(result.seconds <= 1.1 * seconds + 0.2);
  return result;
}

std::string why_skipped(const Report& report, const std::string& method) {
  const auto found = std::ranges::find(report.skipped, method, &Skipped::method);
  return found == report.skipped.end() ? "none" : found->reason;
}

std::vector<std::pair<std::string, Method>> named_methods() {
  const auto with = [](auto solver, const auto& options) -> Method {
    return [=](const Model& model, detail::Run& run) { return solver(model, options, run); };
  };
  return {{"fourier", with(detail::run_fourier<double>, FourierOptions{.max_terms = 64})},
          {"fourier", with(detail::run_fourier<double>, FourierOptions{.max_terms = 16, .marginals = true})},
          {"mean-field", with(detail::run_weighted_mini_bucket<double>, MiniBucketOptions{.max_terms = 16})}};
}

TEST_CASE("a sum with many labels that cannot be had in time is unreliable, and on time") {
  Model chain = shapes::unconnected(20000, 256);
  chain.add_factors(shapes::differ, Grid(1, 20000).pairs({0, 1}), 2);
  for (const Model& model : {chain, shapes::smooth(60, 256)}) {
    for (const Method& method : {Method(log_z), Method(spread)}) {
      const Partition result = within_seconds(0.02, model, method);
      CHECK(result.status == Status::unreliable);
      CHECK(result.stop == Stop::time);
      CHECK(why_skipped(result, "exact") == "memory");
    }
  }
}

TEST_CASE("ten times the repeats of a factor take about ten times the work and the memory") {
  const auto cost_of = [](int repeats) {
    const Model model = shapes::repeated(repeats);
    Partition result;
    const double bytes = peak_bytes([&] { result = within_seconds(1, model, log_z); });
    CHECK(result.status == Status::exact);
    CHECK_CLOSE(result.log_z, enumerate(model).log_z);
    return std::pair(result.seconds, bytes);
  };
  const auto [seconds, bytes] = cost_of(10000);
  const auto [more_seconds, more_bytes] = cost_of(100000);
  CHECK(more_seconds <= 15 * seconds);
  CHECK(more_bytes <= 15 * bytes);
}

TEST_CASE("an interruption ends a sum at once, in every stage") {
  const Model glass = shapes::glass(60);
  auto methods = named_methods();
  methods.emplace_back("bp", log_z);
  for (const auto& [last_stage, method] : methods) {
    for (const std::string_view stage : {"simplify", "order", "wmb", last_stage.c_str()}) {
      CAPTURE(last_stage, stage);
      int readings = -1;
      const auto until = [&](const Progress& now) {
        readings = clock_readings;
        return now.stage != stage;
      };
      detail::Run run(1, infinity, until, 4e9, [] { return 60 * counting_clock(); });  // Every poll reports.
      const Partition result = method(glass, run);
      CHECK(result.stop == Stop::interrupted);
      CHECK(clock_readings - readings < 20);
    }
  }
}

TEST_CASE("the front doors for sums keep to their memory, and say what would do") {
  for (const Model& model : {shapes::chain(10000), shapes::glass(40), shapes::hubs(2000), shapes::patterns(600),
                             shapes::smooth(10, 32), shapes::dense(80), random_grid(1, 800, 5, 2)}) {
    for (const auto solve : {log_partition<Model>, marginals<Model>}) {
      const auto within = [&](double limit) {
        CAPTURE(model.variable_count(), limit);
        Partition result;
        int passes = 0;
        const auto soon = [&](const Progress& now) { return now.stage != "fourier" || ++passes < 8; };
        const SumOptions options{
            .max_terms = 64, .memory_limit = limit, .threads = 1, .time_limit = 5, .progress = soon};
        CHECK(peak_bytes([&] { result = solve(model, options); }) <= limit + allowance);
        CHECK(!result.methods.empty());
        for (const std::string& method : result.methods) CHECK(why_skipped(result, method) == "none");
      };
      try {
        (void)solve(model, {.memory_limit = 1000});
        FAIL("1000 bytes were accepted");
      } catch (const LimitExceeded& error) {
        const std::string message = error.what();
        within(std::stod(message.substr(message.find("answer: ") + 8)) * (1 << 30));
      }
      within(1.2e7);
    }
  }
}

TEST_CASE("named solvers count their copies of the model") {
  const Model glass = shapes::glass(80);
  for (const auto& [name, method] : named_methods()) {
    int answers = 0;
    for (const double limit : {4e6, 1.3e7, 2.4e7, 6e7}) {
      CAPTURE(name, limit);
      int passes = 0;
      const auto soon = [&](const Progress& now) { return now.stage != "fourier" || ++passes < 8; };
      bool refused = false;
      const double peak = peak_bytes([&] {
        try {
          detail::Run run(1, infinity, soon, limit);
          answers += method(glass, run).log_z_upper < infinity ? 1 : 0;
        } catch (const LimitExceeded&) {
          refused = true;
        }
      });
      CHECK(peak <= limit + allowance);
      if (limit < 5e6) CHECK((refused && peak < 1e5));
    }
    CHECK(answers > 0);
  }
}

TEST_CASE("the front doors name the methods that they leave out") {
  const Model cliques = potts_cliques(1, 40, 0.01);
  const Partition estimate = log_partition(cliques, {.max_terms = 64});
  CHECK(estimate.status == Status::approximate);
  CHECK(why_skipped(estimate, "exact") == "time");
  CHECK(why_skipped(estimate, "fourier") == "none");

  const Partition image = log_partition(shapes::smooth(10, 64), {.memory_limit = 2e6});
  CHECK(image.methods == std::vector<std::string>{"bp"});
  CHECK(why_skipped(image, "exact") == "memory");
  CHECK(log_partition(shapes::chain(100)).skipped.empty());
}

TEST_CASE("a sum keeps its estimate when the system refuses a later stage its memory") {
  const Model cliques = potts_cliques(1, 40, 0.01);
  Partition result;
  const auto solve = [&] { result = log_partition(cliques, {.max_terms = 128, .threads = 1, .time_limit = 60}); };
  const double peak = peak_bytes(solve);
  for (const double share : {0.5, 0.7, 0.95}) {
    CAPTURE(share);
    with_heap_limit(share * peak, solve);
    CHECK(result.status == Status::approximate);
    CHECK(std::abs(result.log_z - clique_log_z(40, 0.01)) < 0.5);
  }
}

}  // namespace quadrille::test::sum_budgets
