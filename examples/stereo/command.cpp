// quadrille-stereo: a disparity map from a rectified pair of images.
#include <filesystem>
#include <string>

#include "common/commands.hpp"
#include "common/images.hpp"
#include "common/program.hpp"
#include "common/ranks.hpp"
#include "common/result.hpp"
#include "common/signals.hpp"
#include "stereo/match.hpp"
#include "stereo/memory.hpp"

namespace stereo {
namespace {

using program::require;

struct Settings {
  std::string left, right, output;
  int disparities = 0, min_disparity = 0;
  double scale = 1;
  bool subpixel = false;
  std::optional<double> time, memory;

  /// That an integer output may have to hold.
  [[nodiscard]] double largest_value() const { return (disparities - 1) * scale; }
};

void check_flags(const Settings& settings) {
  require(settings.disparities >= 1, "--disparities must be at least 1, not ", settings.disparities);
  require(settings.scale > 0 && settings.scale < qd::infinity, "--scale must be above 0, not ", settings.scale);
  require(settings.time.value_or(0) >= 0, "--time must be at least 0");
  require(settings.memory.value_or(1) > 0, "--memory must be above 0");
}

void check_output(const Settings& settings, const program::ImageFile& output) {
  require(output.holds_floats() || settings.largest_value() <= output.largest_integer(), settings.disparities - 1,
          " x scale ", settings.scale, " does not fit the output, whose pixels end at ", output.largest_integer(),
          ": use a --scale of at most ", output.largest_integer(), "/", settings.disparities - 1, ", or write ",
          settings.largest_value() <= UINT16_MAX ? ".png or .pfm" : ".pfm");
}

/// Both at once, unless one may keep the program waiting, as a pipe does: signals are held meanwhile.
[[nodiscard]] std::array<program::ColourImage, 2> read_pair(const Settings& settings, int threads) {
  std::error_code ignored;
  const bool plain = std::filesystem::is_regular_file(settings.left, ignored) &&
                     std::filesystem::is_regular_file(settings.right, ignored);
  if (threads == 1 || !plain)
    return {program::read_photograph(settings.left), program::read_photograph(settings.right)};
  std::array<program::ColourImage, 2> images;
  const program::HeldSignals held;
  Workers::at_once(2, [&](int k) { images[k] = program::read_photograph(k == 0 ? settings.left : settings.right); });
  return images;
}

[[nodiscard]] Range checked_range(const Settings& settings, const program::ColourImage& left,
                                  const program::ColourImage& right) {
  require(left.rows() == right.rows() && left.cols() == right.cols(), "the images differ in size: ", settings.left,
          " is ", left.cols(), " x ", left.rows(), " pixels, and ", settings.right, " is ", right.cols(), " x ",
          right.rows());
  require(settings.disparities <= left.cols(), "--disparities ", settings.disparities, " is more than the width of ",
          settings.left, ", which is ", left.cols());
  const std::int64_t highest = std::int64_t{settings.min_disparity} + settings.disparities - 1;
  require(settings.min_disparity > -left.cols() && highest < left.cols(), "with --min-disparity ",
          settings.min_disparity, " the disparities run to ", highest, ", but ", settings.left,
          " has matches only from ", 1 - left.cols(), " to ", left.cols() - 1);
  return {settings.min_disparity, static_cast<int>(highest)};
}

void draw(const qd::Image<float>& disparities, const Settings& settings, program::ImageFile& output) {
  if (output.holds_floats()) return output.draw_floats(disparities);
  const program::DeepImage values =
      ((disparities.cast<double>() - settings.min_disparity) * settings.scale).rint().cast<std::uint16_t>();
  settings.largest_value() <= UINT8_MAX ? output.draw_labels(values.cast<std::uint8_t>()) : output.draw_deep(values);
}

program::Json match(const Settings& settings, const program::CommonFlags& flags) {
  check_flags(settings);
  program::ImageFile output(settings.output);
  check_output(settings, output);
  const qd::mpi::Ranks ranks = program::ranks();
  auto [left, right] = ranks.together([&] { return read_pair(settings, flags.threads); });
  const Range range = checked_range(settings, left, right);
  const Level full{0, left.rows(), left.cols(), range};
  (void)qd::mpi::Band(ranks, qd::Grid(full.rows, full.columns), least_rows(full));  // It refuses too many ranks.
  const double system = system_memory();
  const double memory = std::min(system, settings.memory.value_or(qd::infinity) * gibibyte);
  require_memory(full, ranks.size(), memory, memory < system ? "--memory allows" : "the system gives");

  program::ProgressBar bar;  // Until here there is no answer to keep, so Ctrl-C ends the program.
  const Options options{range,  settings.subpixel, flags.threads, settings.time.value_or(qd::infinity),
                        memory, bar.callback(),    ranks};
  Matcher matcher(std::move(left), std::move(right), options);
  // A small pair needs no exchange, but nothing may be written before all ranks have come so far.
  const Match found = ranks.together([&] { return std::move(matcher).run(); });
  if (!program::is_first_rank()) return {};
  draw(found.disparities, settings, output);
  output.commit();
  const qd::Solution& solution = found.solution;
  return {{"status", to_string(solution.status)},
          {"methods", solution.methods},
          {"stop", to_string(solution.stop)},
          {"energy", solution.energy},
          {"lower_bound", program::number(solution.lower_bound)},
          {"reduction", 1 << found.halvings},
          {"seconds", solution.seconds}};
}

}  // namespace

int command(int argc, char** argv) {
  program::CommonFlags flags;
  program::Program app("quadrille-stereo", "Finds the disparity of each pixel of the left image of a rectified pair.",
                       flags);
  Settings settings;
  app.add("LEFT", &settings.left, "The left image").required();
  app.add("RIGHT", &settings.right, "The right image; left (x, y) matches right (x - d, y)").required();
  app.add("--disparities", &settings.disparities, "How many values of d to try").required();
  app.add("--min-disparity", &settings.min_disparity, "The least of them, which may be negative; 0 by default");
  app.add_output(app, "-o,--output", settings.output, "The image to write: of 8 or 16 bits, or a .pfm of d itself")
      .required();
  app.add("--scale", &settings.scale, "Write d less the least, times this; 1 by default");
  app.add("--subpixel", &settings.subpixel, "Find fractions of a pixel; write them to a .pfm, or with a --scale");
  app.add("--time", &settings.time, "After so many seconds, write the finest result so far");
  app.add("--memory", &settings.memory, "Memory budget in GiB; by default what the system has");
  return app.run(argc, argv, [&] { return match(settings, flags); });
}

}  // namespace stereo
