// What is counted in clean images: levels, pairs of pixels a shift apart, and clusters of patches. Of a large image
// only a sample is read. Each step throws `Stopped` when the run ends.
#pragma once

#include <array>
#include <vector>

#include "quadrille/core/detail/sort.hpp"
#include "quadrille/learn/detail/kmeans.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// A part of a clean image.
struct CleanPart {
  const Image<Label>* image;
  Box box;

  [[nodiscard]] const Label* at(int y, int x) const { return image->data() + box_of(*image).index(y, x); }
};

using CleanParts = std::span<const CleanPart>;

[[nodiscard]] inline std::vector<int> count_levels(CleanParts parts, Label levels, Run& run) {
  std::vector<int> counts(levels, 0);
  for (const CleanPart& part : parts) {
    for (int y = part.box.top; y < part.box.bottom; ++y) {
      run.tick(2.0 * part.box.columns());
      for (const Label level : std::span(part.at(y, part.box.left), part.box.columns())) ++counts[level];
    }
  }
  return counts;
}

/// Calls `visit(a, b, length)` with stretches of pixels that lie a shift apart, dy >= 0.
template <std::invocable<const Label*, const Label*, int> Visit>
void for_each_shifted_row(CleanParts parts, int dy, int dx, Visit visit) {
  constexpr int most_pixels = 1 << 18;
  for (const CleanPart& part : parts) {
    const Box box = part.box;
    const int length = std::min(most_pixels, box.columns() - std::abs(dx));
    for (int y = box.top; y + dy < box.bottom && length > 0; y += 1 + static_cast<int>(box.size() / most_pixels))
      visit(part.at(y, box.left + std::max(0, -dx)), part.at(y + dy, box.left + std::max(0, dx)), length);
  }
}

inline void count_shift(CleanParts parts, Label levels, ShiftTerm& shift) {
  shift.counts.assign(static_cast<std::size_t>(levels) * levels, 0);
  for_each_shifted_row(parts, shift.dy, shift.dx, [&](const Label* a, const Label* b, int length) {
    for (int x = 0; x < length; ++x) ++shift.counts[a[x] * levels + b[x]];
  });
}

/// The shifts of up to 30 pixels whose ends agree most, then those whose ends agree least. Their counts are empty.
QUADRILLE_ON_DEMAND
[[nodiscard]] std::vector<ShiftTerm> choose_shifts(const CleanPart& part, std::size_t attractive, std::size_t repulsive,
                                                   Run& run) {
  const int across = std::min(30, part.box.columns() / 2);
  std::vector<ShiftTerm> shifts;
  for (int dy = 0; dy <= std::min(30, part.box.rows() / 2); ++dy) {
    for (int dx = dy == 0 ? 1 : -across; dx <= across; ++dx) shifts.push_back({dy, dx});
  }
  sort_by(shifts, [&](const ShiftTerm& shift) {
    double squares = 0;
    double pairs = 0;
    for_each_shifted_row({&part, 1}, shift.dy, shift.dx, [&](const Label* a, const Label* b, int length) {
      int sum = 0;
      for (int x = 0; x < length; ++x) sum += (a[x] - b[x]) * (a[x] - b[x]);
      squares += sum;
      pairs += length;
    });
    run.tick(pairs);
    return squares / pairs;
  });
  if (shifts.size() > attractive + repulsive) shifts.erase(shifts.begin() + attractive, shifts.end() - repulsive);
  return shifts;
}

/// How one layer is learned.
struct LayerPlan {
  int side, step, clusters;
  bool mirrored;  // Whether the mirror images of the texture count as samples of it.
  int rounds;     // Of k-means.
};

inline constexpr std::size_t most_sampled_patches = 80'000;

/// All patches of the parts; or if there are very many, one from each of equal stretches of them.
QUADRILLE_ON_DEMAND
[[nodiscard]] PatchRows sample_patches(CleanParts parts, const LayerPlan& plan, Random& random, Run& run) {
  const int side = plan.side;
  const std::size_t views = plan.mirrored ? 4 : 1;
  const auto corners = [&](const CleanPart& part) {
    return Box{part.box.top, part.box.left, part.box.bottom - side + 1, part.box.right - side + 1};
  };
  std::size_t total = 0;
  for (const CleanPart& part : parts) total += views * corners(part).size();
  const std::size_t count = std::min(total, most_sampled_patches);
  PatchRows patches{static_cast<std::size_t>(side) * side};
  patches.levels.reserve(count * patches.pixels);
  for (std::size_t n = 0; n < count; ++n) {
    run.tick(static_cast<double>(patches.pixels));
    const std::size_t drawn = n * total / count + random.below((n + 1) * total / count - n * total / count);
    const std::size_t view = drawn % views;
    std::size_t site = drawn / views;
    const CleanPart* part = parts.data();
    while (site >= corners(*part).size()) site -= corners(*part++).size();
    const int top = part->box.top + static_cast<int>(site / corners(*part).columns());
    const int left = part->box.left + static_cast<int>(site % corners(*part).columns());
    patches.levels.resize((n + 1) * patches.pixels);
    std::uint8_t* __restrict to = &patches.levels[n * patches.pixels];
    for (int y = 0; y < side; ++y, to += side) {
      const Label* const row = part->at(top + (view % 2 == 0 ? y : side - 1 - y), left);
      view < 2 ? std::copy_n(row, side, to) : std::reverse_copy(row, row + side, to);
    }
  }
  return patches;
}

/// Sets a layer's members and counts, or leaves them as they were if it throws.
QUADRILLE_ON_DEMAND
void count_clusters(CleanParts parts, Label levels, const LayerPlan& plan, std::uint64_t seed, Run& run,
                    PatchLayer& layer) {
  Random random(seed);
  const PatchRows patches = sample_patches(parts, plan, random, run);
  KMeans kmeans(patches, levels, plan.clusters, random.bits());
  for (int round = 1; kmeans.assign(run) > 1e-3 && round < plan.rounds; ++round) {
    if (!run.proceed({"k-means", 1.0 * round / plan.rounds})) throw Stopped();
    kmeans.move_centres(run);
  }
  std::vector<std::vector<std::size_t>> clusters = kmeans.clusters();
  std::erase_if(clusters, [](const std::vector<std::size_t>& cluster) { return cluster.empty(); });
  std::vector<int> members(clusters.size());
  std::vector<int> counts(clusters.size() * patches.pixels * levels);
  parallel_for(clusters.size(), run.threads(), [&](std::size_t q, int worker) {
    run.check(worker);
    const std::size_t pixels = patches.pixels;
    const std::size_t step = levels;
    int* const own = &counts[q * pixels * step];
    members[q] = static_cast<int>(clusters[q].size());
    for (const std::size_t n : clusters[q]) {
      const std::uint8_t* const patch = patches[n];
      for (std::size_t i = 0; i < pixels; ++i) ++own[i * step + patch[i]];
    }
  });
  layer.members = std::move(members);
  layer.counts = std::move(counts);
}

}  // namespace quadrille::detail::QUADRILLE_ISA
