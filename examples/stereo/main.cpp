// quadrille-stereo: a disparity map from a rectified pair of images.
#include <string>

#include "common/images.hpp"
#include "common/program.hpp"
#include "common/result.hpp"
#include "stereo/energy.hpp"

namespace stereo {
namespace {

struct Settings {
  std::string left, right, output;
  int disparities = 0;
  double scale = 1;
};

program::Json match(const Settings& settings, const program::CommonFlags& flags) {
  using program::require;
  require(settings.disparities >= 1, "--disparities must be at least 1, not ", settings.disparities);
  require(settings.scale > 0 && settings.scale < qd::infinity, "--scale must be above 0, not ", settings.scale);
  const int largest = settings.disparities - 1;
  require(largest * settings.scale <= 255, "disparity ", largest, " x scale ", settings.scale,
          " does not fit the output, whose pixels end at 255: use a --scale of at most 255/", largest);
  program::ImageFile output(settings.output);
  const program::ColourImage left = program::read_colour(settings.left);
  const program::ColourImage right = program::read_colour(settings.right);
  require(left.rows() == right.rows() && left.cols() == right.cols(), "the images differ in size: ", settings.left,
          " is ", left.cols(), " x ", left.rows(), " pixels, and ", settings.right, " is ", right.cols(), " x ",
          right.rows());
  require(settings.disparities <= left.cols(), "--disparities ", settings.disparities, " is more than the width of ",
          settings.left, ", which is ", left.cols());

  const qd::FactorGraph<float> graph = energy(left, right, settings.disparities);
  program::ProgressBar bar;  // Until here there is no answer to keep, so Ctrl-C ends the program.
  const qd::Solution found = solve(graph, flags.threads, bar.callback());

  const qd::Image<qd::Label> disparity = qd::Grid(left.rows(), left.cols()).image(found.labels);
  output.draw_numbers((disparity.cast<double>() * settings.scale).rint().cast<std::uint8_t>());
  output.commit();
  return {{"status", to_string(found.status)},
          {"methods", found.methods},
          {"stop", to_string(found.stop)},
          {"energy", found.energy},
          {"lower_bound", program::number(found.lower_bound)},
          {"seconds", found.seconds}};
}

}  // namespace
}  // namespace stereo

int main(int argc, char** argv) {
  program::CommonFlags flags;
  program::Program app("quadrille-stereo", "Finds the disparity of each pixel of the left image of a rectified pair.",
                       flags);
  stereo::Settings settings;
  app.add("LEFT", &settings.left, "The left image").required();
  app.add("RIGHT", &settings.right, "The right image; left (x, y) matches right (x - d, y)").required();
  app.add("--disparities", &settings.disparities, "Try d from 0 to this less 1").required();
  app.add_output(app, "-o,--output", settings.output, "The 8-bit image to write").required();
  app.add("--scale", &settings.scale, "Write d times this; 1 by default");
  return app.run(argc, argv, [&] { return stereo::match(settings, flags); });
}
