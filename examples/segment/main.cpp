// quadrille-segment: cuts an object out of a photograph, from a trimap.
#include <string>

#include "common/images.hpp"
#include "common/program.hpp"
#include "common/result.hpp"
#include "quadrille/cut/qpbo.hpp"
#include "quadrille/transform/binary.hpp"
#include "segment/energy.hpp"

namespace segment {
namespace {

struct Settings {
  std::string image, trimap, output;
  bool pairwise_only = false;
};

program::Json cut_out(const Settings& settings, int threads) {
  program::ImageFile output(settings.output);
  const program::ColourImage image = program::read_photograph(settings.image);
  const Trimap trimap = read_trimap(settings.trimap, image);

  const qd::FactorGraph<double> graph = energy(image, trimap, settings.pairwise_only);
  const program::Stopwatch clock;
  const qd::BinaryGraph reduced = qd::to_qpbf(graph);
  program::ProgressBar bar;  // Until here there is no answer to keep, so Ctrl-C ends the program.
  const qd::QpboSolution found = qd::qpbo(reduced.graph, {.threads = threads, .progress = bar.callback()});
  const qd::Labels labels = reduced.decode(found.labels);
  const double seconds = clock.seconds();

  output.draw_labels((255 * qd::Grid(image.rows(), image.cols()).image(labels)).cast<std::uint8_t>());
  output.commit();
  return {{"status", to_string(found.status)},
          {"methods", found.methods},
          {"stop", to_string(found.stop)},
          {"energy", program::number(graph.energy(labels))},
          {"lower_bound", program::number(reduced.decode_bound(found.lower_bound))},
          {"seconds", seconds}};
}

}  // namespace
}  // namespace segment

int main(int argc, char** argv) {
  program::CommonFlags flags;
  program::Program app("quadrille-segment", "Cuts an object out of a photograph.", flags);
  segment::Settings settings;
  app.add("IMAGE", &settings.image, "The photograph").required();
  app.add("TRIMAP", &settings.trimap,
          "255 foreground, 128 unknown, 0 or 64 background; where 64 occurs, colours are learned from it")
      .required();
  app.add_output(app, "-o,--output", settings.output, "The image to write: 255 for the object, 0 for the rest")
      .required();
  app.add("--pairwise-only", &settings.pairwise_only, "Leave out the terms on superpixels");
  return app.run(argc, argv, [&] { return segment::cut_out(settings, flags.threads); });
}
