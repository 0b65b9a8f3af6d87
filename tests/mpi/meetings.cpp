// No rank waits for ever for one that has failed, or that makes other calls.
#include "mpi/thread_ranks.hpp"

namespace quadrille::test::meetings {
namespace {

double sum_of_ranks(const mpi::Ranks& ranks) { return detail::InsideRanks::team(ranks).sum(ranks.rank()); }

}  // namespace

TEST_CASE("ranks return from nested calls of together") {
  const std::vector<double> sums = results_on_ranks<double>(4, [](const mpi::Ranks& ranks) {
    return ranks.together([&] { return sum_of_ranks(ranks) + ranks.together([&] { return sum_of_ranks(ranks); }); });
  });
  CHECK(sums == std::vector<double>(4, 12));
  CHECK(mpi::Ranks().together([] { return 3; }) == 3);
}

TEST_CASE("an error on one rank is thrown on all, wherever the others are") {
  for (int failing = 0; failing < 3; ++failing) {
    for (int place = 0; place < 5; ++place) {
      CAPTURE(failing, place);
      check_all_throw<LimitExceeded>(3, "too much", [&](const mpi::Ranks& ranks) {
        const auto step = [&](int here) {
          if (here == place && ranks.rank() == failing) throw LimitExceeded("too much");
          if (here < 4) (void)sum_of_ranks(ranks);
        };
        ranks.together([&] {
          step(0);
          ranks.together([&] {
            step(1);
            ranks.together([&] { step(2); });
          });
          step(3);
          step(4);
        });
      });
    }
  }
}

TEST_CASE("the first failing rank gives the cause, and the ranks go on afterwards") {
  const std::vector<std::string> said = results_on_ranks<std::string>(4, [](const mpi::Ranks& ranks) {
    const std::string cause = error_text<ParseError>([&] {
      ranks.together([&] {
        if (ranks.rank() == 1) throw ParseError("a:1: bad");
        if (ranks.rank() == 3) throw std::bad_alloc();
      });
    });
    return detail::text(cause, " ", ranks.together([&] { return sum_of_ranks(ranks); }));
  });
  CHECK(said ==
        std::vector<std::string>{"rank 1: a:1: bad 6", "a:1: bad 6", "rank 1: a:1: bad 6", "rank 1: a:1: bad 6"});
  check_all_throw<std::bad_alloc>(2, "bad_alloc", [](const mpi::Ranks& ranks) {
    ranks.together([&] {
      if (ranks.rank() == 1) throw std::bad_alloc();
    });
  });
}

TEST_CASE("ranks that make different calls are refused") {
  const std::vector<RankWork> strays = {
      [](const mpi::Ranks&) {}, [](const mpi::Ranks& ranks) { ranks.together([] {}); },
      [](const mpi::Ranks& ranks) {
        ranks.together([&] { (void)detail::InsideRanks::team(ranks).pass_on<int>(true, {}, 0); });
      }};
  for (const RankWork& stray : strays) {
    check_all_throw<InvalidInput>(3, "out of step", [&](const mpi::Ranks& ranks) {
      ranks.together(
          [&] { ranks.rank() == 1 ? stray(ranks) : (void)ranks.together([&] { return sum_of_ranks(ranks); }); });
    });
  }
}

TEST_CASE("bands divide a grid and its stencils, and refuse what they cannot") {
  const Grid whole(7, 3, 4);
  const Stencil stencil = whole.pairs({-2, 1, 0});
  const auto sites = results_on_ranks<std::size_t>(
      3, [&](const mpi::Ranks& ranks) { return mpi::Band(ranks, whole, 2).part_of(stencil).size(); });
  CHECK(sites[0] + sites[1] + sites[2] == stencil.size());
  const auto images = results_on_ranks<Image<Label>>(3, [&](const mpi::Ranks& ranks) {
    const mpi::Band band(ranks, whole, 2);
    Labels labels(band.grid().size());
    std::iota(labels.data(), labels.data() + labels.size(), 12 * band.top());
    return band.whole_image(labels);
  });
  for (const Image<Label>& image : images) {
    for (Label k = 0; k < whole.size(); ++k) CHECK(image(k) == k);
  }
  check_all_throw<InvalidInput>(4, "at most 3 ranks", [&](const mpi::Ranks& ranks) { mpi::Band(ranks, whole, 2); });
  CHECK_ERROR(InvalidInput, "overlap of 2", mpi::Band({}, whole).part_of(stencil));
  CHECK_ERROR(InvalidInput, "step 1", mpi::Band({}, whole).part_of(whole.windows({1, 2, 2}, 2)));
}

TEST_CASE("unequal bands of many labels are put together in their order") {
  const Grid whole(5, 20'000);
  const Labels numbers = Labels::LinSpaced(whole.size(), 0, whole.size() - 1);
  for (const Image<Label>& image : results_on_ranks<Image<Label>>(3, [&](const mpi::Ranks& ranks) {
         const mpi::Band band(ranks, whole);
         return band.whole_image(numbers.segment(whole(band.top(), 0), band.grid().size()));
       })) {
    CHECK(std::equal(numbers.begin(), numbers.end(), image.data()));
  }
}

}  // namespace quadrille::test::meetings
