// What is known of each pixel without the prior.
#pragma once

#include "quadrille/core/detail/budget.hpp"
#include "quadrille/learn/detail/field.hpp"
#include "quadrille/learn/detail/prior_costs.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// A noisy image of levels, or a cost for each pixel and level, read in place. Outside the image all is missing.
class Observations {
 public:
  /// Throws `InvalidInput` for input that does not suit the prior.
  Observations(const TexturePrior& prior, const NoisyImage& input)
      : input_(input), levels_(prior.levels), mismatch_(mismatch_cost(prior)) {
    input.levels != nullptr ? check_noisy_levels() : check_costs();
  }

  [[nodiscard]] Label levels() const { return levels_; }
  [[nodiscard]] const Box& box() const { return box_; }
  /// Whether each pixel is just a level, or missing.
  [[nodiscard]] bool are_levels() const { return input_.levels != nullptr; }
  [[nodiscard]] double mismatch() const { return mismatch_; }

  /// For a pixel of the image.
  [[nodiscard]] double cost(Label level, int y, int x) const {
    if (!are_levels()) return input_.costs[level].data()[box_.index(y, x)];
    const Label seen = input_.levels->data()[box_.index(y, x)];
    return seen == level || seen == missing_pixel ? 0 : mismatch_;
  }

  /// The first level of least cost, or `missing_pixel` if all cost the same.
  [[nodiscard]] Label best(int y, int x) const {
    if (!box_.contains(y, x)) return missing_pixel;
    if (are_levels()) return input_.levels->data()[box_.index(y, x)];
    Label least = 0;
    bool differ = false;
    for (Label l = 1; l < levels_; ++l) {
      differ = differ || cost(l, y, x) != cost(0, y, x);
      if (cost(l, y, x) < cost(least, y, x)) least = l;
    }
    return differ ? least : missing_pixel;
  }

  /// The costs in a box, less the least of each pixel.
  [[nodiscard]] Field costs(const Box& box) const {
    Field field(levels_, box);
    box.within(box_).for_each([&](int y, int x) {
      const Label seen = best(y, x);
      for (Label l = 0; l < levels_ && seen != missing_pixel; ++l) {
        const double excess = cost(l, y, x) - cost(seen, y, x);
        field(l, y, x) = static_cast<float>(excess <= std::numeric_limits<float>::max() ? excess : infinity);
      }
    });
    return field;
  }

 private:
  template <class Pixel>
  void set_box(const Image<Pixel>& image) {
    require(image.size() > 0, "the noisy image is empty");
    require_within(static_cast<double>(image.size()), limits::variables, "the pixels of the noisy image");
    box_ = box_of(image);
  }

  void check_noisy_levels() {
    set_box(*input_.levels);
    check_image(*input_.levels, levels_, "the noisy image", missing_pixel);
  }

  void check_costs() {
    require(std::ssize(input_.costs) == levels_, "the prior has ", levels_, " levels, but there are ",
            input_.costs.size(), " images of costs");
    set_box(input_.costs[0]);
    for (const Image<float>& costs : input_.costs)
      check_same_size(costs, "an image of costs", input_.costs[0], "the first");
    box_.for_each([&](int y, int x) {
      double least = infinity;
      for (Label l = 0; l < levels_; ++l)
        least = std::min(least, checked_cost(cost(l, y, x), "the cost of level ", l, " in row ", y, ", column ", x));
      require(least < infinity, "every level is forbidden in row ", y, ", column ", x);
    });
  }

  NoisyImage input_;
  Label levels_;
  double mismatch_;
  Box box_;
};

/// The image inside a margin of missing pixels. Patches may then hang over the border, where a pixel would otherwise
/// lie in too few of them to outweigh its noise. A mixture's larger patches gain nothing from more than half their
/// width.
[[nodiscard]] inline Box canvas_of(const TexturePrior& prior, const Box& image) {
  int margin = 0;
  for (const PatchLayer& layer : prior.layers)
    margin = std::max(margin, prior.kind == PriorKind::mixture ? layer.side / 2 : layer.side - 1);
  return image.grown(margin);
}

/// In which round each pixel is decided: holes are filled from their rims, a few pixels at a time.
class FillingOrder {
 public:
  static constexpr int pixels_per_round = 3;

  /// Throws `Stopped` when the run ends.
  QUADRILLE_ON_DEMAND
  FillingOrder(const Observations& seen, Run& run) : box_(seen.box()) {
    // Two passes find the city-block distance to the nearest pixel that is not missing.
    for (int y = 0; y < box_.bottom; ++y) {
      run.tick(4.0 * box_.right * seen.levels());
      for (int x = 0; x < box_.right; ++x) {
        if (seen.best(y, x) != missing_pixel) continue;
        distances_.resize(box_.size());
        distances_[box_.index(y, x)] = 1 + std::min(distance(y - 1, x), distance(y, x - 1));
      }
    }
    for (int y = box_.bottom - 1; y >= 0 && !distances_.empty(); --y) {
      run.tick(4.0 * box_.right);
      for (int x = box_.right - 1; x >= 0; --x) {
        int& own = distances_[box_.index(y, x)];
        own = std::min(own, 1 + std::min(distance(y + 1, x), distance(y, x + 1)));
        const auto number = static_cast<std::size_t>(round(y, x));
        if (number == 0) continue;
        if (number >= boxes_.size()) boxes_.resize(number + 1, {y, x, y, x});
        Box& box = boxes_[number];
        box = {y, std::min(x, box.left), box.bottom == box.top ? y + 1 : box.bottom, std::max(x + 1, box.right)};
      }
    }
  }

  [[nodiscard]] int rounds() const { return static_cast<int>(boxes_.size()); }
  /// A box around the pixels of a round.
  [[nodiscard]] const Box& box(int round) const { return boxes_[round]; }
  /// -1 outside the image.
  [[nodiscard]] int round(int y, int x) const {
    return box_.contains(y, x) ? std::max(0, distance(y, x) - 1) / pixels_per_round : -1;
  }
  /// Whether a pixel of the image is missing, and is filled before a round.
  [[nodiscard]] bool filled(int y, int x, int before) const { return distance(y, x) > 0 && round(y, x) < before; }

 private:
  [[nodiscard]] int distance(int y, int x) const {
    if (!box_.contains(y, x)) return 1 << 30;
    return distances_.empty() ? 0 : distances_[box_.index(y, x)];
  }

  Box box_;
  std::vector<int> distances_;  // Empty if no pixel is missing.
  std::vector<Box> boxes_ = {box_};
};

}  // namespace quadrille::detail::QUADRILLE_ISA
