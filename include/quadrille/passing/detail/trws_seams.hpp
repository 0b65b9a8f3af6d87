// TRW-S across the rows that two ranks share.
//
// Each of the two has a copy of a shared variable, and an edge between the copies asks them to agree. A pass treats its
// own end of that edge like any other. All ranks go forward at once, and then backward, so a message that crosses
// arrives one pass later than it would in one process. Fixed points are the same.
//
// The bound of a backward pass holds for the earlier rank's energy plus the message h' that it had from the later one,
// and for the later rank's energy less the message h that it has just sent. So the two bounds and the least entry of
// h - h' add up to a bound on the whole energy.
#pragma once

#include "quadrille/core/detail/team.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// One end of an edge to another rank.
struct SeamEnd {
  Variable variable;
  Label labels;
  std::size_t start;  ///< Of its row in the messages.
  int chains = 1;     ///< It stands for so many equal edges, of which a pass serves only one.
};

/// To the rank before this one, and to the rank after. Each list is in the order of its variables.
using SeamEnds = std::array<std::vector<SeamEnd>, 2>;

/// Costs for the shared variables that cancel those which the neighbours have, or forbid an impossible label in both.
/// With them in place of the edges between copies, each rank can bound its own energy, and those bounds add up.
struct SeamCosts {
  std::array<Variable, 2> first = {};
  std::array<std::vector<std::vector<double>>, 2> rows;

  void add_to(Variable v, double* costs) const {
    for (const int side : {0, 1}) {
      if (v < first[side] || v - first[side] >= std::ssize(rows[side])) continue;
      for (const double cost : rows[side][v - first[side]]) *costs++ += cost;
    }
  }
};

/// The latest messages in both directions. They travel as `Entry`: bytes, or doubles.
template <class Entry>
class TrwsSeams {
 public:
  TrwsSeams() = default;
  /// All messages are 0.
  explicit TrwsSeams(SeamEnds ends) : ends_(std::move(ends)) {
    for (const int side : {0, 1}) {
      std::size_t entries = 0;
      for (const SeamEnd& end : ends_[side]) entries += end.labels;
      sent_[side].resize(entries);
      received_[side].resize(entries);
    }
  }

  /// Sends on what a pass has left in the rows ahead, and leaves each row with the message that comes in. Returns what
  /// to add to the bound of that pass.
  template <class Stored>
  double trade(const Team& team, bool forward, Stored* messages) {
    if (team.alone()) return 0;
    const int ahead = forward ? 1 : 0;
    std::size_t k = 0;
    for (const SeamEnd& end : ends_[ahead]) {
      for (Stored& stored : std::span(messages + end.start, end.labels)) {
        sent_[ahead][k] = on_all_chains(stored, received_[ahead][k], end.chains);
        stored = static_cast<Stored>(received_[ahead][k++]);
      }
    }
    std::vector<Entry>& latest = received_[1 - ahead];
    const std::vector<Entry> before = std::exchange(latest, team.pass_on<Entry>(forward, sent_[ahead], latest.size()));
    double correction = 0;
    k = 0;
    for (const SeamEnd& end : ends_[1 - ahead]) {
      std::copy_n(&latest[k], end.labels, messages + end.start);
      correction += least_change(&before[k], &latest[k], end.labels);
      k += end.labels;
    }
    return correction;
  }

  /// Half of each edge's belief goes to either end. At a fixed point both then have their least cost at the same
  /// labels, and nothing is lost. An entry of 1 is a cost of `unit`.
  [[nodiscard]] SeamCosts split(double unit) const {
    SeamCosts costs;
    for (const int side : {0, 1}) {
      if (ends_[side].empty()) continue;
      costs.first[side] = ends_[side].front().variable;
      costs.rows[side].resize(ends_[side].back().variable - costs.first[side] + 1);
      std::size_t k = 0;
      for (const SeamEnd& end : ends_[side]) {
        std::vector<double>& row = costs.rows[side][end.variable - costs.first[side]];
        row.resize(end.labels);
        for (Label l = 0; l < end.labels; ++l, ++k) {
          const double half = 0.5 * received_[side][k] - 0.5 * sent_[side][k];
          row[l] += std::isfinite(half) ? unit * half : infinity;
        }
      }
    }
    return costs;
  }

  /// Makes the rows to the rank before this one say that each variable must have its `wanted` label; or, with none,
  /// gives them their messages back.
  template <class Stored>
  void insist_on(std::span<const Label> wanted, Stored* messages) const {
    using Limits = std::numeric_limits<Stored>;
    constexpr Stored forbidden = Limits::has_infinity ? Limits::infinity() : Limits::max();
    std::size_t k = 0;
    for (const SeamEnd& end : ends_[0]) {
      for (Label l = 0; l < end.labels; ++l, ++k) {
        const bool allowed = wanted.empty() || l == wanted[end.variable];
        messages[end.start + l] = allowed ? static_cast<Stored>(wanted.empty() ? received_[0][k] : 0) : forbidden;
      }
    }
  }

 private:
  /// A pass leaves one chain's share of the belief, less all that came in.
  [[nodiscard]] static Entry on_all_chains(Entry left, Entry incoming, int chains) {
    if constexpr (std::floating_point<Entry>) {
      if (chains > 1 && left < infinity) return left + (chains - 1) * (left + incoming);
    }
    return left;
  }

  /// A label that either message forbids is impossible, and so does not count.
  [[nodiscard]] static double least_change(const Entry* before, const Entry* after, Label labels) {
    using Difference = std::conditional_t<std::floating_point<Entry>, double, int>;
    using Limits = std::numeric_limits<Difference>;
    Difference least = Limits::has_infinity ? Limits::infinity() : Limits::max();
    for (Label l = 0; l < labels; ++l) {
      if (std::integral<Entry> || before[l] < infinity) least = std::min<Difference>(least, after[l] - before[l]);
    }
    return least;
  }

  SeamEnds ends_;
  std::array<std::vector<Entry>, 2> sent_, received_;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
