// quadrille-restore: learns a texture from a clean image, and restores noisy or incomplete images of it.
#include <algorithm>
#include <iomanip>
#include <optional>
#include <string>

#include "common/commands.hpp"
#include "common/program.hpp"
#include "common/ranks.hpp"
#include "common/result.hpp"
#include "common/texture.hpp"
#include "quadrille/learn/learn.hpp"
#include "quadrille/learn/prior_file.hpp"
#include "quadrille/learn/restore.hpp"
#include "quadrille/learn/scan.hpp"
#include "quadrille/mpi/solvers.hpp"

namespace restore {
namespace {

namespace qd = quadrille;
using program::about;
using program::Json;
using program::require;
using Levels = qd::Image<qd::Label>;

struct Flags {
  program::CommonFlags common;
  qd::LearnOptions learn;
  std::string image, model, output, validation, truth, panel, mask, prior;
  double sigma = 0;
  bool no_deviations = false;
  bool pairwise_only = false;
};

Levels read_levels(const std::string& path, qd::Label levels) {
  return qd::scan_levels(program::read_grey(path), levels);
}

/// Missing pixels are red.
program::ColourImage picture(const Levels& image, qd::Label levels) {
  program::ColourImage colour = program::to_colour(qd::to_greys(image.max(0), levels));
  for (Eigen::Index k = 0; k < image.size(); ++k) {
    if (image(k) == qd::missing_pixel) colour(k) = program::Colour(220, 60, 60);
  }
  return colour;
}

template <class A, class B>
void check_same_size(const qd::Image<A>& a, const std::string& a_name, const qd::Image<B>& b,
                     const std::string& b_name) {
  require(a.rows() == b.rows() && a.cols() == b.cols(), a_name, " has ", a.cols(), " x ", a.rows(), " pixels, but ",
          b_name, " has ", b.cols(), " x ", b.rows());
}

double share_wrong(const Levels& image, const Levels& truth) {
  return static_cast<double>((image != truth).count()) / static_cast<double>(truth.size());
}

/// The caption gives the error if there is a truth.
program::Captioned captioned(const std::string& name, const Levels& image, const Levels& truth, qd::Label levels) {
  if (truth.size() == 0) return {name, picture(image, levels)};
  return {program::text(name, ": ", std::fixed, std::setprecision(1), 100 * share_wrong(image, truth), "% wrong"),
          picture(image, levels)};
}

qd::PriorKind prior_kind(const Flags& flags) {
  require(flags.prior != "mixture" || !flags.no_deviations,
          "a mixture is made of deviation functions: use --no-deviations with --prior envelope");
  if (flags.pairwise_only) return qd::PriorKind::pairwise;
  if (flags.no_deviations) return qd::PriorKind::patterns;
  return flags.prior == "envelope" ? qd::PriorKind::envelope : qd::PriorKind::mixture;
}

qd::LearnOptions learn_options(const Flags& flags) {
  qd::LearnOptions options = flags.learn;
  options.kind = prior_kind(flags);
  options.seed = flags.common.seed;
  options.threads = flags.common.threads;
  require(options.noise >= 0 && options.noise < 1, "the noise must be at least 0 and below 1, not ", options.noise);
  require(options.patch != 1, "a patch needs a side of at least 2, not 1");
  return options;
}

qd::LearnedTexture learn_usable(const Levels& train, const qd::LearnOptions& options) {
  qd::LearnedTexture learned = qd::learn_texture(train, options);
  require(learned.status != qd::Status::unreliable,
          "learning was interrupted before it had a usable prior, so nothing is written");
  return learned;
}

Json learn(const Flags& flags) {
  qd::LearnOptions options = learn_options(flags);
  const Levels train = read_levels(flags.image, options.levels);
  if (!flags.validation.empty()) options.validation = read_levels(flags.validation, options.levels);
  program::OutputFile file(flags.output, {flags.image, flags.validation});
  program::ProgressBar bar;
  options.progress = bar.callback();
  const qd::LearnedTexture learned = about(flags.image, [&] { return learn_usable(train, options); });
  file.fill([&](std::ostream& out) { qd::write_prior(out, learned.prior); });
  file.commit();
  return {{"prior", to_string(options.kind)},
          {"validation_error", learned.validation_error},
          {"stop", to_string(learned.stop)},
          {"seconds", learned.seconds}};
}

Json restore_image(const Flags& flags) {
  std::ifstream in = program::open_input(flags.model);
  const qd::TexturePrior prior = qd::read_prior(in, flags.model);
  qd::Image<float> greys = program::read_grey(flags.image);
  if (!flags.mask.empty()) {
    const qd::Image<bool> missing = program::read_grey(flags.mask) != 0;
    check_same_size(missing, flags.mask, greys, flags.image);
    require(!missing.all(), flags.mask, ": the mask hides every pixel; it must be 0 where pixels are known");
    greys = missing.select(std::nanf(""), greys);
  }
  // With --sigma the levels serve only the panel.
  const Levels noisy = flags.sigma == 0 || !flags.panel.empty() ? qd::scan_levels(greys, prior.levels) : Levels();

  const Levels truth = flags.truth.empty() ? Levels() : read_levels(flags.truth, prior.levels);
  if (!flags.truth.empty()) check_same_size(truth, flags.truth, greys, flags.image);
  program::ImageFile output(flags.output, {flags.model});
  std::optional<program::ImageFile> panel;
  if (!flags.panel.empty()) panel.emplace(flags.panel, std::vector{flags.model});
  require(!panel || !panel->collides_with(output), flags.panel, ": --panel and --output are the same file");

  std::vector<qd::Image<float>> costs;
  if (flags.sigma != 0) costs = qd::scan_costs(greys, prior.levels, flags.sigma);
  greys.resize(0, 0);

  program::ProgressBar bar;
  const qd::RestoreOptions options{.threads = flags.common.threads, .progress = bar.callback()};
  const qd::Restoration restored = about(flags.image, [&] {
    return costs.empty() ? qd::mpi::restore_texture(program::ranks(), prior, noisy, options)
                         : qd::mpi::restore_texture(program::ranks(), prior, costs, options);
  });
  if (!program::is_first_rank()) return {};
  output.draw_labels(qd::to_greys(restored.image, prior.levels));
  if (panel) {
    std::vector pictures = {captioned("noisy", noisy, truth, prior.levels),
                            captioned("restored", restored.image, truth, prior.levels)};
    if (truth.size() > 0) pictures.insert(pictures.begin(), captioned("clean", truth, {}, prior.levels));
    panel->draw(program::panel(pictures));
    panel->commit();
  }
  output.commit();

  Json json;
  if (restored.energy < qd::infinity || restored.stop != qd::Stop::interrupted)
    json["energy"] = program::number(restored.energy);
  json["stop"] = to_string(restored.stop);
  json["seconds"] = restored.seconds;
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
  qd::LearnOptions options = learn_options(flags);
  options.progress = bar.callback();
  options.validation = texture.bottomLeftCorner(half, half);
  for (const qd::PriorKind kind : {qd::PriorKind::pairwise, qd::PriorKind::envelope, qd::PriorKind::mixture}) {
    options.kind = kind;
    const qd::TexturePrior prior = learn_usable(texture.topRows(half), options).prior;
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

void add_learn_flags(program::Program& app, program::Command command, Flags& flags) {
  command.add("TRAIN", &flags.image, "A clean image of the texture").required();
  command.add("--validation", &flags.validation, "Another, to tune on; by default a third of TRAIN");
  command.add("--noise", &flags.learn.noise, "The share of pixels replaced by a random level; 0.6 by default");
  app.add_output(command, "-o,--output", flags.output, "The file for the learned prior").required();
  command.add("--patch", &flags.learn.patch, "The side of the patches").positive();
  command.add("--patterns", &flags.learn.patterns, "Clusters of patches").positive();
  command.add("--no-deviations", &flags.no_deviations, "Hard patterns in place of deviation functions");
  command.add("--pairwise-only", &flags.pairwise_only, "No patches");
  command.add("--prior", &flags.prior, "mixture (default), or the envelope of the 2009 paper")
      .one_of({"envelope", "mixture"});
  command.add("--levels", &flags.learn.levels, "The number of greys; 2 by default");
}

void add_run_flags(program::Program& app, program::Command command, Flags& flags) {
  command.add("MODEL", &flags.model, "A file that learn wrote").required();
  command.add("NOISY", &flags.image, "The image to restore").required();
  app.add_output(command, "-o,--output", flags.output, "The restored image").required();
  command.add("--truth", &flags.truth, "The clean image, to measure the error");
  app.add_output(command, "--panel", flags.panel, "Write a captioned side-by-side picture");
  command.add("--mask", &flags.mask, "An image that is not 0 where pixels are missing");
  command.add("--sigma", &flags.sigma, "The deviation of Gaussian noise, as a share of black to white").positive();
}

}  // namespace

int command(int argc, char** argv) {
  Flags flags;
  program::Program app("quadrille-restore", "Learns a texture, and restores noisy or incomplete images of it.",
                       flags.common);
  const program::Command learn_command = app.add_subcommand("learn", "Learn a prior from a clean image");
  const program::Command run_command = app.add_subcommand("run", "Restore an image");
  program::Command demo_command =
      app.add_subcommand("demo", "Learn from part of a photograph, and restore the rest from noise");
  add_learn_flags(app, learn_command, flags);
  add_run_flags(app, run_command, flags);
  demo_command.add("IMAGE", &flags.image, "A photograph of a texture").required();
  app.add_output(demo_command, "--panel", flags.panel, "The picture to write").required();
  return app.run(argc, argv, [&] {
    require(!program::mpi_job || run_command.was_given(), learn_command.was_given() ? "learn" : "demo",
            " cannot be spread over ranks: use quadrille-restore");
    if (learn_command.was_given()) return learn(flags);
    return run_command.was_given() ? restore_image(flags) : demo(flags);
  });
}

}  // namespace restore
