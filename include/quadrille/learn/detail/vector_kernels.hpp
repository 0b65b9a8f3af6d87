// The definitions of `LearnKernels`, for the one width that this file is compiled for.
#pragma once

#include "quadrille/learn/detail/layer_kernels.hpp"

QUADRILLE_BEGIN_KERNELS
namespace quadrille::detail::QUADRILLE_KERNELS {

/// The first of the centres `found` that is nearest to a patch. Both are padded with zeros to `stride`.
[[nodiscard]] inline int nearest_centre(std::span<const std::uint32_t> found, const float* centres, const float* patch,
                                        std::size_t stride) {
  int nearest = 0;
  float least = std::numeric_limits<float>::infinity();
  for (const std::uint32_t q : found) {
    Pack<float> squares{};
    for (std::size_t i = 0; i < stride; i += lanes<float>) {
      const Pack<float> gap = load(centres + q * stride + i) - load(patch + i);
      squares += gap * gap;
    }
    if (const float distance = reduce_sum(squares); distance < least) {
      least = distance;
      nearest = static_cast<int>(q);
    }
  }
  return nearest;
}

inline void normalise_pixels(Field& field) {
  constexpr float negligible = 60;
  const std::size_t stride = field.stride();
  const std::size_t size = field.levels() * stride;
  for (int y = field.box().top; y < field.box().bottom; ++y) {
    float* const row = field.at(y, field.box().left);
    for (std::size_t x = 0; x < stride; x += lanes<float>) {
      Pack<float> least = load(row + x);
      for (std::size_t k = x; k < size; k += stride) least = vmin(least, load(row + k));
      Pack<float> total{};
      for (std::size_t k = x; k < size; k += stride) {
        const Pack<float> excess = vmin(load(row + k) - least, broadcast(negligible));
        const Pack<float> weight = excess < negligible ? vexp<float>(-excess) : Pack<float>{};
        store(row + k, weight);
        total += weight;
      }
      for (std::size_t k = x; k < size; k += stride) store(row + k, load(row + k) / total);
    }
  }
}

inline void add_expectations(const float* costs, int dy, int dx, const Field& distributions, Field& sums) {
  const Box box = sums.box();
  const auto levels = static_cast<std::size_t>(sums.levels());
  const std::size_t stride = distributions.stride();
  for (int y = box.top; y < box.bottom; ++y) {
    const float* const from = distributions.at(y + dy, box.left + dx);
    for (std::size_t a = 0; a < levels; ++a) {
      float* const to = sums.at(y, box.left) + a * sums.stride();
      for (int x = 0; x < box.columns(); x += lanes<float>) {
        Pack<float> sum = load(to + x);
        for (std::size_t b = 0; b < levels; ++b) sum += costs[a * levels + b] * load(from + b * stride + x);
        store(to + x, sum);
      }
    }
  }
}

}  // namespace quadrille::detail::QUADRILLE_KERNELS
QUADRILLE_END_KERNELS

namespace quadrille::detail::QUADRILLE_ISA {

template <std::size_t Bytes>
std::unique_ptr<LayerMessages> LearnKernels<Bytes>::layer_messages(const PatchLayer& layer, Label levels,
                                                                   const Codebook& codebook, Run& run) {
  if (levels == 2) return std::unique_ptr<LayerMessages>(new MixtureLayer<true>(layer, levels, codebook, run));
  return std::unique_ptr<LayerMessages>(new MixtureLayer<false>(layer, levels, codebook, run));
}

template <std::size_t Bytes>
double LearnKernels<Bytes>::layer_cost(const TexturePrior& prior, const PatchLayer& layer, const Image<Label>& image,
                                       Run& run) {
  if (prior.kind == PriorKind::mixture) return LayerCost<SumProduct>(layer, prior.levels, run).total(image, run);
  return LayerCost<MinSum>(layer, prior.levels, run).total(image, run);
}

template <std::size_t Bytes>
void LearnKernels<Bytes>::assign(const PatchRows& patches, Label levels, const Buffer<float>& centres,
                                 const std::vector<bool>& used, std::vector<int>& members, Run& run) {
  const std::size_t stride = padded<float>(patches.pixels);
  const auto squared_distances = [&](std::size_t q, float* costs) {
    for (Label l = 0; l < levels; ++l, costs += stride) {
      for (std::size_t i = 0; i < stride; ++i) {
        const float gap = centres[q * stride + i] - static_cast<float>(l);
        costs[i] = gap * gap;
      }
    }
    return used[q] ? 0 : infinity;
  };
  const double largest = static_cast<double>(patches.pixels) * (levels - 1) * (levels - 1);
  const PatchSearch<> search(used.size(), patches.pixels, levels, largest, run, squared_distances);
  std::vector<SearchScratch> scratches(run.threads().count);
  parallel_pieces(patches.size(), search.batch(), run.threads(), [&](std::size_t begin, std::size_t end, int worker) {
    search.score(patches[begin], end - begin, scratches[worker], run, worker);
    Buffer<float> patch(stride);
    for (std::size_t n = begin; n < end; ++n) {
      const std::span<const std::uint32_t> found = search.find(n - begin, end - begin, 0, scratches[worker]);
      members[n] = static_cast<int>(found[0]);
      if (found.size() == 1) continue;
      std::copy_n(patches[n], patches.pixels, patch.begin());
      members[n] = nearest_centre(found, centres.data(), patch.data(), stride);
    }
  });
}

template <std::size_t Bytes>
void LearnKernels<Bytes>::normalise(Field& field) {
  normalise_pixels(field);
}

template <std::size_t Bytes>
void LearnKernels<Bytes>::add_expected_costs(std::span<const float> costs, int dy, int dx, const Field& distributions,
                                             Field& sums) {
  add_expectations(costs.data(), dy, dx, distributions, sums);
}

}  // namespace quadrille::detail::QUADRILLE_ISA
