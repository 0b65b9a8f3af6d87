// Times and scores the energies of quadrille-stereo and quadrille-segment, and solving again after a change.
//
//   bench_vision [Google Benchmark flags] [DATA]
//
// DATA holds GrabCut's segmentation/NAME_{image,lasso,gt}.png, and Middlebury's stereo/SCENE/{imL,imR,groundtruth}.png
// for any of `scenes`, below. A true disparity of 0 is unknown. Without DATA, only solving again is timed, on the
// manual's photograph.
#include <benchmark/benchmark.h>

#include <filesystem>
#include <random>

#include "common/program.hpp"
#include "quadrille/cut/moves.hpp"
#include "quadrille/cut/qpbo.hpp"
#include "quadrille/transform/binary.hpp"
#include "segment/energy.hpp"
#include "stereo/match.hpp"

namespace {

namespace qd = quadrille;
namespace fs = std::filesystem;

template <class Run>
void add(const std::string& name, const Run& run) {
  benchmark::RegisterBenchmark(name.c_str(), run)->UseManualTime()->Iterations(3)->Unit(benchmark::kMillisecond);
}

struct Scene {
  const char* name;
  int disparities;
  float scale;  ///< Of its true disparities, in the greys of 8 bits. Motorcycle's need a file of 16.
};
constexpr std::array<Scene, 4> scenes = {
    {{"tsukuba", 16, 16}, {"venus", 20, 8}, {"motorcycle", 64, 4}, {"aloe", 224, 1}}};

void score_stereo(benchmark::State& state, const fs::path& folder, const Scene& scene, int threads, bool subpixel) {
  const program::ColourImage left = program::read_photograph(folder / "imL.png");
  const program::ColourImage right = program::read_photograph(folder / "imR.png");
  stereo::Match found;
  for ([[maybe_unused]] auto turn : state) {
    found = stereo::Matcher(left, right, {{0, scene.disparities - 1}, subpixel, threads}).run();
    state.SetIterationTime(found.solution.seconds);
  }
  const qd::Image<float> truth = program::read_grey(folder / "groundtruth.png") / scene.scale;
  const qd::Image<float> errors = (truth > 0).select((found.disparities - truth).abs(), 0);
  const auto known = static_cast<double>((truth > 0).count());
  state.counters = {{"wrong_percent", 100 * static_cast<double>((errors > 1).count()) / known},
                    {"mean_error", errors.cast<double>().sum() / known}};
}

/// That of the left view, with unaries of its own.
qd::FactorGraph<float> stereo_energy(const program::ColourImage& left, const program::ColourImage& right,
                                     int disparities) {
  const stereo::Workers workers;
  const stereo::Part part(left.rows(), left.cols());
  const stereo::Windows windows = whole_range({0, left.rows(), left.cols(), {0, disparities - 1}}, part);
  const program::ColourImage image = normalised(left, part);
  const stereo::Costs costs = matching_costs(features_of(image, workers), features_of(normalised(right, part), workers),
                                             stereo::View::left, windows, workers);
  qd::FactorGraph<float> graph = energy(image, costs, windows, part, workers);
  graph.set_unaries(costs);
  return graph;
}

qd::FactorGraph<double> segmentation_energy(const std::string& image_path, const std::string& trimap, bool pairwise) {
  const program::ColourImage image = program::read_colour(image_path);
  return segment::energy(image, segment::read_trimap(trimap, image), pairwise);
}

void score_segmentation(benchmark::State& state, const std::string& stem, bool pairwise_only) {
  const auto graph = segmentation_energy(stem + "_image.png", stem + "_lasso.png", pairwise_only);
  qd::Labels labels;
  for ([[maybe_unused]] auto turn : state) {
    const program::Stopwatch clock;
    const qd::BinaryGraph reduced = qd::to_qpbf(graph);
    labels = reduced.decode(qd::qpbo(reduced.graph).labels);
    state.SetIterationTime(clock.seconds());
  }
  const qd::Image<float> truth = program::read_grey(stem + "_gt.png");
  const qd::Image<bool> scored = program::read_grey(stem + "_lasso.png") == 128 && truth != 128;
  const auto wrong = ((qd::Grid(truth.rows(), truth.cols()).image(labels) == 1) != (truth == 255) && scored).count();
  state.counters["wrong_percent"] = 100 * static_cast<double>(wrong) / static_cast<double>(scored.count());
}

/// Changes 1% of the pixels. Scattered ones each take the unaries of a random pixel; a square stroke takes those of
/// one.
template <qd::Cost T>
void change_unaries(qd::FactorGraph<T>& graph, const qd::Grid& grid, bool stroke, std::mt19937& random) {
  const auto below = [&](int count) { return std::uniform_int_distribution(0, count - 1)(random); };
  const int side = static_cast<int>(std::ceil(std::sqrt(grid.size() / 100.0)));
  const int top = below(grid.rows() - side);
  const int left = below(grid.columns() - side);
  const qd::Variable paint = below(grid.size());
  for (int k = 0; k < side * side; ++k) {
    const qd::Variable changed = stroke ? grid(top + k / side, left + k % side) : below(grid.size());
    const qd::Variable source = stroke ? paint : below(grid.size());
    for (qd::Label l = 0; l < graph.label_count(changed); ++l) graph.set_unary(changed, l, graph.unary(source, l));
  }
}

/// Each turn changes the graph further, and times both ways to solve it.
template <class Solver, class Options, class Build>
void add_again(const std::string& name, const qd::Grid& grid, const Build& build) {
  for (const bool stroke : {true, false}) {
    add("again/" + name + (stroke ? "/stroke" : "/scattered"), [=](benchmark::State& state) {
      auto graph = build();
      const Options options{.threads = 1};
      Solver solver(graph);
      solver.run(options);
      std::mt19937 random(1);
      std::array<double, 2> seconds{};
      double excess = -qd::infinity;
      for ([[maybe_unused]] auto turn : state) {
        change_unaries(graph, grid, stroke, random);
        const qd::Solution again = solver.run(options);
        const qd::Solution fresh = Solver(graph).run(options);
        state.SetIterationTime(again.seconds);
        seconds = {seconds[0] + again.seconds, seconds[1] + fresh.seconds};
        excess = std::max(excess, again.energy / fresh.energy - 1);
      }
      state.counters = {{"speedup", seconds[1] / seconds[0]}, {"worst_relative_excess", excess}};
    });
  }
}

void add_cut_again(const std::string& name, const std::string& image, const std::string& trimap) {
  const program::ColourImage pixels = program::read_colour(image);
  add_again<qd::Qpbo<qd::FactorGraph<double>>, qd::QpboOptions>(
      "qpbo/" + name, {pixels.rows(), pixels.cols()}, [=] { return segmentation_energy(image, trimap, true); });
}

void add_expansion_again(const std::string& name, const program::ColourImage& left, const program::ColourImage& right,
                         int disparities) {
  add_again<qd::Expansion<float>, qd::ExpansionOptions>("expansion/" + name, {left.rows(), left.cols()},
                                                        [=] { return stereo_energy(left, right, disparities); });
}

void add_scene(const fs::path& folder, const Scene& scene) {
  for (const int threads : {1, 2}) {
    add(program::text("stereo/", scene.name, "/threads:", threads),
        [=](benchmark::State& state) { score_stereo(state, folder, scene, threads, false); });
  }
  add(program::text("stereo/", scene.name, "/subpixel"),
      [=](benchmark::State& state) { score_stereo(state, folder, scene, 1, true); });
  if (scene.disparities > 32) return;
  add_expansion_again(scene.name, program::read_colour(folder / "imL.png"), program::read_colour(folder / "imR.png"),
                      scene.disparities);
}

void add_data(const fs::path& data) {
  for (const Scene& scene : scenes) {
    if (fs::exists(data / "stereo" / scene.name)) add_scene(data / "stereo" / scene.name, scene);
  }
  for (const fs::path& file : fs::directory_iterator(data / "segmentation")) {
    if (!file.string().ends_with("_image.png")) continue;
    const std::string stem = file.string().substr(0, file.string().rfind('_'));
    const std::string name = fs::path(stem).filename();
    add("segment/" + name, [=](benchmark::State& state) { score_segmentation(state, stem, false); });
    add("segment/" + name + "/pairwise", [=](benchmark::State& state) { score_segmentation(state, stem, true); });
    add_cut_again(name, file, stem + "_lasso.png");
  }
}

}  // namespace

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (argc > 1) {
    add_data(argv[1]);
  } else {
    const std::string stem = QUADRILLE_SOURCE_DIR "/docs/images/coffee";
    add_cut_again("coffee", stem + ".jpg", stem + "-trimap.png");
    const program::ColourImage image = program::read_colour(stem + ".jpg");
    add_expansion_again("coffee", image.leftCols(300), image.middleCols(5, 300), 16);
  }
  benchmark::RunSpecifiedBenchmarks();
}
