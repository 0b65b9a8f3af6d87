// Annealing on pairs of binary variables, as spins of -1 and +1 with cached fields.
#pragma once

#include <limits>
#include <memory>

#include "quadrille/graph/detail/variable_index.hpp"
#include "quadrille/search/detail/cooling.hpp"
#include "quadrille/transform/detail/table_model.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// The energy is the sum of `field(v) s(v)`, and of `coupling s(u) s(v)` over the pairs. It only steers, so couplings
/// are rounded to `float`.
QUADRILLE_ON_DEMAND
class SpinModel {
 public:
  struct Link {
    int other;
    float coupling;
  };

  /// The state of a walk: the spins, and the field on each from all the others.
  class Walker {
   public:
    Walker(const SpinModel& model, std::span<const int> labels) : model_(model), fields_(model.fields_) {
      for (const int label : labels) spins_.push_back(label != 0 ? 1 : -1);
      for (int v = 0; v < model.size(); ++v) {
        for (const Link link : model.links_[v]) fields_[v] += link.coupling * spins_[link.other];
        energy_ += spins_[v] * (fields_[v] + model.fields_[v]) / 2;
      }
    }

    /// Metropolis: a flip is taken if it costs less than the temperature times an exponential variate.
    double sweep(double temperature, Random& random) {
      double* const fields = fields_.data();
      float* const spins = spins_.data();
      const double threshold = -temperature / 2;
      std::size_t work = spins_.size();
      double energy = energy_;
      for (int first = 0; first < model_.size(); first += window) {
        const float* noise = model_.noise_->draw(random);
        for (int v = first, end = std::min(model_.size(), first + window); v < end; ++v) {
          const double held = spins[v] * fields[v];
          if (held <= threshold * *noise++) continue;
          energy -= 2 * held;
          const double change = 2 * (spins[v] = -spins[v]);
          const std::span<const Link> links = model_.links_[v];
          for (const Link link : links) fields[link.other] += change * link.coupling;
          work += 16 + links.size();
        }
      }
      energy_ = energy;
      return static_cast<double>(work);
    }

    [[nodiscard]] double energy() const { return energy_; }

    [[nodiscard]] std::vector<int> labels() const {
      std::vector<int> labels(spins_.size());
      for (std::size_t v = 0; v < labels.size(); ++v) labels[v] = spins_[v] > 0 ? 1 : 0;
      return labels;
    }

    [[nodiscard]] std::vector<std::pair<double, double>> barriers() const {
      std::vector<std::pair<double, double>> barriers;
      for (const double field : fields_) {
        if (field != 0) barriers.emplace_back(2 * std::abs(field), 2 * std::abs(field));
      }
      return barriers;
    }

   private:
    const SpinModel& model_;
    std::vector<double> fields_;
    std::vector<float> spins_;
    double energy_ = 0;
  };

  [[nodiscard]] static bool takes(const TableModel& model) {
    const auto is_pair = [](const CostTable& table) { return table.scope.size() <= 2; };
    return std::count(model.labels.begin(), model.labels.end(), 2) == model.size() &&
           std::all_of(model.tables.begin(), model.tables.end(), is_pair);
  }

  /// Requires a model that it `takes`, with finite costs that are at least 0.
  explicit SpinModel(const TableModel& model)
      : noise_(std::make_shared<Noise<>>(window, [](double p) { return -std::log(p); })), fields_(model.size()) {
    double greatest = std::numeric_limits<double>::min();
    for (const CostTable& table : model.tables)
      greatest = std::max(greatest, *std::max_element(table.costs.begin(), table.costs.end()));
    const double unit = std::ldexp(1.0, -std::ilogb(greatest));
    std::vector<Pair> pairs;
    for (const CostTable& table : model.tables) {
      const auto c = [&](int entry) { return unit * table.costs[entry]; };
      if (table.scope.size() == 1) fields_[table.scope[0]] += (c(1) - c(0)) / 2;
      if (table.scope.size() != 2) continue;
      fields_[table.scope[0]] += ((c(2) - c(0)) + (c(3) - c(1))) / 4;
      fields_[table.scope[1]] += ((c(1) - c(0)) + (c(3) - c(2))) / 4;
      pairs.push_back({table.scope[0], table.scope[1], ((c(0) - c(1)) + (c(3) - c(2))) / 4});
    }
    link(pairs);
  }

  [[nodiscard]] int size() const { return static_cast<int>(fields_.size()); }
  [[nodiscard]] static int label_count(int /*variable*/) { return 2; }

  /// Genetic renormalisation (Houdayer and Martin, 1999). Neighbours that are alike, or unlike, in all parents form a
  /// block that flips as one spin. The model of the blocks is small, holds every parent, and is annealed in turn.
  [[nodiscard]] ScoredLabels recombine(std::span<const ScoredLabels* const> parents, double effort, Random& random,
                                       Run& run, int worker) const {
    const std::vector<int>& base = parents.front()->labels;
    std::vector<std::uint32_t> signature(size());
    for (const ScoredLabels* parent : parents) {
      for (int v = 0; v < size(); ++v) signature[v] = 2 * signature[v] + (parent->labels[v] != base[v] ? 1 : 0);
    }
    std::vector<int> block(size(), -1);
    SpinModel blocks(noise_);
    std::vector<Pair> pairs;
    std::vector<int> members;
    std::vector<std::size_t> pair_with;  // Of each earlier block, its latest pair.
    const auto spin = [&](int v) { return 2 * base[v] - 1; };
    for (int seed = 0; seed < size(); ++seed) {
      if (block[seed] >= 0) continue;
      const int own = block[seed] = blocks.size();
      const std::size_t first_pair = pairs.size();
      blocks.fields_.push_back(0);
      pair_with.push_back(SIZE_MAX);
      members = {seed};
      for (std::size_t k = 0; k < members.size(); ++k) {
        const int v = members[k];
        blocks.fields_[own] += fields_[v] * spin(v);
        for (const auto [other, coupling] : links_[v]) {
          if (block[other] < 0 && signature[other] == signature[v]) block[members.emplace_back(other)] = own;
          if (block[other] < 0 || block[other] == own) continue;
          std::size_t& pair = pair_with[block[other]];
          if (pair < first_pair || pair == SIZE_MAX) {
            pair = pairs.size();
            pairs.push_back({own, block[other], 0});
          }
          pairs[pair].coupling += coupling * spin(v) * spin(other);
        }
      }
    }
    blocks.link(pairs);
    Walker walker(blocks, std::vector<int>(blocks.size(), 1));
    const double enough = 1e3 * blocks.size() * blocks.size();
    const ScoredLabels kept =
        cool(walker, temperatures_of(walker, random), std::min(effort, enough), random, run, worker);
    std::vector<int> labels = base;
    for (int v = 0; v < size(); ++v) labels[v] ^= 1 - kept.labels[block[v]];
    Walker child(*this, labels);
    quench(child, random);
    return {child.labels(), child.energy()};
  }

 private:
  static constexpr int window = 256;

  struct Pair {
    int first, second;
    double coupling;
  };

  explicit SpinModel(std::shared_ptr<const Noise<>> noise) : noise_(std::move(noise)) {}

  void link(std::span<const Pair> pairs) {
    links_ = VariableIndex<Link>(fields_.size(), [&](const auto& add) {
      for (const auto [first, second, coupling] : pairs) {
        if (coupling == 0) continue;
        add(first, Link{second, static_cast<float>(coupling)});
        add(second, Link{first, static_cast<float>(coupling)});
      }
    });
  }

  std::shared_ptr<const Noise<>> noise_;
  std::vector<double> fields_;
  VariableIndex<Link> links_;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
