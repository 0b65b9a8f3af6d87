// Whether a graph suits narrow TRW-S, in what units its costs are counted, and the memory that this takes.
//
// A message lies between 0 and its edge's cap, the cost of labels that are far apart. So the scale makes the greatest
// cap at most 255 units.
#pragma once

#include "quadrille/core/detail/team.hpp"
#include "quadrille/passing/detail/narrow_trws/model.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// The stages of a distance transform. Each lets a label take a neighbour's cost, plus a price.
struct TransformStages {
  int reach = 0;    ///< The greatest distance under any limit.
  int singles = 0;  ///< So many move by one label, at prices that add up to a convex cost.
  int doubles = 0;  ///< For linear costs alone: then by 2, 4 and 8 labels, and by any multiple of 16.

  TransformStages() = default;
  explicit TransformStages(std::span<const DistanceForm> forms) {
    bool linear = true;
    for (const DistanceForm& form : forms) {
      reach = std::max(reach, form.reach());
      linear = linear && form.power == 1;
    }
    singles = linear ? std::min(reach, 1) : reach;
    while (linear && doubles < 4 && reach >= 2 << doubles) ++doubles;
  }
};

/// All that is settled before any message is made.
struct NarrowTrwsPlan {
  static constexpr std::size_t block = 16;  ///< Rows are padded to whole blocks of so many labels.
  /// In units. The caps of a variable's edges add up to less than the first, so a label whose unary is the second above
  /// another's is never the best. All sums then fit a signed word.
  static constexpr int most_caps = 8000, dominated = 16000;

  DistanceModel model;
  std::size_t pitch = 0;       ///< The length of a row.
  const Grid* grid = nullptr;  ///< Of all variables, where all batches are stencils on it or on its first rows.
  int gap = 0;                 ///< The most columns that one of its edges spans.
  std::size_t edges = 0;       ///< On a grid, with the places that no factor takes.
  int degree = 0;              ///< The most edges of a variable.
  TransformStages stages;
  double scale = 0;  ///< The units in a cost of 1.
  /// Unaries are words if this is 0, and otherwise bytes, of which each step is `byte_factor / 256` units.
  int byte_factor = 0;
  const std::uint8_t* cells = nullptr;  ///< Those bytes, where they are the graph's own.
  int threads = 1;
  /// See `Team::shared`. Each of those variables has `seam_edges` edges to its copy in the other rank.
  std::array<Variable, 2> shared = {};
  int seam_edges = 0;

  /// In units.
  [[nodiscard]] int greatest_cap() const { return std::min(UINT8_MAX, most_caps / std::max(1, degree)); }

  [[nodiscard]] double bytes() const {
    const double variables = model.variables;
    const auto row = static_cast<double>(pitch);
    const auto links = static_cast<double>(edges);
    const double unaries = cells != nullptr ? 0 : variables * row * (byte_factor > 0 ? 1 : 2);
    const double labellings_and_offsets = variables * (model.lists != nullptr ? 20 : 16);
    const double lists_and_schedule = grid != nullptr ? 0 : 16 * links + 80 * variables;
    const double kinds_of_edge = 1 + std::min(links, 256.0 * static_cast<double>(model.forms.size()));
    const double terms = 3 * kinds_of_edge * (160 + 16 * stages.singles + 2 * stages.reach);
    const double scratch = threads * (48 * row + 64.0 * degree + 8192);
    const double batches = 3.0 * static_cast<double>(model.batches.size() * sizeof(DistanceBatch));
    return links * (row + 2) + unaries + labellings_and_offsets + lists_and_schedule + terms + scratch + batches;
  }
};

/// From the earlier end of a stencil's factors to the later one. The rows of all slices of a grid count together.
struct GridStep {
  explicit GridStep(const Stencil& pairs) {
    const Variable stride = pairs.deltas()[1] - pairs.deltas()[0];
    const int across = pairs.offsets().back() - pairs.offsets()[pairs.grid().dimensions() - 1];
    columns = stride > 0 ? across : -across;
    rows = (std::abs(stride) - columns) / pairs.grid().columns();
  }

  /// In a grid of this width.
  [[nodiscard]] std::size_t stride(std::ptrdiff_t width) const { return rows * width + columns; }

  /// Whether it leaves the grid from each of the first so many variables, backwards, and from each of the last.
  [[nodiscard]] bool passes(Variable variables, const Grid& grid) const { return rows * grid.columns() >= variables; }

  int rows, columns;
};

/// Works out a plan, step by step. Ranks that share a model all get one, in the same units, or all get none.
QUADRILLE_ON_DEMAND
class NarrowTrwsPlanner {
 public:
  NarrowTrwsPlanner(DistanceModel model, const Run& run)
      : team_(team_of(run)), memory_(run.memory_left()), threads_(run.threads().count) {
    plan_.model = std::move(model);
    plan_.shared = team_.shared;
    plan_.pitch = (plan_.model.labels + Plan::block - 1) / Plan::block * Plan::block;
  }

  [[nodiscard]] std::optional<NarrowTrwsPlan> plan() && {
    const DistanceModel& model = plan_.model;
    // Past this limit, a step of one label would be less than a unit.
    const auto is_long = [](const DistanceForm& form) { return form.limit > UINT8_MAX; };
    const bool too_long = std::any_of(model.forms.begin(), model.forms.end(), is_long);
    if (team_.any(model.batches.empty() || model.labels > most_labels || too_long)) return std::nullopt;
    plan_.stages = TransformStages(model.forms);
    if (!find_grid()) count_edges();
    if (!team_.alone()) add_seams();
    if (team_.any(plan_.edges > UINT32_MAX || 1.0 * plan_.edges * plan_.pitch > limits::working_bytes))
      return std::nullopt;
    find_heaviest_edge();
    sample_unaries();
    choose_scale();
    if (!std::isnormal(plan_.scale) || is_too_coarse()) return std::nullopt;
    const bool vast = model.volume != nullptr && model.volume->format.computed &&
                      1.0 * model.variables * model.labels > most_computed_words;
    if (plan_.byte_factor == 0 && model.same_counts && (vast || plan_.bytes() > memory_)) round_unaries_to_bytes();
    plan_.threads = threads_;  // Only now, so that no choice depends on them.
    return std::move(plan_);
  }

 private:
  using Plan = NarrowTrwsPlan;

  static constexpr Label most_labels = 1 << 14;
  static constexpr std::size_t most_stencils = 16;
  static constexpr double most_computed_words = 1 << 25;
  static constexpr double most_byte_scale = 32;
  /// In units. A model is too fine if most of its edges have a lower cap, or most variables less spread in unaries.
  static constexpr double least_cap = 8, least_spread = 4;

  [[nodiscard]] static bool is_start_of(const Grid& part, const Grid& grid) {
    return part.first() == 0 && std::ranges::equal(part.extents().subspan(1), grid.extents().subspan(1));
  }

  /// The stencils that have spare places for an edge from each shared variable to its copy.
  [[nodiscard]] int planes_for_seams(const Grid& grid) const {
    const auto has_places = [&](const DistanceBatch& batch) {
      return GridStep(*batch.stencil).passes(std::max(plan_.shared[0], plan_.shared[1]), grid);
    };
    return static_cast<int>(std::count_if(plan_.model.batches.begin(), plan_.model.batches.end(), has_places));
  }

  bool find_grid() {
    const DistanceModel& model = plan_.model;
    const Grid* grid = nullptr;
    for (const DistanceBatch& batch : model.batches) {
      if (batch.stencil == nullptr || batch.stencil->step() > 1) return false;
      if (batch.stencil->grid().size() == model.variables) grid = &batch.stencil->grid();
    }
    if (grid == nullptr || model.batches.size() > most_stencils) return false;
    int gap = 0;
    for (const DistanceBatch& batch : model.batches) {
      if (!is_start_of(batch.stencil->grid(), *grid)) return false;
      gap = std::max(gap, std::abs(GridStep(*batch.stencil).columns));
    }
    if (gap > 2 + grid->columns() / 4 || planes_for_seams(*grid) == 0) return false;
    plan_.grid = grid;
    plan_.gap = gap;
    const std::ptrdiff_t width = plan_.grid->columns() + gap;
    for (const DistanceBatch& batch : model.batches)
      plan_.edges += plan_.grid->rows() * width + GridStep(*batch.stencil).stride(width);
    plan_.degree = 2 * static_cast<int>(model.batches.size());
    return true;
  }

  void count_edges() {
    std::vector<int> degrees(plan_.model.variables, 0);
    for (const DistanceBatch& batch : plan_.model.batches) {
      batch.for_each_edge([&](Variable earlier, Variable later, double /*weight*/) {
        plan_.degree = std::max({plan_.degree, ++degrees[earlier], ++degrees[later]});
        ++plan_.edges;
      });
    }
  }

  /// An edge between copies is a Potts term with the greatest cap. So there should be as many as edges cross a row.
  void add_seams() {
    const int wanted = plan_.grid != nullptr ? planes_for_seams(*plan_.grid) : std::max(1, plan_.degree / 2 - 1);
    plan_.seam_edges = static_cast<int>(-team_.largest(-wanted));
    if (plan_.grid == nullptr) {
      plan_.edges += std::size_t{1} * plan_.seam_edges * (plan_.shared[0] + plan_.shared[1]);
      plan_.degree += plan_.seam_edges;
    }
    plan_.degree = static_cast<int>(team_.largest(plan_.degree));
  }

  void find_heaviest_edge() {
    for (const DistanceBatch& batch : plan_.model.batches) {
      double weight = 0;
      for (std::size_t k = 0; k < batch.floats.size() + batch.doubles.size(); ++k)
        weight = std::max(weight, batch.weight(k));
      const double cap = weight * plan_.model.forms[batch.form].limit;
      if (cap <= top_cap_) continue;
      top_cap_ = cap;
      top_weight_ = weight;
    }
    const double own_cap = std::exchange(top_cap_, team_.largest(top_cap_));
    top_weight_ = team_.largest(own_cap == top_cap_ ? top_weight_ : 0);
  }

  /// The sample only steers the choice of a scale, and so need not be right about all.
  void sample_unaries() {
    constexpr std::int64_t most_samples = 509;
    const std::int64_t variables = plan_.model.variables;
    const std::int64_t samples = std::min(variables, most_samples);
    std::vector<double> row(plan_.model.labels);
    for (std::int64_t k = 0; k < samples; ++k) {
      plan_.model.read(static_cast<Variable>(k * variables / samples), row);
      const double least = *std::min_element(row.begin(), row.end());
      double spread = 0;
      for (const double cost : row) {
        if (cost == infinity) continue;
        spread = std::max(spread, cost - least);
        whole_ = whole_ && cost == std::floor(cost);
      }
      if (spread > 0) spreads_.push_back(spread);
    }
    whole_ = !team_.any(!whole_);
  }

  /// The greatest whole number up to `finest`, or one down to half of it that also keeps the greatest weight whole.
  [[nodiscard]] double whole_scale(double finest) const {
    const int top = static_cast<int>(std::min(finest, 0x1p30));
    for (int scale = top; 2 * scale > top && top - scale < 64; --scale) {
      if (scale * top_weight_ == std::floor(scale * top_weight_)) return scale;
    }
    return top;
  }

  /// Whole costs stay whole if they can, so that the passes are exact. Otherwise the greatest weight does.
  void choose_scale() {
    const double finest = plan_.greatest_cap() / top_cap_;
    const double slope = std::floor(finest * top_weight_);
    plan_.scale = whole_ && finest >= 1 ? whole_scale(finest) : slope / top_weight_;

    const Cells* const volume = plan_.model.volume;
    if (team_.any(volume == nullptr || volume->format.bytes != 1) || most_byte_scale * top_cap_ < 4 * least_cap) return;
    const double scale = finest >= 1 ? whole_scale(std::min(finest, most_byte_scale)) : plan_.scale;
    plan_.byte_factor = static_cast<int>(256 * scale);
    plan_.scale = plan_.byte_factor / 256.0;
    plan_.cells = volume->array<std::uint8_t>();
  }

  [[nodiscard]] bool is_too_coarse() const {
    std::ptrdiff_t fine_edges = 0;  // Less the others.
    for (const DistanceBatch& batch : plan_.model.batches) {
      const double least_weight = least_cap / (plan_.scale * plan_.model.forms[batch.form].limit);
      for (std::size_t k = 0; k < batch.size; k += 1 + batch.size / 1021) {
        const auto stands_for = static_cast<std::ptrdiff_t>(1 + batch.size / 1021);
        if (batch.weight(k) > 0) fine_edges += batch.weight(k) < least_weight ? stands_for : -stands_for;
      }
    }
    const auto is_fine = [&](double spread) { return spread * plan_.scale < least_spread; };
    const bool exact = whole_ && plan_.scale == std::floor(plan_.scale);
    const std::ptrdiff_t fine_unaries =
        2 * std::count_if(spreads_.begin(), spreads_.end(), is_fine) - std::ssize(spreads_);
    const auto prevail = [&](std::ptrdiff_t lead) { return team_.sum(static_cast<double>(lead)) > 0; };
    return prevail(fine_edges) || (prevail(fine_unaries) && !exact);
  }

  /// The greatest byte stands for all higher costs, so it must pass the caps of all edges of a variable.
  void round_unaries_to_bytes() {
    const double least_step = std::floor(plan_.degree * std::ceil(top_cap_ * plan_.scale) / UINT8_MAX) + 1;
    const bool keeps_whole = whole_ && plan_.scale == std::floor(plan_.scale) && plan_.scale <= most_byte_scale;
    const double step = keeps_whole ? plan_.scale * std::ceil(least_step / plan_.scale) : least_step;
    plan_.byte_factor = 256 * static_cast<int>(step);
  }

  Plan plan_;
  const Team& team_;
  double memory_;
  int threads_;
  double top_cap_ = 0, top_weight_ = 0;  // Of the edge with the greatest cap.
  bool whole_ = true;                    // Whether the sampled unaries are.
  std::vector<double> spreads_;          // Of the sampled variables whose finite unaries differ.
};

/// Nothing, if the graph does not suit narrow messages. It reads each weight, and the unaries of a few variables.
template <Cost T>
[[nodiscard]] std::optional<NarrowTrwsPlan> plan_narrow_trws(const FactorGraph<T>& graph, const Run& run) {
  // All rows have the length of the longest.
  const double mean_labels = static_cast<double>(graph.total_labels()) / std::max(1, graph.variable_count());
  const bool even = graph.max_label_count() <= 2 * mean_labels + NarrowTrwsPlan::block;
  std::optional<DistanceModel> model = even ? distance_model(graph) : std::nullopt;
  if (team_of(run).any(!model) || !model) return std::nullopt;
  return NarrowTrwsPlanner<>(std::move(*model), run).plan();
}

}  // namespace quadrille::detail::QUADRILLE_ISA
