// quadrille-restore: learns a texture from a clean image, and restores noisy or incomplete images of it.
#include <iomanip>
#include <optional>
#include <string>

#include "common/program.hpp"
#include "common/texture.hpp"
#include "quadrille/learn/learn.hpp"
#include "quadrille/learn/prior_file.hpp"

namespace {

namespace qd = quadrille;
using program::about;
using program::Json;
using Levels = qd::Image<qd::Label>;

struct Flags {
  program::CommonFlags common;
  qd::LearnOptions learn;
  std::string image, model, output, validation, truth, panel, mask, prior;
  bool no_deviations = false;
  bool pairwise_only = false;
};

Levels read_levels(const std::string& path, qd::Label levels) {
  return qd::to_levels(program::read_grey(path), levels);
}

cv::Mat picture(const Levels& image, qd::Label levels) {
  cv::Mat colour;
  cv::cvtColor(program::to_mat(qd::to_greys(image.max(0), levels)), colour, cv::COLOR_GRAY2BGR);
  colour.setTo(cv::Scalar(60, 60, 220), program::to_mat(image) == qd::missing_pixel);
  return colour;
}

double share_wrong(const Levels& image, const Levels& truth) {
  return static_cast<double>((image != truth).count()) / static_cast<double>(truth.size());
}

/// The caption gives the error if there is a truth.
program::Captioned captioned(const std::string& name, const Levels& image, const Levels& truth, qd::Label levels) {
  if (truth.size() == 0) return {name, picture(image, levels)};
  return {qd::detail::text(name, ": ", std::fixed, std::setprecision(1), 100 * share_wrong(image, truth), "% wrong"),
          picture(image, levels)};
}

qd::LearnOptions learn_options(const Flags& flags, program::ProgressBar& bar) {
  qd::detail::require(flags.prior != "mixture" || !flags.no_deviations,
                      "a mixture is made of deviation functions: use --no-deviations with --prior envelope");
  qd::LearnOptions options = flags.learn;
  options.kind = flags.pairwise_only         ? qd::PriorKind::pairwise
                 : flags.no_deviations       ? qd::PriorKind::patterns
                 : flags.prior == "envelope" ? qd::PriorKind::envelope
                                             : qd::PriorKind::mixture;
  options.seed = flags.common.seed;
  options.threads = flags.common.threads;
  options.progress = bar.callback();
  qd::detail::check_learn_options(options);
  return options;
}

Json learn(const Flags& flags) {
  program::ProgressBar bar;
  qd::LearnOptions options = learn_options(flags, bar);
  const Levels train = read_levels(flags.image, options.levels);
  if (!flags.validation.empty()) options.validation = read_levels(flags.validation, options.levels);
  program::OutputFile file(flags.output);
  const qd::LearnedTexture learned = about(flags.image, [&] { return qd::learn_texture(train, options); });
  file.fill([&](std::ostream& out) { qd::write_prior(out, learned.prior); });
  file.commit();
  return {{"prior", to_string(options.kind)},
          {"validation_error", learned.validation_error},
          {"stop", to_string(learned.stop)},
          {"seconds", learned.seconds}};
}

Json restore(const Flags& flags) {
  std::ifstream in = program::open_input(flags.model);
  const qd::TexturePrior prior = qd::read_prior(in, flags.model);
  qd::Image<float> greys = program::read_grey(flags.image);
  qd::Image<bool> missing = qd::Image<bool>::Constant(greys.rows(), greys.cols(), false);
  if (!flags.mask.empty()) {
    missing = program::read_grey(flags.mask) != 0;
    qd::detail::check_same_size(missing, flags.mask, greys, flags.image);
    qd::detail::require(!missing.all(), flags.mask,
                        ": the mask hides every pixel; it must be 0 where pixels are known");
  }
  // Whatever lies under the mask must not sway where the levels are split.
  qd::Image<float> known(1, greys.size() - missing.count());
  for (Eigen::Index k = 0, n = 0; k < greys.size(); ++k) {
    if (!missing(k)) known(n++) = greys(k);
  }
  const Levels seen = qd::to_levels(known, prior.levels);
  Levels noisy(greys.rows(), greys.cols());
  for (Eigen::Index k = 0, n = 0; k < greys.size(); ++k) noisy(k) = missing(k) ? qd::missing_pixel : seen(n++);

  const Levels truth = flags.truth.empty() ? Levels() : read_levels(flags.truth, prior.levels);
  if (!flags.truth.empty()) qd::detail::check_same_size(truth, flags.truth, noisy, flags.image);
  program::ImageFile output(flags.output);
  std::optional<program::ImageFile> panel;
  if (!flags.panel.empty()) panel.emplace(flags.panel);

  program::ProgressBar bar;
  const qd::Restoration restored = about(flags.image, [&] {
    return qd::restore_texture(prior, noisy, {.threads = flags.common.threads, .progress = bar.callback()});
  });
  output.draw(program::to_mat(qd::to_greys(restored.image, prior.levels)));
  if (panel) {
    std::vector pictures = {captioned("noisy", noisy, truth, prior.levels),
                            captioned("restored", restored.image, truth, prior.levels)};
    if (truth.size() > 0) pictures.insert(pictures.begin(), captioned("clean", truth, {}, prior.levels));
    panel->draw(program::panel(pictures));
    panel->commit();
  }
  output.commit();

  Json json = {
      {"energy", program::number(restored.energy)}, {"stop", to_string(restored.stop)}, {"seconds", restored.seconds}};
  if (truth.size() > 0) {
    json["error"] = share_wrong(restored.image, truth);
    json["mean_absolute_error"] = qd::mean_absolute_error(restored.image, truth);
  }
  return json;
}

/// Learns from three quarters of a photograph, and restores the fourth from noise under each kind of prior.
Json demo(const Flags& flags) {
  program::ImageFile panel(flags.panel);
  const Levels texture = program::binary_texture(flags.image);
  const Eigen::Index half = texture.rows() / 2;
  const Levels clean = texture.bottomRightCorner(half, half);
  const Levels noisy = qd::add_noise(clean, 2, flags.learn.noise, flags.common.seed);
  std::vector pictures = {captioned("clean", clean, {}, 2), captioned("noisy", noisy, clean, 2)};
  Json json = {{"noisy_error", share_wrong(noisy, clean)}};
  program::ProgressBar bar;
  qd::LearnOptions options = learn_options(flags, bar);
  options.validation = texture.bottomLeftCorner(half, half);
  for (const qd::PriorKind kind : {qd::PriorKind::pairwise, qd::PriorKind::envelope, qd::PriorKind::mixture}) {
    options.kind = kind;
    const qd::TexturePrior prior = qd::learn_texture(texture.topRows(half), options).prior;
    const Levels restored =
        qd::restore_texture(prior, noisy, {.threads = options.threads, .progress = options.progress}).image;
    const std::string name(to_string(kind));
    pictures.push_back(captioned(kind == qd::PriorKind::pairwise ? name : "higher-order " + name, restored, clean, 2));
    json[name + "_error"] = share_wrong(restored, clean);
  }
  panel.draw(program::panel(pictures));
  panel.commit();
  json["panel"] = flags.panel;
  return json;
}

void add_learn_flags(CLI::App& command, Flags& flags) {
  command.add_option("TRAIN", flags.image, "A clean image of the texture")->required();
  command.add_option("--validation", flags.validation, "Another, to tune on; by default a third of TRAIN");
  command.add_option("--noise", flags.learn.noise, "The share of pixels replaced by a random level")
      ->capture_default_str();
  command.add_option("-o,--output", flags.output, "The file for the learned prior")->required();
  command.add_option("--patch", flags.learn.patch, "The side of the patches")->check(CLI::PositiveNumber);
  command.add_option("--patterns", flags.learn.patterns, "Clusters of patches")->check(CLI::PositiveNumber);
  command.add_flag("--no-deviations", flags.no_deviations, "Hard patterns in place of deviation functions");
  command.add_flag("--pairwise-only", flags.pairwise_only, "No patches");
  command.add_option("--prior", flags.prior, "mixture (default), or the envelope of the 2009 paper")
      ->transform(CLI::IsMember({"envelope", "mixture"}, CLI::ignore_case));
  command.add_option("--levels", flags.learn.levels, "The number of greys")->capture_default_str();
}

void add_run_flags(CLI::App& command, Flags& flags) {
  command.add_option("MODEL", flags.model, "A file that learn wrote")->required();
  command.add_option("NOISY", flags.image, "The image to restore")->required();
  command.add_option("-o,--output", flags.output, "The restored image")->required();
  command.add_option("--truth", flags.truth, "The clean image, to measure the error");
  command.add_option("--panel", flags.panel, "Write a captioned side-by-side picture");
  command.add_option("--mask", flags.mask, "An image that is not 0 where pixels are missing");
}

}  // namespace

int main(int argc, char** argv) {
  CLI::App app("Learns a texture, and restores noisy or incomplete images of it.", "quadrille-restore");
  Flags flags;
  program::add_common_flags(app, flags.common);
  app.require_subcommand(1)->fallthrough();
  CLI::App* learn_command = app.add_subcommand("learn", "Learn a prior from a clean image");
  CLI::App* run_command = app.add_subcommand("run", "Restore an image");
  CLI::App* demo_command =
      app.add_subcommand("demo", "Learn from part of a photograph, and restore the rest from noise");
  add_learn_flags(*learn_command, flags);
  add_run_flags(*run_command, flags);
  demo_command->add_option("IMAGE", flags.image, "A photograph of a texture")->required();
  demo_command->add_option("--panel", flags.panel, "The picture to write")->required();
  return program::run(app, argc, argv, [&] {
    program::print(*learn_command ? learn(flags) : *run_command ? restore(flags) : demo(flags), flags.common);
  });
}
