// The experiments of Rother, Kohli, Feng and Jia (CVPR 2009). It prints their tables, and writes their pictures.
#include <CLI/CLI.hpp>

#include "common/program.hpp"
#include "paper/sparsity.hpp"
#include "paper/transformations.hpp"

int main(int argc, char** argv) {
  CLI::App app("Repeats the experiments of Rother, Kohli, Feng and Jia (CVPR 2009).", "bench_paper");
  std::string path = QUADRILLE_SOURCE_DIR "/examples/data/brick.png";
  std::string table_path;
  std::string only;
  std::string folder = "build/paper";
  app.add_option("TEXTURE", path,
                 "An image, or a folder of train, validation, test and test-noisy .png; or the demo's");
  app.add_option("TABLE_TEXTURE", table_path, "Another for Table 1, as the paper has");
  app.add_option("--only", only, "One experiment")->check(CLI::IsMember({"table1", "figure5", "sparsity"}));
  app.add_option("-o,--output", folder, "The folder for the pictures; build/paper by default");
  return program::run(app, argc, argv, [&] {
    const paper::Texture texture = paper::read_texture(path);
    const paper::Texture table_texture = table_path.empty() ? texture : paper::read_texture(table_path);
    std::filesystem::create_directories(folder);
    if (only.empty() || only == "table1") paper::compare_transformations(table_texture, folder);
    if (only.empty() || only == "figure5") paper::compare_models(texture, folder);
    if (only.empty() || only == "sparsity") paper::count_patterns(texture);
    if (only != "sparsity") std::cout << "\nThe pictures are in " << folder << ".\n";
  });
}
