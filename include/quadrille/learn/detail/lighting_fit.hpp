// Estimates the `Lighting` of an image of two levels.
//
// A pixel's chance of being white depends on its neighbours' mean, which tells the two levels apart even where the
// noise merges their histograms. The model is fitted to a sample by expectation maximisation, much as Wells, Grimson,
// Kikinis and Jolesz (1996) fit the gain of an MR image.
#pragma once

#include <array>
#include <numbers>
#include <optional>

#include "quadrille/core/detail/random.hpp"
#include "quadrille/learn/detail/lighting.hpp"
#include "quadrille/learn/levels.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Weighted least squares for `y = offset + slope x`.
struct LineFit {
  double weight = 0, x = 0, y = 0, xx = 0, xy = 0;

  void add(double w, double new_x, double new_y) {
    weight += w;
    x += w * new_x;
    y += w * new_y;
    xx += w * new_x * new_x;
    xy += w * new_x * new_y;
  }

  /// Where x hardly varies, the slope stays near `usual`.
  [[nodiscard]] double slope(double usual) const {
    const double ridge = 1e-3 * xx + 1e-300;
    return (xy - x * y / weight + ridge * usual) / (xx - x * x / weight + ridge);
  }
  [[nodiscard]] double offset(double slope) const { return (y - slope * x) / weight; }
};

/// Draws a sample of an image, and fits even and uneven light to it.
QUADRILLE_ON_DEMAND
class LightingFit {
 public:
  /// With `impulses`, some share of the greys at 0 and 255 may be salt and pepper. Some grey is not NaN.
  LightingFit(const Image<float>& greys, bool impulses) : box_(box_of(greys)) {
    // A NaN fails both tests. GCC 12 for aarch64 crashes on this loop with `fmin` and `fmax`.
    for (const float grey : std::span(greys.data(), greys.size())) {
      if (grey < least_) least_ = grey;
      if (grey > most_) most_ = grey;
    }
    const double side = std::max(24.0, std::sqrt(static_cast<double>(box_.size())) / 32);
    grid_.blocks = {0, 0, std::max(1, static_cast<int>(box_.rows() / side)),
                    std::max(1, static_cast<int>(box_.columns() / side))};
    grid_.block_height = 1.0 * box_.rows() / grid_.blocks.rows();
    grid_.block_width = 1.0 * box_.columns() / grid_.blocks.columns();
    draw_samples(greys);
    salted_ = impulses && shows_salt_and_pepper();
  }

  /// Whether the sample has greys between the image's darkest and lightest. If not, those are black and white.
  [[nodiscard]] bool has_greys() const {
    return std::any_of(samples_.begin(), samples_.end(),
                       [&](const Sample& s) { return s.grey > least_ && s.grey < most_; });
  }

  /// Even light, unless uneven light explains the sample better by more than its freedom would by chance.
  [[nodiscard]] Lighting best() const {
    Lighting even{
        .whites = {most_ > least_ ? most_ : 255}, .black_offset = most_ > least_ ? least_ : 0, .least_contrast = 1e-30};
    if (!has_greys()) return even;
    even = start(even);
    const double even_cost = improve(even);
    if (grid_.blocks.size() == 1) return even;
    Lighting uneven = start(grid_);
    const double chance = 2.0 * static_cast<double>(grid_.blocks.size()) + 0.002 * static_cast<double>(samples_.size());
    const double uneven_cost = improve(uneven);
    return uneven_cost + chance < even_cost ? uneven : even;
  }

 private:
  struct Sample {
    int y, x;
    float grey, around;  // Its own grey, and the mean of its neighbours.
  };

  /// Classes of the neighbours' mean, in eighths of the contrast from half of it below black.
  static constexpr int contexts = 16;
  /// At first black stays in proportion to white. Free from the start, it lets solid ink pass for dark paper.
  static constexpr int most_rounds = 50, rounds_without_glare = 15;

  void draw_samples(const Image<float>& greys) {
    const std::size_t count = std::min<std::size_t>(box_.size(), 1 << 17);
    Random random;
    for (std::size_t n = 0; n < count; ++n) {
      const std::size_t first = n * box_.size() / count;
      const std::size_t pixel = first + random.below((n + 1) * box_.size() / count - first);
      const auto y = static_cast<int>(pixel / box_.columns());
      const auto x = static_cast<int>(pixel % box_.columns());
      double sum = 0;
      double neighbours = 0;
      Box{y, x, y + 1, x + 1}.grown(1).within(box_).for_each([&](int v, int u) {
        if ((v == y && u == x) || std::isnan(greys(v, u))) return;
        sum += greys(v, u);
        ++neighbours;
      });
      if (!std::isnan(greys(y, x)))
        samples_.push_back({y, x, greys(y, x), static_cast<float>(neighbours > 0 ? sum / neighbours : greys(y, x))});
    }
  }

  [[nodiscard]] static std::size_t block_of(const Lighting& lighting, const Sample& sample) {
    return lighting.blocks.size() == 1 ? 0 : lighting.block_of(sample.y, sample.x);
  }

  /// What the samples of a block suggest on their own: the means of its darker and its lighter pixels, and whether
  /// those lie well apart.
  struct Guess {
    double black = 0, white = 0;
    bool two_levels = false;
  };

  [[nodiscard]] Guess guess(const std::vector<Sample>& samples) const {
    std::vector<float> greys;
    for (const Sample& sample : samples) {
      if (!salted_ || sample.grey != 255) greys.push_back(sample.grey);
    }
    const auto [low, high] = split_greys(greys);
    std::size_t light = 0;
    std::size_t between = 0;
    for (const double grey : greys) {
      light += grey > (low + high) / 2 ? 1 : 0;
      between += std::abs(grey - (low + high) / 2) < (high - low) / 6 ? 1 : 0;
    }
    const bool only_pepper = salted_ && low <= 0.05 * high;
    return {low, high, !only_pepper && low < 0.7 * high && 3 * light > greys.size() && 8 * between < light};
  }

  [[nodiscard]] std::vector<std::vector<Sample>> samples_by_block(const Lighting& lighting) const {
    std::vector<std::vector<Sample>> lists(lighting.blocks.size());
    for (const Sample& sample : samples_) lists[block_of(lighting, sample)].push_back(sample);
    return lists;
  }

  /// Whether nearly every block has greys of both 0 and 255.
  [[nodiscard]] bool shows_salt_and_pepper() const {
    double lacking = 0;
    for (const std::vector<Sample>& samples : samples_by_block(grid_)) {
      std::array<bool, 3> sides{};
      for (const Sample& sample : samples) sides[clipped_side(sample.grey) + 1] = true;
      lacking += samples.empty() || (sides[0] && sides[2]) ? 0 : 1;
    }
    return lacking <= 0.2 * static_cast<double>(grid_.blocks.size());
  }

  [[nodiscard]] Lighting start(Lighting lighting) const {
    std::vector<Guess> guesses;
    for (const std::vector<Sample>& samples : samples_by_block(lighting)) guesses.push_back(guess(samples));
    lighting.whites.resize(guesses.size());
    lighting.least_contrast = (most_ - least_) / 100;
    flood(guesses, lighting);
    LineFit dark;  // The blocks with most contrast have most say.
    for (std::size_t b = 0; b < guesses.size(); ++b)
      dark.add(guesses[b].white > 0 ? std::pow(lighting.whites[b] - guesses[b].black, 4) : 0, lighting.whites[b],
               guesses[b].black);
    lighting.black_offset = 0;
    lighting.black_slope = dark.x > 0 ? std::min(0.95, dark.y / dark.x) : 0;
    lighting.variance_offset = std::pow(lighting.least_contrast, 2);
    lighting.variance_slope = 0.09;
    return lighting;
  }

  /// Light changes gradually, and ink abruptly. So whites spread from the lightest block to its neighbours: one that is
  /// far darker than the white beside it, and shows no two levels of its own, is all ink and takes that white.
  static void flood(const std::vector<Guess>& guesses, Lighting& lighting) {
    const Box blocks = lighting.blocks;
    std::vector<std::pair<double, std::size_t>> frontier;
    std::vector<bool> reached(guesses.size());
    const auto reach = [&](std::size_t b, double white) {
      if (reached[b]) return;
      reached[b] = true;
      const Guess& own = guesses[b];
      const bool paper = own.white >= (own.two_levels ? 0.25 : 0.7) * white;
      lighting.whites[b] = paper ? own.white : white;
      frontier.emplace_back(paper ? own.white : -infinity, b);
      std::push_heap(frontier.begin(), frontier.end());
    };
    const auto lightest =
        std::max_element(guesses.begin(), guesses.end(), [](Guess a, Guess b) { return a.white < b.white; });
    for (reach(lightest - guesses.begin(), lightest->white); !frontier.empty();) {
      std::pop_heap(frontier.begin(), frontier.end());
      const std::size_t b = frontier.back().second;
      frontier.pop_back();
      const auto y = static_cast<int>(b / blocks.columns());
      const auto x = static_cast<int>(b % blocks.columns());
      Box{y, x, y + 1, x + 1}.grown(1).within(blocks).for_each(
          [&](int v, int u) { reach(blocks.index(v, u), lighting.whites[b]); });
    }
  }

  /// What a round of expectation gathers.
  struct Sums {
    std::vector<double> residuals, weights;  // Of each block's white.
    LineFit black = {}, variance = {};
    std::array<std::array<double, 2>, contexts> levels = {};
    double impulses = 0, cost = 0;
  };

  /// Runs the rounds, and returns -log of the likelihood.
  double improve(Lighting& lighting) const {
    std::array<double, contexts> white_shares;
    for (int k = 0; k < contexts; ++k) white_shares[k] = std::clamp((k - 3.5) / 8, 0.1, 0.9);
    double impulse_share = salted_ ? 0.1 : 0;
    double before = infinity;
    for (int round = 0; round < most_rounds; ++round) {
      Sums sums{std::vector<double>(lighting.whites.size()), std::vector<double>(lighting.whites.size())};
      for (const Sample& sample : samples_) expect(sample, lighting, white_shares, impulse_share, sums);
      if (round > rounds_without_glare + 1 &&
          std::abs(before - sums.cost) < 1e-4 * static_cast<double>(samples_.size()))
        break;
      before = sums.cost;
      for (int k = 0; k < contexts; ++k)
        white_shares[k] = (sums.levels[k][1] + 1) / (sums.levels[k][0] + sums.levels[k][1] + 2);
      impulse_share = sums.impulses / static_cast<double>(samples_.size());
      maximise(sums, round >= rounds_without_glare, lighting);
    }
    return before;
  }

  void expect(const Sample& sample, const Lighting& lighting, const std::array<double, contexts>& white_shares,
              double impulse_share, Sums& sums) const {
    const Tones tones = lighting.at(sample.y, sample.x);
    const double position = (sample.around - tones.black) / tones.contrast();
    const auto context = static_cast<int>(std::clamp(8 * position + 4, 0.0, contexts - 1.0));
    const int side = clipped_side(sample.grey);
    // For each level: the likelihood, and the first two moments of the noise in deviations, given any clipping.
    std::array<double, 2> likelihoods, means, squares;
    for (const int level : {0, 1}) {
      const double z = (sample.grey - (level == 0 ? tones.black : tones.white)) / tones.deviation;
      const double density = std::exp(-z * z / 2) / std::sqrt(2 * std::numbers::pi);
      const double tail = side == 0 ? 0 : std::erfc(side * z / std::numbers::sqrt2) / 2 + 1e-300;
      likelihoods[level] = (side == 0 ? density / tones.deviation : tail) * (1 - impulse_share) *
                           (level == 0 ? 1 - white_shares[context] : white_shares[context]);
      means[level] = side == 0 ? z : side * density / tail;
      squares[level] = side == 0 ? z * z : 1 + z * means[level];
    }
    const double impulse = side == 0 ? 0 : impulse_share / 2;
    const double stray = 1e-3 / (most_ - least_);  // A grey that is neither level, as on the edge of a stroke.
    const double total = likelihoods[0] + likelihoods[1] + impulse + stray;
    const double black = likelihoods[0] / total;
    const double white = likelihoods[1] / total;
    const double precision = 1 / (tones.deviation * tones.deviation);
    sums.cost -= std::log(total);
    sums.impulses += impulse / total;
    sums.levels[context][0] += black;
    sums.levels[context][1] += white;
    sums.black.add(black * precision, tones.white, tones.black + tones.deviation * means[0]);
    sums.variance.add((black + white) * precision * precision, tones.contrast() * tones.contrast(),
                      (black * squares[0] + white * squares[1]) / (black + white + 1e-300) / precision);
    const std::size_t b = block_of(lighting, sample);
    sums.residuals[b] += white * means[1] / tones.deviation;
    sums.weights[b] += white * precision;
  }

  void maximise(const Sums& sums, bool glare, Lighting& lighting) const {
    // Each white moves by its pixels' mean residual, and is drawn towards the line through its neighbours as if they
    // gave it to 2% of the contrast.
    const Box blocks = lighting.blocks;
    std::vector<double>& whites = lighting.whites;
    const std::vector<double> old = whites;
    const double pull = 1 / std::pow(0.02 * lighting.brightest().contrast(), 2);
    for (int sweep = 0; sweep < 8; ++sweep) {
      blocks.for_each([&](int y, int x) {
        const std::size_t b = blocks.index(y, x);
        double weight = sums.weights[b] + 1e-3 * pull;
        double sum = weight * old[b] + sums.residuals[b];
        // Gauss-Seidel on the squared second differences that hold this block, first, in the middle or last.
        for (const auto [dy, dx] : {std::array{0, 1}, std::array{1, 0}}) {
          for (const int k : {-1, 0, 1}) {
            const int v = y + k * dy;
            const int u = x + k * dx;
            if (!blocks.contains(v - dy, u - dx) || !blocks.contains(v + dy, u + dx)) continue;
            const double own = k == 0 ? -2 : 1;
            const double bend = whites[blocks.index(v - dy, u - dx)] - 2 * whites[blocks.index(v, u)] +
                                whites[blocks.index(v + dy, u + dx)];
            sum -= pull * own * (bend - own * whites[b]);
            weight += pull * own * own;
          }
        }
        whites[b] = std::clamp(sum / weight, least_ + lighting.least_contrast, most_);
      });
    }
    if (sums.black.weight > 0) {
      lighting.black_slope =
          std::clamp(glare ? sums.black.slope(lighting.black_slope) : sums.black.y / sums.black.x, 0.0, 1.0);
      lighting.black_offset =
          std::max(sums.black.offset(lighting.black_slope), least_ - lighting.black_slope * lighting.brightest().white);
    }
    if (sums.variance.weight > 0) {
      lighting.variance_slope = std::clamp(sums.variance.slope(0), 0.0, sums.variance.y / sums.variance.x);
      lighting.variance_offset =
          std::max(sums.variance.offset(lighting.variance_slope), std::pow(lighting.least_contrast, 2));
    }
  }

  bool salted_ = false;
  Box box_;
  double least_ = infinity, most_ = -infinity;
  Lighting grid_;
  std::vector<Sample> samples_;
};

/// The lighting under Gaussian noise alone.
QUADRILLE_ON_DEMAND
[[nodiscard]] Lighting fit_lighting(const Image<float>& greys) { return LightingFit(greys, false).best(); }

/// The lighting, if it moves the middle between black and white by a quarter of the least contrast.
QUADRILLE_ON_DEMAND
[[nodiscard]] std::optional<Lighting> uneven_lighting(const Image<float>& greys) {
  Lighting lighting = LightingFit(greys, true).best();
  const Tones darkest = lighting.darkest();
  if (lighting.brightest().middle() - darkest.middle() < darkest.contrast() / 4) return std::nullopt;
  return lighting;
}

}  // namespace quadrille::detail::QUADRILLE_ISA
