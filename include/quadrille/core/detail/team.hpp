// Processes that solve one model together. Solvers see only this, and so need no MPI.
#pragma once

#include <array>
#include <cstring>
#include <initializer_list>
#include <span>
#include <type_traits>
#include <vector>

#include "quadrille/core/detail/budget.hpp"

namespace quadrille::detail {

using Packet = std::vector<std::byte>;

/// The ways in which the ranks talk. All ranks make the same calls in the same order. A call throws `Stopped` if some
/// rank has returned from the solver instead of making it.
class Channel {
 public:
  virtual ~Channel() = default;

  [[nodiscard]] virtual int rank() const = 0;
  [[nodiscard]] virtual int size() const = 0;
  /// What each rank gives, in their order.
  [[nodiscard]] virtual std::vector<Packet> gather(std::span<const std::byte> own) = 0;
  /// Sends to the ranks before and after this one, and returns what those two sent here.
  [[nodiscard]] virtual std::array<Packet, 2> trade(std::array<std::span<const std::byte>, 2> own) = 0;
};

/// One rank's place in a call of a solver. With no channel it is alone, and every member is trivial. Each rank gets the
/// same answer from each call, so solvers that branch only on such answers keep in step.
struct Team {
  Channel* channel = nullptr;
  /// Where each rank has its own graph: how many of its first variables are the last ones of the rank before it, and
  /// how many of its last are the first of the rank after it. The whole energy is the sum of the graphs' energies.
  std::array<Variable, 2> shared = {};
  /// There, all must stop after the same iteration. So the solver's run never ends, and this one has the caller's time
  /// limit and callback: see `proceed_together`.
  Run* limits = nullptr;

  [[nodiscard]] bool alone() const { return channel == nullptr; }
  [[nodiscard]] int rank() const { return alone() ? 0 : channel->rank(); }
  [[nodiscard]] int size() const { return alone() ? 1 : channel->size(); }
  /// Where the even share of `count` things starts for a rank; for `size()`, where the last ends.
  [[nodiscard]] std::int64_t share_start(std::int64_t count, int of_rank) const { return count * of_rank / size(); }

  template <class Item>
    requires std::is_trivially_copyable_v<Item>
  [[nodiscard]] std::vector<std::vector<Item>> gather(std::span<const Item> own) const {
    if (alone()) return {{own.begin(), own.end()}};
    std::vector<std::vector<Item>> all;
    all.reserve(size());
    for (const Packet& bytes : channel->gather(std::as_bytes(own))) all.push_back(items_of<Item>(bytes));
    return all;
  }

  /// Sends to the ranks before and after this one, and returns the `expected` numbers of items from those two.
  template <class Item>
    requires std::is_trivially_copyable_v<Item>
  [[nodiscard]] std::array<std::vector<Item>, 2> trade(std::array<std::span<const Item>, 2> own,
                                                       std::array<std::size_t, 2> expected) const {
    if (alone()) return {};
    const std::array<Packet, 2> theirs = channel->trade({std::as_bytes(own[0]), std::as_bytes(own[1])});
    require(theirs[0].size() == expected[0] * sizeof(Item) && theirs[1].size() == expected[1] * sizeof(Item),
            "two neighbouring ranks differ in the variables that they share");
    return {items_of<Item>(theirs[0]), items_of<Item>(theirs[1])};
  }

  /// The same in one direction: `forward` to the rank after this one, or else to the rank before.
  template <class Item>
  [[nodiscard]] std::vector<Item> pass_on(bool forward, std::span<const Item> own, std::size_t expected) const {
    const std::span<const Item> none;
    return std::move(forward ? trade<Item>({none, own}, {expected, 0})[0] : trade<Item>({own, none}, {0, expected})[1]);
  }

  /// Throws `InvalidInput` unless all ranks give the same numbers.
  void require_same(std::initializer_list<double> own, std::string_view what) const {
    if (alone()) return;
    const std::vector<std::vector<double>> all = gather<double>({own.begin(), own.size()});
    for (int other = 1; other < size(); ++other) {
      const bool same = all[other].size() == all[0].size() &&
                        std::memcmp(all[other].data(), all[0].data(), all[0].size() * sizeof(double)) == 0;
      require(same, "rank ", other, " and rank 0 were given different ", what);
    }
  }

  [[nodiscard]] double sum(double own) const {
    return reduce(own, [](double a, double b) { return a + b; });
  }
  [[nodiscard]] double largest(double own) const {
    return reduce(own, [](double a, double b) { return std::max(a, b); });
  }
  [[nodiscard]] bool any(bool own) const { return largest(own ? 1 : 0) > 0; }
  [[nodiscard]] Stop gravest(Stop own) const { return static_cast<Stop>(largest(static_cast<double>(own))); }

 private:
  template <class Item>
  [[nodiscard]] static std::vector<Item> items_of(const Packet& bytes) {
    std::vector<Item> items(bytes.size() / sizeof(Item));
    if (!items.empty()) std::memcpy(items.data(), bytes.data(), items.size() * sizeof(Item));
    return items;
  }

  /// In the order of the ranks, so that the rounding is the same each time.
  [[nodiscard]] double reduce(double own, double (*combine)(double, double)) const {
    if (alone()) return own;
    const std::vector<std::vector<double>> all = gather<double>({&own, 1});
    double total = all[0][0];
    for (int other = 1; other < size(); ++other) total = combine(total, all[other][0]);
    return total;
  }
};

/// Refuses more ranks than there are bands of `least_rows`.
inline void require_room(int ranks, int rows, int least_rows) {
  const int most = std::max(1, rows / least_rows);
  require(ranks <= most, "there is room for at most ", most, most > 1 ? " ranks" : " rank", ", not ", ranks,
          ": each needs ", least_rows, " of the ", rows, " rows");
}

/// The parts of a run are alone.
[[nodiscard]] inline const Team& team_of(const Run& run) {
  static constexpr Team alone;
  return run.team != nullptr ? *run.team : alone;
}

/// Whether any rank has less time left than that rank's `seconds`.
[[nodiscard]] inline bool lacks_time(const Run& run, double seconds) {
  const Team& team = team_of(run);
  return team.any((team.limits != nullptr ? *team.limits : run).seconds_left() < seconds);
}

/// `Run::proceed` at the end of an iteration. Where ranks have bands, it is true on all or on none, and says why not in
/// `report`.
[[nodiscard]] inline bool proceed_together(Run& run, const Progress& progress, Report& report) {
  const Team& team = team_of(run);
  if (team.limits == nullptr) return run.proceed(progress);
  Stop wish = Stop::converged;
  if (!team.limits->proceed(progress)) wish = team.limits->interrupted() ? Stop::interrupted : Stop::time;
  const Stop verdict = team.gravest(wish);
  if (verdict != Stop::converged) report.stop = verdict;
  return verdict == Stop::converged;
}

}  // namespace quadrille::detail
