// The compiled target serves a potential that it has never seen.
#include <quadrille/quadrille.hpp>

namespace {

struct Differ {
  [[nodiscard]] static int arity() { return 2; }
  [[nodiscard]] static quadrille::Label label_count(int /*position*/) { return 2; }
  [[nodiscard]] double operator()(std::span<const quadrille::Label> x) const { return x[0] == x[1] ? 1 : 0; }
};

}  // namespace

int main() {
  quadrille::FactorGraph<double> graph(3, 2);
  graph.add_factors(graph.add_potential(Differ{}), {0, 1, 1, 2, 2, 0});
  return quadrille::minimize(graph).energy == 1 ? 0 : 1;
}
