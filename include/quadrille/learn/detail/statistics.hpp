// What is counted in clean images: levels, pairs of pixels a shift apart, and clusters of patches.
#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "quadrille/learn/detail/kmeans.hpp"
#include "quadrille/learn/texture_prior.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

using CleanImages = std::vector<Image<Label>>;

[[nodiscard]] inline std::vector<int> count_levels(const CleanImages& images, Label levels) {
  std::vector<int> counts(levels, 0);
  for (const Image<Label>& image : images) {
    for (const Label level : std::span(image.data(), image.size())) ++counts[level];
  }
  return counts;
}

/// Calls `visit(a, b, length)` with stretches of pixels that lie a shift apart, dy >= 0. Of a large image it takes
/// only some rows.
template <class Visit>
void for_each_shifted_row(const CleanImages& images, int dy, int dx, Visit visit) {
  for (const Image<Label>& image : images) {
    const Eigen::Index length = image.cols() - std::abs(dx);
    for (Eigen::Index y = 0; y + dy < image.rows() && length > 0; y += 1 + image.size() / (1 << 18)) {
      visit(&image(y, std::max(0, -dx)), &image(y + dy, std::max(0, dx)), length);
    }
  }
}

inline void count_shift(const CleanImages& images, Label levels, ShiftTerm& shift) {
  shift.counts.assign(static_cast<std::size_t>(levels) * levels, 0);
  for_each_shifted_row(images, shift.dy, shift.dx, [&](const Label* a, const Label* b, Eigen::Index length) {
    for (Eigen::Index x = 0; x < length; ++x) ++shift.counts[a[x] * levels + b[x]];
  });
}

/// The shifts of up to 30 pixels whose ends agree most, then those whose ends agree least. Their counts are empty.
[[nodiscard]] inline std::vector<ShiftTerm> choose_shifts(const CleanImages& images, std::size_t attractive,
                                                          std::size_t repulsive) {
  const auto reach = [](Eigen::Index extent) { return static_cast<int>(std::min<Eigen::Index>(30, extent / 2)); };
  const int across = reach(images[0].cols());
  std::vector<std::pair<double, std::array<int, 2>>> ranked;
  for (int dy = 0; dy <= reach(images[0].rows()); ++dy) {
    for (int dx = dy == 0 ? 1 : -across; dx <= across; ++dx) {
      std::int64_t squares = 0;
      std::int64_t pairs = 0;
      for_each_shifted_row(images, dy, dx, [&](const Label* a, const Label* b, Eigen::Index length) {
        for (Eigen::Index x = 0; x < length; ++x) squares += (a[x] - b[x]) * (a[x] - b[x]);
        pairs += length;
      });
      ranked.push_back({static_cast<double>(squares) / static_cast<double>(pairs), {dy, dx}});
    }
  }
  std::ranges::sort(ranked);
  std::vector<ShiftTerm> shifts;
  for (std::size_t k = 0; k < ranked.size(); ++k) {
    if (k < attractive || k + repulsive >= ranked.size()) shifts.push_back({ranked[k].second[0], ranked[k].second[1]});
  }
  return shifts;
}

/// How one layer is learned.
struct LayerPlan {
  int side, step, clusters;
  bool mirrored;  // Whether the mirror images of the texture count as samples of it.
  int rounds;     // Of k-means.
};

/// All patches of the images, or an even sample of them if there are very many.
[[nodiscard]] inline PatchRows sample_patches(const CleanImages& images, const LayerPlan& plan, Random& random) {
  constexpr Eigen::Index most = 80'000;
  const Eigen::Index side = plan.side;
  const int views = plan.mirrored ? 4 : 1;
  Eigen::Index left = 0;
  for (const Image<Label>& image : images) {
    left +=
        views * std::max<Eigen::Index>(0, image.rows() - side + 1) * std::max<Eigen::Index>(0, image.cols() - side + 1);
  }
  PatchRows patches(std::min(left, most), side * side);
  Eigen::Index taken = 0;
  const auto take = [&](const Image<Label>& image, Eigen::Index y, Eigen::Index x, int view) {
    for (Eigen::Index i = 0; i < side * side; ++i) {
      const Eigen::Index dy = view % 2 == 0 ? i / side : side - 1 - i / side;
      const Eigen::Index dx = view / 2 == 0 ? i % side : side - 1 - i % side;
      patches(taken, i) = static_cast<std::uint8_t>(image(y + dy, x + dx));
    }
    ++taken;
  };
  for (const Image<Label>& image : images) {
    for (Eigen::Index y = 0; y + side <= image.rows(); ++y) {
      for (Eigen::Index x = 0; x + side <= image.cols(); ++x) {
        for (int view = 0; view < views; ++view) {
          if (static_cast<Eigen::Index>(random.below(left--)) < patches.rows() - taken) take(image, y, x, view);
        }
      }
    }
  }
  return patches;
}

/// Sets a layer's members and counts. A run that has expired still gets one round of k-means.
inline void count_clusters(const CleanImages& images, Label levels, const LayerPlan& plan, std::uint64_t seed, Run& run,
                           PatchLayer& layer) {
  Random random(seed);
  const PatchRows patches = sample_patches(images, plan, random);
  KMeans kmeans(patches, plan.clusters, random.bits());
  for (int round = 1; kmeans.iterate(run.threads()) > 1e-3 && round < plan.rounds; ++round) {
    if (!run.proceed({"k-means", 1.0 * round / plan.rounds})) break;
  }
  // Clusters are numbered as they are first met, which leaves out the empty ones.
  std::vector<int> numbers(plan.clusters, -1);
  const std::size_t size = patches.cols() * levels;
  layer.members.clear();
  layer.counts.clear();
  for (Eigen::Index n = 0; n < patches.rows(); ++n) {
    int& q = numbers[kmeans.members()[n]];
    if (q < 0) {
      q = static_cast<int>(layer.members.size());
      layer.members.push_back(0);
      layer.counts.resize(layer.counts.size() + size, 0);
    }
    ++layer.members[q];
    for (Eigen::Index i = 0; i < patches.cols(); ++i) ++layer.counts[q * size + i * levels + patches(n, i)];
  }
}

}  // namespace quadrille::detail::QUADRILLE_ISA
