// Ranks that each have the whole model, and take a share of the work: slices of an elimination, or parts of an image.
#include "learn/textures.hpp"
#include "mpi/thread_ranks.hpp"
#include "support/budgets.hpp"
#include "support/solvers.hpp"

namespace quadrille::test::shares {
namespace {

/// Random tables between all pairs of some variables: every message spans the last ones.
FactorGraph<double> dense_model(unsigned seed, int variables, double forbidden = 0) {
  Dice dice(seed, forbidden);
  FactorGraph<double> graph;
  for (Variable v = 0; v < variables; ++v) {
    graph.add_variable(v % 6 == 5 ? 3 : 2);
    for (Variable u = 0; u < v; ++u)
      graph.add_factor(graph.add_potential(dice.table({graph.label_count(v), graph.label_count(u)})), {v, u}, 0.25);
  }
  return graph;
}

void check_on_ranks(int count, const FactorGraph<double>& model, const Truth& truth, const ExactOptions& options) {
  for (const Partition& sum : results_on_ranks<Partition>(
           count, [&](const mpi::Ranks& ranks) { return mpi::exact_partition(ranks, model, options); })) {
    CHECK(detail::is_proved(sum));
    CHECK(sum.marginals.size() == (options.marginals ? truth.marginals.size() : 0));
    check_claims(model, sum, truth);
  }
  for (const Solution& best : results_on_ranks<Solution>(
           count, [&](const mpi::Ranks& ranks) { return mpi::exact_minimum(ranks, model, options); })) {
    CHECK(detail::is_proved(best));
    check_claims(model, best, truth);
  }
}

}  // namespace

TEST_CASE("ranks share the slices of small models") {
  for (unsigned seed = 0; seed < model_count(30); ++seed) {
    CAPTURE(seed);
    const FactorGraph<double> model = seed % 2 == 0 ? varied_model(seed) : dense_model(seed, 7, 0.03);
    check_on_ranks(2 + static_cast<int>(seed % 3), model, enumerate(model),
                   {.marginals = seed % 4 < 2, .simplify = seed % 5 < 2, .conditioning = true, .memory_limit = 200});
  }
}

TEST_CASE("ranks cut a model into slices, so that each does a share of the operations") {
  const FactorGraph<double> model = dense_model(1, 20);
  const double operations = elimination_order(model).operations;
  ExactOptions options{.max_operations = 0.45 * operations};
  CHECK_ERROR(LimitExceeded, "operations", exact_partition(model, options));
  const Partition sum = exact_partition(model, {.marginals = true});
  const auto shared = results_on_ranks<Partition>(
      4, [&](const mpi::Ranks& ranks) { return mpi::exact_partition(ranks, model, options); });
  CHECK_CLOSE(shared[3].log_z, sum.log_z, 1e-12);
  const Solution best = exact_minimum(model);
  check_on_ranks(3, model, {best.energy, best.labels, sum.log_z, sum.marginals}, {.marginals = true});
}

TEST_CASE("threads take slices side by side, within the memory, and change no digit") {
  constexpr Variable half = 18;  // Each variable of one half is joined to all of the other.
  constexpr double bytes = 1 << 21;
  Dice dice(3);
  FactorGraph<double> model(std::int64_t{2} * half, 2);
  for (Variable k = 0; k < half * half; ++k)
    model.add_factor(model.add_potential(dice.table({2, 2})), {k / half, half + k % half}, 0.25);
  CHECK_ERROR(LimitExceeded, "budget", exact_partition(model, {.memory_limit = bytes}));
  const auto options = [](int threads) {
    return ExactOptions{.marginals = true, .conditioning = true, .memory_limit = bytes, .threads = threads};
  };
  const Partition alone = exact_partition(model, options(1));
  CHECK_CLOSE(alone.log_z, exact_partition(model).log_z, 1e-12);
  const Solution best = exact_minimum(model, options(1));
  const auto log_z = [&](int threads) {
    return exact_partition(model, {.conditioning = true, .memory_limit = bytes, .threads = threads}).log_z;
  };
  CHECK(log_z(2) == log_z(1));
  for (const int threads : {2, 3}) {
    Partition sum;
    CHECK(peak_bytes([&] { sum = exact_partition(model, options(threads)); }) < bytes + (1 << 21));
    CHECK((sum.log_z == alone.log_z && sum.marginals == alone.marginals));
    CHECK((exact_minimum(model, options(threads)).labels == best.labels).all());
  }
}

TEST_CASE("an elimination that one rank stops is unreliable on all, and different graphs are refused") {
  const FactorGraph<double> model = dense_model(1, 20);
  for (const std::string_view stage : {"order", "exact"}) {
    for (const Partition& sum : results_on_ranks<Partition>(3, [&](const mpi::Ranks& ranks) {
           const auto callback = [&](const Progress& progress) { return ranks.rank() != 2 || progress.stage != stage; };
           return mpi::exact_partition(
               ranks, model,
               {.time_limit = stage == "order" && ranks.rank() == 2 ? 0 : infinity, .progress = callback});
         })) {
      CHECK((sum.status == Status::unreliable && sum.stop == (stage == "order" ? Stop::time : Stop::interrupted)));
    }
  }
  check_all_throw<InvalidInput>(2, "different graphs", [](const mpi::Ranks& ranks) {
    (void)mpi::exact_minimum(ranks, dense_model(1, 5 + ranks.rank()));
  });
}

TEST_CASE("ranks restore an image as one process does") {
  for (const PriorKind kind : {PriorKind::mixture, PriorKind::envelope}) {
    CAPTURE(to_string(kind));
    const TexturePrior prior =
        learn_texture(weave(36, 48, 2), {.noise = 0.5, .kind = kind, .patch = 6, .patterns = 40}).prior;
    Image<Label> noisy = add_noise(kind == PriorKind::mixture ? weave(70, 50, 2) : weave(20, 1100, 2), 2, 0.5);
    noisy.block(6, 10, kind == PriorKind::mixture ? 30 : 9, 20) = missing_pixel;
    const Restoration alone = restore_texture(prior, noisy);
    for (const Restoration& shared : results_on_ranks<Restoration>(
             3, [&](const mpi::Ranks& ranks) { return mpi::restore_texture(ranks, prior, noisy, {.threads = 1}); })) {
      CHECK((shared.image == alone.image).all());
      CHECK_CLOSE(shared.energy, alone.energy, 1e-6);
    }
    for (const Restoration& stopped : results_on_ranks<Restoration>(2, [&](const mpi::Ranks& ranks) {
           return mpi::restore_texture(ranks, prior, noisy,
                                       {.progress = [&](const Progress&) { return ranks.rank() == 0; }});
         })) {
      CHECK((stopped.stop == Stop::interrupted && stopped.image.size() == noisy.size()));
    }
    check_all_throw<InvalidInput>(4, "at most 3 ranks", [&](const mpi::Ranks& ranks) {
      (void)mpi::restore_texture(ranks, prior, Image<Label>(noisy.topRows(20)));
    });
  }
}

}  // namespace quadrille::test::shares
