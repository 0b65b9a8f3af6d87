// quadrille-segment: cuts an object out of a photograph, from a trimap.
#include <string>

#include "common/images.hpp"
#include "common/program.hpp"
#include "quadrille/cut/qpbo.hpp"
#include "quadrille/transform/binary.hpp"
#include "segment/energy.hpp"

namespace segment {
namespace {

struct Settings {
  std::string image, trimap, output;
  bool pairwise_only = false;
};

program::Json cut_out(const Settings& settings) {
  program::ImageFile output(settings.output);
  const cv::Mat3f image = program::read_colour(settings.image);
  const Trimap trimap = read_trimap(settings.trimap, image.size());

  program::ProgressBar bar;
  const qd::FactorGraph<double> graph = energy(image, trimap, settings.pairwise_only);
  const qd::detail::Run clock(0, qd::infinity, {});
  const qd::BinaryGraph reduced = qd::to_qpbf(graph);
  const qd::QpboSolution found = qd::qpbo(reduced.graph, {.progress = bar.callback()});
  const qd::Labels labels = reduced.decode(found.labels);
  const double seconds = clock.seconds();

  output.draw(program::to_mat(qd::Grid(image.rows, image.cols).image(labels)) > 0);
  output.commit();
  return {{"status", to_string(found.status)},
          {"methods", found.methods},
          {"stop", to_string(found.stop)},
          {"energy", graph.energy(labels)},
          {"lower_bound", reduced.decode_bound(found.lower_bound)},
          {"seconds", seconds}};
}

}  // namespace
}  // namespace segment

int main(int argc, char** argv) {
  CLI::App app("Cuts an object out of a photograph.", "quadrille-segment");
  program::CommonFlags flags;
  segment::Settings settings;
  app.add_option("IMAGE", settings.image, "The photograph")->required();
  app.add_option("TRIMAP", settings.trimap,
                 "255 foreground, 128 unknown, 0 or 64 background; where 64 occurs, colours are learned from it")
      ->required();
  app.add_option("-o,--output", settings.output, "The image to write: 255 for the object, 0 for the rest")->required();
  app.add_flag("--pairwise-only", settings.pairwise_only, "Leave out the terms on superpixels");
  program::add_common_flags(app, flags);
  return program::run(app, argc, argv, [&] { program::print(segment::cut_out(settings), flags); });
}
