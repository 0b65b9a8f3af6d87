// The vector code of learning and restoration, as its callers see it.
#pragma once

#include <memory>

#include "quadrille/core/detail/budget.hpp"
#include "quadrille/core/detail/dispatch.hpp"
#include "quadrille/learn/detail/codebook.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// What one thread needs to search for the clusters of a batch of patches.
struct SearchScratch {
  /// So many scores are held at once.
  static constexpr std::size_t most_scores = std::size_t{1} << 21;

  std::vector<std::uint8_t> codes;  // By patch and pixel.
  Buffer<std::uint16_t> scores, tables;
  std::vector<std::uint32_t> entries, found;
};

/// What the searches of all threads take, for patches of a side.
[[nodiscard]] inline double search_bytes(int side, const Run& run) {
  return run.threads().count * (2.5 * SearchScratch::most_scores + 4096.0 * side * side + (1 << 20));
}

/// A layer that holds so many bytes for each cluster and pixel, with its padding.
[[nodiscard]] inline double layer_bytes(const PatchLayer& layer, double each) {
  return (static_cast<double>(layer.members.size()) + 32) * (layer.side * layer.side + 16) * each;
}

/// The observations under some patches.
struct PatchInput {
  Field distributions;
  std::vector<std::uint8_t> codes;  // Of each pixel, row by row.
  AreaSums squared_errors;          // Of those codes.
};

/// The sum-product messages of one layer of a mixture.
class LayerMessages {
 public:
  virtual ~LayerMessages() = default;
  /// Adds the weighted messages of the patches to `sums`. Throws `Stopped` when the run ends.
  virtual void add(const PatchInput& input, std::span<const Box> patches, Field& sums, SearchScratch& scratch, Run& run,
                   int worker) const = 0;
};

/// Patches of levels, one after another.
struct PatchRows {
  std::size_t pixels = 0;  // Of each patch.
  std::vector<std::uint8_t> levels = {};

  [[nodiscard]] std::size_t size() const { return levels.size() / pixels; }
  [[nodiscard]] const std::uint8_t* operator[](std::size_t n) const { return &levels[n * pixels]; }
};

/// For vectors of `Bytes`. They are defined in vector_kernels.hpp. Those with a run throw `Stopped` when it ends.
template <std::size_t Bytes>
struct LearnKernels {
  static std::unique_ptr<LayerMessages> layer_messages(const PatchLayer& layer, Label levels, const Codebook& codebook,
                                                       Run& run);
  /// The summed cost of the patches of an image, before the layer's weight, for a mixture or an envelope.
  static double layer_cost(const TexturePrior& prior, const PatchLayer& layer, const Image<Label>& image, Run& run);
  /// Finds the first nearest centre of each patch. Centres are padded to cache lines, and those not `used` are skipped.
  static void assign(const PatchRows& patches, Label levels, const Buffer<float>& centres,
                     const std::vector<bool>& used, std::vector<int>& members, Run& run);
  /// Turns costs into the distributions whose weights are exp(-cost).
  static void normalise(Field& field);
  /// Adds to `sums` the expected cost under the distribution at (y + dy, x + dx). `costs` has a row for each level
  /// here, and a column for each level there. `distributions` must hold all those pixels.
  static void add_expected_costs(std::span<const float> costs, int dy, int dx, const Field& distributions, Field& sums);
};

/// Returns `use(kernels)` for the widest `LearnKernels` that the processor has.
template <class Use>
decltype(auto) with_learn_kernels(const Use& use) {
  return with_kernels([&](auto bytes) -> decltype(auto) { return use(LearnKernels<bytes()>()); });
}

template <std::same_as<Field> Costs>
[[nodiscard]] Field distributions_of(Costs costs) {
  with_learn_kernels([&](auto kernels) { kernels.normalise(costs); });
  return costs;
}

}  // namespace quadrille::detail::QUADRILLE_ISA

#ifndef QUADRILLE_COMPILED
#include "quadrille/learn/detail/vector_kernels.hpp"
#endif
