// The counts of section 5: how few of all patterns a texture has, and how few of them a pairwise model gives back.
#pragma once

#include <bitset>
#include <iostream>
#include <unordered_set>

#include "models.hpp"

namespace paper {

using Pattern = std::bitset<128>;

/// The distinct patches of an image, in the order in which they are first met.
[[nodiscard]] inline std::vector<Pattern> distinct_patterns(const Picture& image, int side) {
  std::unordered_set<Pattern> seen;
  std::vector<Pattern> patterns;
  for (Eigen::Index y = 0; y + side <= image.rows(); ++y) {
    for (Eigen::Index x = 0; x + side <= image.cols(); ++x) {
      Pattern pattern;
      for (int k = 0; k < side * side; ++k) pattern[k] = image(y + k / side, x + k % side) != 0;
      if (seen.insert(pattern).second) patterns.push_back(pattern);
    }
  }
  return patterns;
}

/// How many of the patterns it takes to have each one within `radius` pixels of some. Each next one covers the most.
[[nodiscard]] inline int covering_count(const std::vector<Pattern>& patterns, std::size_t radius) {
  const auto for_near = [&](std::size_t centre, auto visit) {
    for (std::size_t k = 0; k < patterns.size(); ++k) {
      if ((patterns[centre] ^ patterns[k]).count() <= radius) visit(k);
    }
  };
  std::vector<int> gains(patterns.size(), 0);
  for (std::size_t centre = 0; centre < patterns.size(); ++centre) for_near(centre, [&](std::size_t k) { ++gains[k]; });
  std::vector<bool> covered(patterns.size());
  for (int count = 0;; ++count) {
    const auto best = std::ranges::max_element(gains);
    if (best == gains.end() || *best == 0) return count;
    for_near(best - gains.begin(), [&](std::size_t k) {
      if (!covered[k]) for_near(k, [&](std::size_t centre) { --gains[centre]; });
      covered[k] = true;
    });
  }
}

inline void count_patterns(const Texture& texture) {
  const Picture pairwise = restore_with(texture, qd::PriorKind::pairwise).result.image;
  const Picture higher = restore_with(texture, qd::PriorKind::envelope, 10, 15).result.image;
  std::cout
      << "\nSparsity of the training image, " << texture.train.cols() << " x " << texture.train.rows()
      << " pixels. The last three columns give the share of its patterns that each image has.\n\n"
      << "| Patch | Distinct | Of all | Centres within 4 pixels | Clean test | Pairwise | 15 deviation functions |\n"
      << "|---|---|---|---|---|---|---|\n";
  for (const int side : {3, 5, 10}) {
    const std::vector<Pattern> patterns = distinct_patterns(texture.train, side);
    const std::unordered_set<Pattern> known(patterns.begin(), patterns.end());
    const auto count = static_cast<double>(patterns.size());
    const auto found_in = [&](const Picture& image) {
      const auto is_known = [&](const Pattern& pattern) { return known.contains(pattern); };
      return percent(static_cast<double>(std::ranges::count_if(distinct_patterns(image, side), is_known)) / count);
    };
    std::cout << "| " << side << " x " << side << " | " << patterns.size() << " | "
              << qd::detail::text(std::setprecision(2), 100 * std::ldexp(count, -side * side)) << "% | "
              << covering_count(patterns, 4) << " | " << found_in(texture.test) << " | " << found_in(pairwise) << " | "
              << found_in(higher) << " |\n";
  }
}

}  // namespace paper
