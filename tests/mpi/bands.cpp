// Belief propagation and TRW-S on the bands of a grid, against enumeration and against one process.
#include "mpi/thread_ranks.hpp"
#include "support/solvers.hpp"

namespace quadrille::test::bands {
namespace {

using BandSolver = std::function<Solution(const mpi::Band&)>;

/// The result that all ranks must share, with the whole grid's labels.
Solution whole_solution(int count, const Grid& whole, int overlap, const BandSolver& solve) {
  const std::vector<Solution> all = results_on_ranks<Solution>(count, [&](const mpi::Ranks& ranks) {
    const mpi::Band band(ranks, whole, overlap);
    Solution found = solve(band);
    if (found.labels.size() == 0) return found;
    const Image<Label> image = band.whole_image(found.labels);
    found.labels.resize(image.size());
    std::copy_n(image.data(), image.size(), found.labels.data());
    return found;
  });
  for (const Solution& other : all) {
    CHECK((other.status == all[0].status && other.stop == all[0].stop && other.iterations == all[0].iterations));
    CHECK((other.energy == all[0].energy && other.lower_bound == all[0].lower_bound));
  }
  return all[0];
}

/// Factors of every kind, each within `overlap + 1` rows.
template <Cost T>
FactorGraph<T> local_model(unsigned seed, const Grid& grid, int overlap) {
  FactorGraph<T> graph = random_model<T>(seed, {.variables = grid.size(), .factors = 0, .forbidden = 0.04});
  Dice dice(seed, 0.04);
  const int window = (overlap + 1) * grid.columns();
  for (int f = 0; f < 9; ++f) {
    const Variable corner = dice.between(0, grid.rows() - overlap - 1) * grid.columns();
    std::vector<Variable> scope = dice.permutation(window);
    scope.resize(dice.between(2, 3));
    Shape shape;
    for (Variable& v : scope) shape.push_back(graph.label_count(v += corner));
    graph.add_factor(dice.add_potential(graph, shape), scope, dice.weight());
  }
  return graph;
}

/// The factors that start in a band's own rows, and the unaries of those.
template <Cost T>
FactorGraph<T> part_in(const mpi::Band& band, const FactorGraph<T>& whole) {
  const Variable first = band.top() * band.grid().columns();
  const Variable own = band.own_rows() * band.grid().columns();
  FactorGraph<T> graph;
  if (first == 0) graph.add_constant(whole.constant());
  for (Variable v = 0; v < band.grid().size(); ++v) {
    graph.add_variable(whole.label_count(first + v));
    for (Label l = 0; l < graph.label_count(v) && v < own; ++l) graph.set_unary(v, l, whole.unary(first + v, l));
  }
  whole.for_each_factor([&](const Factor<T>& factor) {
    std::vector<Variable> scope(factor.scope.begin(), factor.scope.end());
    for (Variable& v : scope) v -= first;
    const Variable lowest = std::ranges::min(scope);
    if (lowest >= 0 && lowest < own) graph.add_factor(graph.add_potential(factor.potential), scope, factor.weight);
  });
  return graph;
}

/// Noisy blocks of labels under truncated distances.
struct Scene {
  Grid whole;
  Label labels = 8;
  std::vector<std::vector<int>> shifts = {{0, 1}, {1, 0}};
  bool whole_costs = true;
  bool with_values = false;  // Each column has candidates of its own.
  int overlap = 1;

  [[nodiscard]] FactorGraph<float> graph(const mpi::Band& band) const {
    const int row_size = whole.size() / whole.extents()[0];
    FactorGraph<float> graph;
    for (Variable v = 0; v < band.grid().size(); ++v) {
      const Variable site = band.top() * row_size + v;
      std::vector<double> values(labels);
      std::iota(values.begin(), values.end(), site % 3);
      with_values ? graph.add_variable(Candidates(values)) : graph.add_variable(labels);
      if (v >= band.own_rows() * row_size) continue;
      std::minstd_rand noise(site * 7919U + 1);
      noise.discard(3);
      const int truth = (site / row_size / 7 + site % whole.columns() / 5) % labels;
      for (Label l = 0; l < labels; ++l)
        graph.set_unary(v, l, 4 * std::min(2, std::abs(l - truth)) + (whole_costs ? 1 : 0.937) * (noise() % 24));
    }
    const PotentialId jump = graph.add_potential(TruncatedLinear(labels, 2));
    for (const std::vector<int>& shift : shifts)
      graph.add_factors(jump, band.part_of(whole.pairs(shift)),
                        (whole_costs ? 8 : 7.3) / static_cast<double>(shifts.size()));
    return graph;
  }

  [[nodiscard]] Solution trws(int count, const TrwsOptions& options) const {
    return whole_solution(count, whole, overlap,
                          [&](const mpi::Band& band) { return mpi::trws(band, graph(band), options); });
  }
};

template <Cost T>
void check_small_models() {
  int proved = 0;
  int proved_alone = 0;
  for (unsigned seed = 0; seed < model_count(60); ++seed) {
    const Grid grid(4, 2);
    const int overlap = seed % 5 == 0 ? 2 : 1;
    const int count = overlap == 2 ? 2 : 2 + static_cast<int>(seed / 2 % 3);
    CAPTURE(seed, count);
    const FactorGraph<T> model = local_model<T>(seed, grid, overlap);
    const Truth truth = enumerate(model);
    const Labels start = seed % 7 == 0 ? truth.labels : Labels();
    for (const bool bp : {false, true}) {
      const Solution found = whole_solution(count, grid, overlap, [&](const mpi::Band& band) {
        Labels own(start.size() > 0 ? band.grid().size() : 0);
        if (start.size() > 0) std::copy_n(start.data() + 2 * band.top(), own.size(), own.data());
        const int most = seed % 4 == 1 ? static_cast<int>(seed % 3) : 30;
        return bp ? mpi::belief_propagation(band, part_in(band, model), {.max_iterations = most, .initial_labels = own})
                  : mpi::trws(band, part_in(band, model), {.max_iterations = most, .initial_labels = own});
      });
      check_claims(model, found, truth);
      if (start.size() > 0) CHECK_CLOSE(found.energy, truth.energy);
      proved += !bp && seed % 4 != 1 && detail::is_proved(found) ? 1 : 0;
    }
    proved_alone += seed % 4 != 1 && detail::is_proved(trws(model, {.max_iterations = 30})) ? 1 : 0;
  }
  CHECK(proved >= 0.8 * proved_alone);
}

}  // namespace

TEST_CASE("bands claim nothing false of small models") {
  check_small_models<float>();
  check_small_models<double>();
}

TEST_CASE("the bound of narrow messages holds across bands after every iteration") {
  for (int seed = 0; seed < 16; ++seed) {
    CAPTURE(seed);
    Scene scene{Grid(4, 2 + seed % 2), 2 + (seed % 2 == 0 ? 1 : 0)};
    scene.whole_costs = seed / 2 % 2 == 0;
    scene.with_values = seed / 4 % 2 == 1;
    if (seed >= 8) scene.shifts = {{0, 1}, {1, 0}, {1, 1}, {1, -1}};
    const FactorGraph<float> model = scene.graph(mpi::Band({}, scene.whole));
    const Truth truth = enumerate(model);
    for (const int most : {0, 1, 2, 3, 20})
      check_claims(model, scene.trws(2 + seed % 3, {.max_iterations = most, .precision = Precision::narrow}), truth);
  }
}

TEST_CASE("TRW-S on bands is as good as in one process") {
  std::vector<Scene> scenes(6, Scene{Grid(64, 24)});
  scenes[1].whole_costs = false;
  scenes[2].shifts = {{0, 1}, {1, 0}, {1, 1}, {1, -1}};
  scenes[3].with_values = true;
  scenes[4].overlap = 2;
  scenes[5].whole = Grid(24, 8, 8);
  scenes[5].shifts = {{0, 0, 1}, {0, 1, 0}, {1, 0, 0}};
  for (std::size_t k = 0; k < scenes.size(); ++k) {
    const FactorGraph<float> model = scenes[k].graph(mpi::Band({}, scenes[k].whole));
    for (const Precision precision : {Precision::full, Precision::narrow}) {
      CAPTURE(k, precision);
      const TrwsOptions options{.max_iterations = 40, .threads = 1, .precision = precision};
      const Solution alone = trws(model, options);
      const Solution shared = scenes[k].trws(4, options);
      CHECK_CLOSE(shared.energy, model.energy(shared.labels));
      CHECK_CLOSE(shared.energy, alone.energy, 1e-3);
      CHECK_CLOSE(shared.lower_bound, alone.lower_bound, 1e-3);
      CHECK(shared.lower_bound <= alone.energy);
      if (k > 1) continue;
      const Solution again = scenes[k].trws(4, {.max_iterations = 40, .threads = 2, .precision = precision});
      CHECK((again.lower_bound == shared.lower_bound && (again.labels == shared.labels).all()));
    }
  }
}

TEST_CASE("TRW-S carries the choice among equal labellings across bands") {
  const Grid grid(9, 4);
  const Solution found = whole_solution(3, grid, 1, [&](const mpi::Band& band) {
    FactorGraph<double> graph(band.grid().size(), 2);
    const PotentialId differ = graph.add_potential(Table({2, 2}, {infinity, 0, 0, infinity}));
    graph.add_factors(differ, band.part_of(grid.pairs({0, 1})));
    graph.add_factors(differ, band.part_of(grid.pairs({1, 0})));
    return mpi::trws(band, graph);
  });
  CHECK(found.status == Status::exact);
}

TEST_CASE("belief propagation on bands finds a texture of patches as one process does") {
  const Grid grid(40, 24);
  const auto graph_of = [&](const mpi::Band& band) {
    FactorGraph<float> graph(band.grid().size(), 2);
    for (Variable v = 0; v < band.own_rows() * 24; ++v) {
      const Variable site = band.top() * 24 + v;
      const bool flipped = (site * 2654435761U >> 16) % 5 == 0;
      graph.set_unary(v, (site / 24 / 2 % 2 == 0) != flipped ? 1 : 0, 1);
    }
    std::vector<double> weights;
    for (int phase = 0; phase < 4; ++phase) {
      for (int k = 0; k < 32; ++k) weights.push_back(k % 2 == (k / 8 + phase) / 2 % 2 ? 0 : 0.125);
    }
    const Deviations bars(Shape(16, 2), std::vector<double>(4, 0), weights, 1);
    graph.add_factors(graph.add_potential(bars), band.part_of(grid.windows(4, 4)));
    return graph;
  };
  const FactorGraph<float> model = graph_of(mpi::Band({}, grid, 3));
  for (const Precision precision : {Precision::full, Precision::narrow}) {
    const BpOptions options{.max_iterations = 20, .threads = 1, .precision = precision};
    const Solution shared = whole_solution(
        4, grid, 3, [&](const mpi::Band& band) { return mpi::belief_propagation(band, graph_of(band), options); });
    CHECK_CLOSE(shared.energy, model.energy(shared.labels));
    CHECK_CLOSE(shared.energy, belief_propagation(model, options).energy, 1e-3);
  }
}

TEST_CASE("one rank's callback, clock or error ends the iterations of all") {
  const Scene scene{Grid(24, 12), 8, {{0, 1}, {1, 0}, {1, 1}}, false};
  for (const bool bp : {false, true}) {
    CAPTURE(bp);
    const auto solve = [&](const mpi::Band& band, double seconds, const ProgressCallback& callback, double bytes) {
      const bool odd = band.ranks().rank() == 1;
      const auto options = [&]<class Options>(Options chosen) {
        if (odd) std::tie(chosen.time_limit, chosen.progress, chosen.memory_limit) = std::tie(seconds, callback, bytes);
        return chosen;
      };
      return bp ? mpi::belief_propagation(band, scene.graph(band), options(BpOptions()))
                : mpi::trws(band, scene.graph(band), options(TrwsOptions()));
    };
    const Solution stopped = whole_solution(3, scene.whole, 1, [&](const mpi::Band& band) {
      return solve(band, infinity, [](const Progress& progress) { return progress.iteration < 2; }, infinity);
    });
    CHECK((stopped.stop == Stop::interrupted && stopped.iterations == 2 && stopped.status == Status::approximate));
    const Solution late =
        whole_solution(3, scene.whole, 1, [&](const mpi::Band& band) { return solve(band, 0, {}, infinity); });
    CHECK((late.stop == Stop::time && late.iterations == 1 && late.status == Status::approximate));
    check_all_throw<Error>(3, "enough", [&](const mpi::Ranks& ranks) {
      solve(mpi::Band(ranks, scene.whole), infinity, [](const Progress&) -> bool { throw Error("enough"); }, infinity);
    });
    check_all_throw<LimitExceeded>(
        3, "memory", [&](const mpi::Ranks& ranks) { solve(mpi::Band(ranks, scene.whole), infinity, {}, 100); });
  }
}

TEST_CASE("bands that do not fit together are refused on all ranks") {
  const Grid grid(6, 3);
  const auto solve = [&](const mpi::Ranks& ranks, Variable more, Label labels, int iterations) {
    const mpi::Band band(ranks, grid);
    const bool odd = ranks.rank() == 1;
    const FactorGraph<float> graph(band.grid().size() + (odd ? more : 0), odd ? labels : 2);
    (void)mpi::trws(band, graph, {.max_iterations = odd ? iterations : 5});
  };
  check_all_throw<InvalidInput>(2, "the band has", [&](const mpi::Ranks& ranks) { solve(ranks, 1, 2, 5); });
  check_all_throw<InvalidInput>(2, "label count", [&](const mpi::Ranks& ranks) { solve(ranks, 0, 3, 5); });
  check_all_throw<InvalidInput>(2, "different options", [&](const mpi::Ranks& ranks) { solve(ranks, 0, 2, 6); });
}

}  // namespace quadrille::test::bands
