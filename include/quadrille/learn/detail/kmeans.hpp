// k-means on the patches of images.
#pragma once

#include <vector>

#include "quadrille/core/detail/random.hpp"
#include "quadrille/learn/detail/kernels.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Lloyd's algorithm. The result depends on the seed, and not on the number of threads.
QUADRILLE_ON_DEMAND
class KMeans {
 public:
  /// Starts from different patches, drawn at random. There is at least one.
  KMeans(const PatchRows& patches, Label levels, std::size_t clusters, std::uint64_t seed)
      : patches_(patches),
        levels_(levels),
        stride_(padded<float>(patches.pixels)),
        used_(std::min(clusters, patches.size())),
        drawn_(std::size_t{1} << 20),
        centres_(used_.size() * stride_, 0),
        members_(patches.size(), 0),
        random_(seed) {
    for (std::size_t q = 0; q < used_.size(); ++q) restart(q);
  }

  /// The cluster of each patch. Some may be empty.
  [[nodiscard]] const std::vector<int>& members() const { return members_; }

  /// Assigns each patch to its nearest centre, and returns the share of patches that changed clusters. Throws `Stopped`
  /// when the run ends.
  double assign(Run& run) {
    const std::vector<int> before = members_;
    with_learn_kernels([&](auto kernels) { kernels.assign(patches_, levels_, centres_, used_, members_, run); });
    double moved = 0;
    for (std::size_t n = 0; n < members_.size(); ++n) moved += members_[n] != before[n] ? 1 : 0;
    return moved / static_cast<double>(members_.size());
  }

  /// Moves each centre to the mean of its patches. Throws `Stopped` when the run ends.
  void move_centres(Run& run) {
    const std::vector<std::vector<std::size_t>> lists = clusters();
    parallel_for(lists.size(), run.threads(), [&](std::size_t q, int worker) {
      run.check(worker);
      const std::size_t pixels = patches_.pixels;
      std::vector<int> sums(pixels);
      for (const std::size_t n : lists[q]) {
        const std::uint8_t* const patch = patches_[n];
        int* __restrict const to = sums.data();
        for (std::size_t i = 0; i < pixels; ++i) to[i] += patch[i];
      }
      for (std::size_t i = 0; i < pixels && !lists[q].empty(); ++i)
        centres_[q * stride_ + i] = static_cast<float>(sums[i]) / static_cast<float>(lists[q].size());
    });
    for (std::size_t q = 0; q < lists.size(); ++q) {
      if (lists[q].empty()) restart(q);
    }
  }

  /// The patches of each cluster.
  [[nodiscard]] std::vector<std::vector<std::size_t>> clusters() const {
    std::vector<std::vector<std::size_t>> lists(used_.size());
    for (std::size_t n = 0; n < members_.size(); ++n) lists[members_[n]].push_back(n);
    return lists;
  }

 private:
  /// Puts a centre on a patch unlike those drawn before, or leaves it unused. Most patches of a page are blank.
  void restart(std::size_t q) {
    used_[q] = false;
    for (int tries = 0; tries < 16 && !used_[q]; ++tries) {
      const std::uint8_t* const patch = patches_[random_.below(patches_.size())];
      std::uint64_t hash = 0;
      for (std::size_t i = 0; i < patches_.pixels; ++i) hash = hash * 67 + patch[i];
      hash = Random(hash).below(drawn_.size());
      if (drawn_[hash]) continue;
      used_[q] = drawn_[hash] = true;
      std::copy_n(patch, patches_.pixels, &centres_[q * stride_]);
    }
  }

  const PatchRows& patches_;
  Label levels_;
  std::size_t stride_;
  std::vector<bool> used_;   // Of each centre.
  std::vector<bool> drawn_;  // By the hash of a patch.
  Buffer<float> centres_;
  std::vector<int> members_;
  Random random_;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
