// Processes that solve one model together. Solvers see only this, and so need no MPI.
#pragma once

#include <array>
#include <cstring>
#include <span>
#include <type_traits>
#include <vector>

#include "quadrille/core/detail/budget.hpp"

namespace quadrille::detail {

using Bytes = std::vector<std::byte>;

/// The ways in which the ranks talk. All ranks make the same calls in the same order. A call throws `Stopped` if some
/// rank has returned from the solver instead of making it.
class Channel {
 public:
  virtual ~Channel() = default;

  [[nodiscard]] virtual int rank() const = 0;
  [[nodiscard]] virtual int size() const = 0;
  /// What each rank gives, in their order.
  [[nodiscard]] virtual std::vector<Bytes> gather(std::span<const std::byte> own) = 0;
  /// Sends to the ranks before and after this one, and returns what those two sent here.
  [[nodiscard]] virtual std::array<Bytes, 2> trade(std::array<std::span<const std::byte>, 2> own) = 0;
};

/// One rank's place in a call of a solver. With no channel it is alone, and every member is trivial. Each rank gets the
/// same answer from each call, so solvers that branch only on such answers keep in step.
struct Team {
  Channel* channel = nullptr;
  /// Where each rank has its own graph: how many of its first variables are the last ones of the rank before it, and
  /// how many of its last are the first of the rank after it. The whole energy is the sum of the graphs' energies.
  std::array<Variable, 2> shared = {};
  /// Why this rank would like to stop. The run of an iterative solver does not end by itself, but by a `vote`.
  Stop wish = Stop::converged;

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
    for (const Bytes& bytes : channel->gather(std::as_bytes(own))) all.push_back(items_of<Item>(bytes));
    return all;
  }

  /// Each neighbour must send as many items as it gets.
  template <class Item>
    requires std::is_trivially_copyable_v<Item>
  [[nodiscard]] std::array<std::vector<Item>, 2> trade(std::span<const Item> before,
                                                       std::span<const Item> after) const {
    if (alone()) return {};
    const std::array<Bytes, 2> theirs = channel->trade({std::as_bytes(before), std::as_bytes(after)});
    require(theirs[0].size() == before.size_bytes() && theirs[1].size() == after.size_bytes(), "rank ", rank(),
            " and a neighbour differ in the label counts of the variables that they share, or in their graphs' types");
    return {items_of<Item>(theirs[0]), items_of<Item>(theirs[1])};
  }

  [[nodiscard]] double sum(double own) const {
    return reduce(own, [](double a, double b) { return a + b; });
  }
  [[nodiscard]] double largest(double own) const {
    return reduce(own, [](double a, double b) { return std::max(a, b); });
  }
  [[nodiscard]] bool any(bool own) const { return largest(own ? 1 : 0) > 0; }
  [[nodiscard]] Stop gravest(Stop own) const { return static_cast<Stop>(largest(static_cast<double>(own))); }
  /// `Stop::converged` if all would go on.
  [[nodiscard]] Stop vote() const { return gravest(wish); }

 private:
  template <class Item>
  [[nodiscard]] static std::vector<Item> items_of(const Bytes& bytes) {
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

}  // namespace quadrille::detail
