// k-means on the patches of images.
#pragma once

#include <algorithm>
#include <array>
#include <numeric>
#include <vector>

#include "quadrille/core/detail/budget.hpp"
#include "quadrille/core/detail/random.hpp"
#include "quadrille/core/detail/simd.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// A row for each patch, holding its pixels row by row.
using PatchRows = Image<std::uint8_t>;

/// Lloyd's algorithm. The result depends on the seed, and not on the number of threads.
class KMeans {
 public:
  /// Starts from patches drawn at random. There is at least one.
  KMeans(const PatchRows& patches, std::size_t clusters, std::uint64_t seed)
      : patches_(patches),
        size_(patches.cols()),
        clusters_(std::min<std::size_t>(clusters, patches.rows())),
        centres_(padded<float>(clusters_) * size_, 0),
        half_norms_(padded<float>(clusters_), std::numeric_limits<float>::infinity()),
        members_(patches.rows(), 0),
        random_(seed) {
    for (std::size_t q = 0; q < clusters_; ++q) restart(q);
  }

  /// The cluster of each patch. Some may be empty.
  [[nodiscard]] const std::vector<int>& members() const { return members_; }

  /// Assigns each patch to its nearest centre, and moves the centres. Returns the share of patches that changed sides.
  double iterate(Threads threads) {
    const std::vector<int> before = members_;
    constexpr std::size_t chunk = 32 * group;
    parallel_for((members_.size() + chunk - 1) / chunk, threads, [&](std::size_t c, int /*thread*/) {
      std::vector<float> pixels(group * size_);
      for (std::size_t n = c * chunk; n < std::min(members_.size(), (c + 1) * chunk); n += group) assign(n, pixels);
    });
    Image<float> sums = Image<float>::Zero(static_cast<Eigen::Index>(clusters_), patches_.cols());
    std::vector<float> counts(clusters_, 0);
    double moved = 0;
    for (Eigen::Index n = 0; n < patches_.rows(); ++n) {
      sums.row(members_[n]) += patches_.row(n).cast<float>();
      ++counts[members_[n]];
      moved += members_[n] != before[n] ? 1 : 0;
    }
    for (std::size_t q = 0; q < clusters_; ++q) {
      counts[q] > 0 ? place(q, sums.row(static_cast<Eigen::Index>(q)) / counts[q]) : restart(q);
    }
    return moved / static_cast<double>(members_.size());
  }

 private:
  static constexpr std::size_t group = 8;  // Patches that share each load of a pack of centres.

  template <class Row>
  void place(std::size_t q, const Row& centre) {
    half_norms_[q] = 0;
    for (std::size_t i = 0; i < size_; ++i) {
      const float value = centre(static_cast<Eigen::Index>(i));
      centres_[(q / lanes<float> * size_ + i) * lanes<float> + q % lanes<float>] = value;
      half_norms_[q] += value * value / 2;
    }
  }

  void restart(std::size_t q) {
    place(q, patches_.row(static_cast<Eigen::Index>(random_.below(members_.size()))).cast<float>());
  }

  /// The nearest centre has the least `|c|^2 / 2 - c . x`.
  void assign(std::size_t first, std::vector<float>& pixels) {
    const std::size_t count = std::min(group, members_.size() - first);
    for (std::size_t n = 0; n < count; ++n) {
      for (std::size_t i = 0; i < size_; ++i) pixels[i * group + n] = patches_.data()[(first + n) * size_ + i];
    }
    std::array<Pack<float>, group> least;
    std::array<Pack<float>, group> where{};
    least.fill(broadcast(std::numeric_limits<float>::infinity()));
    const float* centres = centres_.data();
    for (std::size_t q = 0; q < half_norms_.size(); q += lanes<float>) {
      std::array<Pack<float>, group> distances;
      distances.fill(load(&half_norms_[q]));
      for (std::size_t i = 0; i < size_; ++i, centres += lanes<float>) {
#pragma GCC unroll 8
        for (std::size_t n = 0; n < group; ++n) distances[n] -= load(centres) * pixels[i * group + n];
      }
      for (std::size_t n = 0; n < group; ++n) {
        where[n] = distances[n] < least[n] ? broadcast(static_cast<float>(q)) : where[n];
        least[n] = vmin(distances[n], least[n]);
      }
    }
    for (std::size_t n = 0; n < count; ++n) {
      const auto lane = std::countr_one(lanes_below(broadcast(reduce_min(least[n])), least[n]));
      members_[first + n] = static_cast<int>(where[n][lane]) + lane;
    }
  }

  const PatchRows& patches_;
  std::size_t size_, clusters_;
  Buffer<float> centres_;  // By pack of clusters, pixel and lane.
  Buffer<float> half_norms_;
  std::vector<int> members_;
  Random random_;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
