// The messages and the cost of a layer of patches. A search finds the few clusters that matter to each patch, and only
// those are evaluated.
#pragma once

#include "quadrille/learn/detail/patch_search.hpp"
#include "quadrille/passing/detail/bp_mixture.hpp"

QUADRILLE_BEGIN_KERNELS
namespace quadrille::detail::QUADRILLE_KERNELS {

/// Copies the pixels of a patch, row by row, from an array that covers `box`.
template <class Pixel>
void copy_patch(const Pixel* pixels, const Box& box, const Box& patch, std::uint8_t* to) {
  const int side = patch.columns();
  for (int y = patch.top; y < patch.bottom; ++y, to += side) std::copy_n(pixels + box.index(y, patch.left), side, to);
}

template <bool Binary>
class MixtureLayer final : public LayerMessages {
 public:
  MixtureLayer(const PatchLayer& layer, Label levels, const Codebook& codebook, Run& run)
      : weight_(static_cast<float>(layer.weight)),
        components_(layer.members.size(), layer.side * layer.side, levels),
        layout_(components_.layout()),
        search_(prepare(layer, levels, codebook, run)) {}

  void add(const PatchInput& input, std::span<const Box> patches, Field& sums, SearchScratch& scratch, Run& run,
           int worker) const override {
    // The padding of the cavities holds any distribution.
    Buffer<float> cavities(layout_.size() + lanes<float>, Binary ? 0 : 1.0F / static_cast<float>(layout_.rows));
    Buffer<float> targets(layout_.size());
    std::vector<double> masses;
    for (std::size_t first = 0; first < patches.size(); first += search_.batch()) {
      const std::size_t count = std::min(search_.batch(), patches.size() - first);
      scratch.codes.resize(count * layout_.arity);
      for (std::size_t n = 0; n < count; ++n)
        copy_patch(input.codes.data(), input.distributions.box(), patches[first + n],
                   &scratch.codes[n * layout_.arity]);
      search_.score(scratch.codes.data(), count, scratch, run, worker);
      for (std::size_t n = 0; n < count; ++n) {
        run.check(worker);
        const Box& patch = patches[first + n];
        // The errors of the codes have either sign, so they add up like a random walk. With no errors the scores serve
        // as they are.
        const double doubt = std::sqrt(std::max(0.0, input.squared_errors(patch)));
        gather(input.distributions, patch, cavities.data());
        const std::span<const std::uint32_t> found = search_.find(n, count, depth + doubt, scratch);
        masses.resize(found.size());
        for (std::size_t k = 0; k < found.size(); ++k) {
          masses[k] = doubt > 0 ? components_.log2_mass(found[k], cavities.data())
                                : -std::numbers::log2e * search_.cost(found[k], n, count, scratch);
        }
        messages(found, cavities.data(), masses, targets.data());
        scatter(targets.data(), patch, sums);
      }
    }
  }

 private:
  /// Components that cost this much more than the best are left out of the messages. Keeping more of them, up to
  /// 7, lowered no texture's error.
  static constexpr double depth = 3.5;

  /// Sets the components, and returns a search for them: under a code with the weights c, a pixel costs -log(p . c).
  PatchSearch<> prepare(const PatchLayer& layer, std::size_t levels, const Codebook& codebook, Run& run) {
    const std::vector<double> offsets = cluster_offsets(layer);
    const double most_total = 1 + static_cast<double>(levels) * least_frequency;  // Of a pixel's frequencies.
    std::vector<float> code_weights;
    double most_cost = 0;
    for (const float cost : codebook.costs()) {
      code_weights.push_back(static_cast<float>(std::exp(-cost) / most_total));
      most_cost = std::max(most_cost, std::min<double>(cost, -std::log(least_frequency)) + std::log(most_total));
    }
    const auto function = [&](std::size_t q, float* costs) {
      std::vector<double> shares(layout_.arity * levels);
      cluster_frequencies(layer, levels, q, shares);
      components_.set(q, offsets[q], shares);
      Buffer<float> by_level(levels * layout_.stride, 1);
      for (std::size_t l = 0; l < levels; ++l) {
        for (std::size_t i = 0; i < layout_.arity; ++i)
          by_level[l * layout_.stride + i] = static_cast<float>(shares[i * levels + l]);
      }
      for (std::size_t code = 0; code < codebook.size(); ++code)
        write_costs(by_level, &code_weights[code * levels], costs + code * layout_.stride);
      return offsets[q];
    };
    const double largest = *std::max_element(offsets.begin(), offsets.end()) + (most_cost + 1e-4) * layout_.arity;
    return {offsets.size(), layout_.arity, codebook.size(), largest, run, function};
  }

  void write_costs(const Buffer<float>& by_level, const float* weights, float* costs) const {
    for (std::size_t i = 0; i < layout_.stride; i += lanes<float>) {
      Pack<float> sum{};
      for (std::size_t k = i, l = 0; k < by_level.size(); k += layout_.stride) sum += weights[l++] * load(&by_level[k]);
      store(costs + i, vmax(-vlog<float>(sum), Pack<float>{}));
    }
  }

  void messages(std::span<const std::uint32_t> found, const float* cavities, std::vector<double>& masses,
                float* targets) const {
    const double top = *std::max_element(masses.begin(), masses.end());
    typename MixtureComponents<float, Binary>::Sum sum(components_, cavities, targets);
    for (std::size_t k = 0; k < found.size(); ++k) {
      if (masses[k] > top - depth / std::numbers::ln2)
        sum.add(found[k], std::exp2(static_cast<float>(masses[k] - top)));
    }
    sum.finish(weight_);
  }

  void gather(const Field& distributions, const Box& patch, float* cavities) const {
    const int side = patch.columns();
    for (int y = patch.top; y < patch.bottom; ++y, cavities += side) {
      const float* const from = distributions.at(y, patch.left);
      if constexpr (Binary) {  // A row spills into the next, which then overwrites it.
        for (int x = 0; x < side; x += lanes<float>)
          store(cavities + x, load(from + distributions.stride() + x) - load(from + x));
      } else {
        for (std::size_t l = 0; l < layout_.rows; ++l)
          std::copy_n(from + l * distributions.stride(), side, cavities + l * layout_.stride);
      }
    }
  }

  /// A binary message is the cost of level 1 less that of level 0.
  void scatter(const float* __restrict targets, const Box& patch, Field& sums) const {
    const int side = patch.columns();
    for (int y = patch.top; y < patch.bottom; ++y, targets += side) {
      for (std::size_t l = 0; l < layout_.rows; ++l) {
        float* const to = sums.at(y, patch.left) + (Binary ? 1 : l) * sums.stride();
        for (int x = 0; x < side; ++x) to[x] += targets[l * layout_.stride + x];
      }
    }
  }

  float weight_;
  MixtureComponents<float, Binary> components_;
  PatchLayout layout_;
  PatchSearch<> search_;
};

/// The cost of a layer on patches of levels: the least of its functions and its cap, or their soft minimum.
template <Semiring S>
class LayerCost {
 public:
  LayerCost(const PatchLayer& layer, Label levels, Run& run)
      : layer_(layer),
        levels_(levels),
        pixels_(static_cast<std::size_t>(layer.side) * layer.side),
        stride_(padded<double>(pixels_ * (levels_ - 1))),
        offsets_(cluster_offsets(layer)),
        weights_(offsets_.size() * stride_),
        search_(offsets_.size(), pixels_, levels_,
                *std::max_element(offsets_.begin(), offsets_.end()) - std::log(least_frequency) * pixels_, run,
                [this](std::size_t q, float* costs) { return prepare(q, costs); }) {}

  /// Over all patches of an image. The sum does not depend on the number of threads.
  [[nodiscard]] double total(const Image<Label>& image, Run& run) const {
    const Box box = box_of(image);
    const std::size_t across = (box.columns() - layer_.side) / layer_.step + 1;
    const std::size_t patches = ((box.rows() - layer_.side) / layer_.step + 1) * across;
    std::vector<double> sums(patches / search_.batch() + 1);
    std::vector<SearchScratch> scratches(run.threads().count);
    parallel_pieces(patches, search_.batch(), run.threads(), [&](std::size_t begin, std::size_t end, int worker) {
      SearchScratch& scratch = scratches[worker];
      scratch.codes.resize((end - begin) * pixels_);
      for (std::size_t n = begin; n < end; ++n) {
        const int y = static_cast<int>(n / across) * layer_.step;
        const int x = static_cast<int>(n % across) * layer_.step;
        copy_patch(image.data(), box, {y, x, y + layer_.side, x + layer_.side}, &scratch.codes[(n - begin) * pixels_]);
      }
      sums[begin / search_.batch()] = batch_total(end - begin, scratch, run, worker);
    });
    return std::accumulate(sums.begin(), sums.end(), 0.0);
  }

 private:
  /// A function that costs this much more than the best changes a soft minimum by 2e-9.
  static constexpr double depth = std::same_as<S, SumProduct> ? 20 : 0;

  double prepare(std::size_t q, float* costs) {
    Buffer<double> own(padded<double>(pixels_ * levels_), 1);
    cluster_frequencies(layer_, levels_, q, {own.data(), pixels_ * levels_});
    for (std::size_t k = 0; k < own.size(); k += lanes<double>) store(&own[k], -vlog<double>(load(&own[k])));
    std::fill_n(&weights_[q * stride_], stride_, 0);
    const double offset = offsets_[q];
    for (std::size_t i = 0; i < pixels_; ++i) offsets_[q] += own[i * levels_];
    for (std::size_t l = 0; l < levels_; ++l, costs += padded<float>(pixels_)) {
      for (std::size_t i = 0; i < pixels_; ++i) costs[i] = static_cast<float>(own[i * levels_ + l]);
      for (std::size_t i = 0; i < pixels_ && l > 0; ++i)
        weights_[q * stride_ + (l - 1) * pixels_ + i] = own[i * levels_ + l] - own[i * levels_];
    }
    return offset;
  }

  double batch_total(std::size_t count, SearchScratch& scratch, Run& run, int worker) const {
    search_.score(scratch.codes.data(), count, scratch, run, worker);
    Buffer<double> indicators(stride_);
    double total = 0;
    for (std::size_t n = 0; n < count; ++n) {
      run.check(worker);
      const std::span<const std::uint32_t> found = search_.find(n, count, depth, scratch);
      const std::uint8_t* const patch = &scratch.codes[n * pixels_];
      for (std::size_t l = 1; l < levels_; ++l) {
        double* __restrict const row = &indicators[(l - 1) * pixels_];
        for (std::size_t i = 0; i < pixels_; ++i) row[i] = int{patch[i] == static_cast<std::uint8_t>(l)};
      }
      double cost = layer_.cap;
      for (const std::size_t q : found) cost = S::merge(cost, evaluate(q, indicators.data()));
      total += cost;
    }
    return total;
  }

  [[nodiscard]] double evaluate(std::size_t q, const double* indicators) const {
    const double* const weights = &weights_[q * stride_];
    Pack<double> sum{};
    for (std::size_t k = 0; k < stride_; k += lanes<double>) sum += load(weights + k) * load(indicators + k);
    return offsets_[q] + reduce_sum(sum);
  }

  const PatchLayer& layer_;
  std::size_t levels_, pixels_, stride_;
  std::vector<double> offsets_;  // Of each function, with the weights of level 0.
  // By function, level from 1, and pixel: less the weight of level 0.
  std::vector<double, UnsetAllocator<double>> weights_;
  PatchSearch<> search_;
};

}  // namespace quadrille::detail::QUADRILLE_KERNELS
QUADRILLE_END_KERNELS
