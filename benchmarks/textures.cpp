// Learns and restores textures at 60% noise, and prints the errors and the times.
//
//   bench_textures [--levels N] [--prior KIND...] [--threads N] [--side N] [--sigma S] FOLDER...
//
// For two levels a folder holds train.png, validation.png, test.png and test-noisy.png. For more it holds original.png,
// which is reduced to 256 x 256, quantised, and cut into three such strips. With --side the test strip is repeated
// to fill a square. With --sigma it gets Gaussian noise instead, clipped to 8 bits, and is restored both from its greys
// and from their nearest levels.
#include <CLI/CLI.hpp>
#include <cstdio>
#include <map>
#include <random>

#include "common/program.hpp"
#include "common/texture.hpp"
#include "quadrille/learn/learn.hpp"
#include "quadrille/learn/scan.hpp"

namespace {

namespace qd = quadrille;

struct Strips {
  qd::Image<qd::Label> train, validation, test, noisy;
};

Strips read_strips(const std::string& folder, qd::Label levels) {
  const auto read = [&](const char* name) { return qd::to_levels(program::read_grey(folder + name), 2); };
  if (levels == 2) return {read("/train.png"), read("/validation.png"), read("/test.png"), read("/test-noisy.png")};
  const qd::Image<qd::Label> whole = qd::to_levels(program::reduced_texture(folder + "/original.png"), levels);
  return {whole.topRows(85), whole.middleRows(85, 85), whole.bottomRows(86),
          qd::add_noise(whole.bottomRows(86), levels, 0.6, 1)};
}

qd::Image<qd::Label> repeated(const qd::Image<qd::Label>& strip, int side) {
  return strip.replicate(side / strip.rows() + 1, side / strip.cols() + 1).topLeftCorner(side, side);
}

qd::Image<float> with_gaussian_noise(const qd::Image<qd::Label>& image, qd::Label levels, float sigma) {
  std::mt19937 random(1);
  std::normal_distribution<float> noise(0, 255 * sigma);
  return qd::to_greys(image, levels).unaryExpr([&](float grey) {
    return std::clamp(std::round(grey + noise(random)), 0.0F, 255.0F);
  });
}

}  // namespace

int main(int argc, char** argv) {
  CLI::App app("Restoration errors and times", "bench_textures");
  std::map<std::string, qd::PriorKind> named;
  std::vector kinds = {qd::PriorKind::pairwise, qd::PriorKind::envelope, qd::PriorKind::mixture};
  for (const qd::PriorKind kind : kinds) named.emplace(to_string(kind), kind);
  std::vector<std::string> folders;
  qd::LearnOptions options;
  int side = 0;
  float sigma = 0;
  app.add_option("--side", side)->check(CLI::PositiveNumber);
  app.add_option("--sigma", sigma)->check(CLI::PositiveNumber);
  app.add_option("FOLDER", folders)->required();
  app.add_option("--levels", options.levels);
  app.add_option("--threads", options.threads);
  app.add_option("--prior", kinds)->transform(CLI::CheckedTransformer(named))->allow_extra_args(false);
  return program::run(app, argc, argv, [&] {
    std::puts(
        "texture   prior     validation      test   learn s  restore s   (errors: 100 x mean distance of levels)");
    for (const std::string& folder : folders) {
      Strips strips = read_strips(folder, options.levels);
      if (side > 0) strips.noisy = qd::add_noise(strips.test = repeated(strips.test, side), options.levels, 0.6, 1);
      const qd::Image<float> greys =
          sigma > 0 ? with_gaussian_noise(strips.test, options.levels, sigma) : qd::Image<float>();
      if (sigma > 0) strips.noisy = (greys * static_cast<float>(options.levels - 1) / 255).round().cast<qd::Label>();
      options.validation = strips.validation;
      for (const qd::PriorKind kind : kinds) {
        options.kind = kind;
        const qd::LearnedTexture learned = qd::learn_texture(strips.train, options);
        const qd::Restoration restored = qd::restore_texture(learned.prior, strips.noisy, {.threads = options.threads});
        std::printf("%-9s %-9s %10.2f %9.2f %9.1f %10.2f\n", std::filesystem::canonical(folder).filename().c_str(),
                    std::string(to_string(kind)).c_str(), 100 * learned.validation_error,
                    100 * qd::mean_absolute_error(restored.image, strips.test), learned.seconds, restored.seconds);
        if (sigma > 0) {
          const qd::Restoration soft = qd::restore_texture(learned.prior, qd::scan_costs(greys, options.levels, sigma),
                                                           {.threads = options.threads});
          std::printf("%-30s %9.2f %20.2f\n", "  from the greys",
                      100 * qd::mean_absolute_error(soft.image, strips.test), soft.seconds);
        }
        std::fflush(stdout);
      }
    }
  });
}
