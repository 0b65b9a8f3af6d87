// The frame of both product kernels. Terms are dealt by hash into partitions that fit the cache, each partition is
// reduced on its own, and the best terms of all are kept. Nothing here depends on the number of threads.
#pragma once

#include <bit>
#include <cstring>

#include "quadrille/core/detail/budget.hpp"
#include "quadrille/core/detail/simd.hpp"
#include "quadrille/elimination/detail/fourier/implications.hpp"
#include "quadrille/potentials/detail/terms/terms.hpp"
#include "quadrille/potentials/detail/terms/truncate.hpp"

namespace quadrille::detail::spectral::QUADRILLE_ISA {

/// What a product may keep.
struct Quota {
  std::size_t terms = 0;
  TermRanking ranking;
  double rounding = 0;  // Coefficients up to this size are rounding errors, and not counted as dropped.
  const KeyFilter<>* filter = nullptr;
};

/// Passes the terms that could still make the quota, and weighs the others.
struct alignas(128) Sieve {
  TermRanking ranking;
  double rounding = 0;
  Word floor = 0;
  double dropped = 0;
  Word losses = 0;

  /// A bit for each of up to 64 coefficients that may stay, going by its size alone. The others are weighed.
  Word large_enough(const double* coefficients, std::size_t count) {
    const double least =
        ranking.keep == Keep::largest ? std::max(rounding, std::bit_cast<double>(floor >> 1U)) : rounding;
    Word bits = 0;
    Pack<double> lost = {};
    Pack<double> largest_lost = {};
    for (std::size_t i = 0; i < count; i += lanes<double>) {
      Pack<double> pack = {};
      if (i + lanes<double> <= count) {
        pack = load(coefficients + i);
      } else {
        std::memcpy(&pack, coefficients + i, (count - i) * sizeof(double));
      }
      const Pack<double> sizes = vmax(pack, -pack);
      const Pack<double> small = sizes > rounding && sizes <= least ? sizes : Pack<double>{};
      bits |= Word{lanes_below(broadcast(least), sizes)} << i;
      lost += small * small;
      largest_lost = vmax(largest_lost, small);
    }
    dropped += reduce_sum(lost);
    losses += lanes_below(Pack<double>{}, largest_lost);
    return bits;
  }

  /// `term` lies at the end of a list: returns the new end, which is past it if it stays.
  template <KeyLength Words>
  Word* offer(Word* term, Words words) {
    const auto real = static_cast<Word>(std::abs(coefficient_of(term, words)) > rounding);
    const Word lost = real & static_cast<Word>(ranking(term, words) < floor);
    const auto loss = std::bit_cast<double>(term[words] & -lost);
    dropped += loss * loss;
    losses += lost;
    return term + (real ^ lost) * (words + 1);
  }
};

/// One thread's memory, kept from product to product: fresh pages would cost as much as the arithmetic.
struct alignas(128) Scratch {
  KeyIndex index;
  std::vector<std::uint32_t> groups;
  std::vector<double> values;
  std::vector<double> product;
};

/// The lists of one product, which later ones reuse. `deal` and `reduce` throw `Stopped` when the run ends.
QUADRILLE_ON_DEMAND
class Partitions {
 public:
  explicit Partitions(Run& run) : run_(run), scratch_(run.threads().count) {}

  /// Starts a product of about `work` terms. They arrive in `chunks()` consecutive parts.
  void start(std::size_t words, double work, double most_partitions = most) {
    const double wanted = std::clamp(std::min(work / 4096, most_partitions), 1.0, most);
    count_ = std::bit_floor(static_cast<std::size_t>(wanted));
    if (dealt_.size() < chunks() * count_) dealt_.resize(chunks() * count_);
    if (reduced_.size() < count_) reduced_.resize(count_);
    for (std::size_t i = 0; i < chunks() * count_; ++i) dealt_[i].clear(words);
    for (std::size_t i = 0; i < count_; ++i) reduced_[i].clear(words);
  }

  [[nodiscard]] std::size_t chunks() const { return std::clamp<std::size_t>(count_ / 4, 1, 16); }

  /// One chunk's lists, one for each partition.
  struct Dealer {
    Terms* lists;
    std::size_t count;

    /// Terms that agree under `mask` meet in one partition.
    template <KeyLength Words>
    void deal(const Word* key, const Word* mask, Words words, double coefficient) const {
      lists[(hash_key(key, mask, words) >> 48U) & (count - 1)].push(key, words, coefficient);
    }
  };

  /// Calls `produce(chunk, dealer)` for every chunk.
  template <class Producer>
  void deal(const Producer& produce) {
    parallel_for(chunks(), threads(), [&](std::size_t chunk, int worker) {
      if (chunk > 0) run_.check(worker);
      produce(chunk, Dealer{&dealt_[chunk * count_], count_});
    });
  }

  /// Calls `reduce(parts, scratch, sieve, list)` for every partition, then sets `out` to the best terms of all lists.
  /// `reduce` returns the number of independent draws that the partition was.
  template <class Reducer>
  Weights reduce(const Quota& quota, const Reducer& reduce, Terms& out) {
    std::vector<Sieve> sieves(count_, Sieve{quota.ranking, quota.rounding});
    const auto run = [&](std::size_t partition, Scratch& scratch) -> std::size_t {
      std::vector<const Terms*> parts(chunks());
      for (std::size_t chunk = 0; chunk < parts.size(); ++chunk) parts[chunk] = &dealt_[chunk * count_ + partition];
      return reduce(std::span<const Terms* const>(parts), scratch, sieves[partition], reduced_[partition]);
    };
    const Word floor = run(0, scratch_[0]) >= 256 ? pilot_floor(quota) : 0;
    parallel_for(count_ - 1, threads(), [&](std::size_t i, int worker) {
      run_.check(worker);
      sieves[i + 1].floor = floor;
      run(i + 1, scratch_[worker]);
    });
    Weights weights = truncate_terms({reduced_.data(), count_}, quota.terms, quota.ranking, run_.threads(), out);
    for (const Sieve& sieve : sieves) weights += {.dropped = sieve.dropped, .lossless = sieve.losses == 0};
    return weights;
  }

 private:
  static constexpr double most = 1024;

  [[nodiscard]] Threads threads() const { return count_ < 8 ? Threads() : run_.threads(); }

  /// The first partition is a random sample of the result: it tells a rank that the kept terms will all but surely
  /// reach, so that the other partitions need not store what lies below.
  [[nodiscard]] Word pilot_floor(const Quota& quota) const {
    const Terms& pilot = reduced_[0];
    const std::size_t share = quota.terms / count_;
    const std::size_t generous = share + share / 4 + 64;
    if (count_ < 4 || generous >= pilot.size()) return 0;
    return Cutoff({&pilot, 1}, pilot.words(), generous, quota.ranking, {}).rank() - 2;  // Its ties pass too.
  }

  Run& run_;
  std::size_t count_ = 1;
  std::vector<Terms> dealt_;
  std::vector<Terms> reduced_;
  std::vector<Scratch> scratch_;
};

}  // namespace quadrille::detail::spectral::QUADRILLE_ISA
