// Mean field on a dense CRF alone: unaries, and kernels on all variables. Its speed is that of the memory, so it stores
// no distribution: one pass slices a few variables, updates them, and splats them for the next iteration.
#pragma once

#include "quadrille/passing/detail/dense_field.hpp"
#include "quadrille/passing/detail/field_term.hpp"
#include "quadrille/passing/mean_field.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Has the members of `FieldEngine`, which says what they do.
QUADRILLE_ON_DEMAND
class DenseEngine {
 public:
  /// Writes the unaries of a variable, and returns what it has taken out of them all. The last argument is the worker.
  using Reader = FunctionRef<double(Variable, float*, int)>;

  /// The reader's target must outlive it.
  DenseEngine(std::unique_ptr<DenseField> field, Reader unaries, double constant, bool marginals, FieldMemory& memory)
      : field_(std::move(field)), unaries_(unaries), constant_(constant), marginals_(marginals) {
    const std::size_t variables = field_->range.size();
    const auto cells = static_cast<double>(variables * field_->stride);
    require_within(4 * cells, limits::working_bytes, "bytes of costs for mean field");
    memory.hold(4 * cells + (8 + (marginals ? 48 + 8.0 * field_->range.labels : 0)) * static_cast<double>(variables));
    resize_in_large_pages(costs_, variables * field_->stride);
    means_.resize(variables);
  }

  [[nodiscard]] static bool has_kernels() { return true; }

  [[nodiscard]] bool start(Run& run) {
    constant_ += field_->for_each_block(run, true, [&](const PointBlock& points) {
      double levels = 0;
      for (std::size_t k = points.first; k < points.first + points.count; ++k)
        levels += unaries_(static_cast<Variable>(k), &costs_[k * field_->stride], points.worker);
      levels += field_->level(costs_of(points), points.count);
      field_->soften(points, costs_of(points), false, &means_[points.first]);
      return levels;
    });
    return constant_ < infinity;
  }

  /// The change is that of a mean label, since the distributions of the last sweep are gone.
  double sweep(Run& run, bool last) {
    field_->filter(run);
    swept_ = true;
    return last ? conclude(run) : pass(run, true, [](const PointBlock& /*points*/) { return 0.0; }).change;
  }

  [[nodiscard]] MeanCost free_energy(Run& run) {
    if (!field_->filtered()) field_->filter(run);
    if (!concluded_) conclude(run);
    return {free_energy_};
  }

  void report(Run& /*run*/, MeanFieldResult& result) {
    result.labels = std::move(labels_);
    result.marginals = std::move(distributions_);
  }

 private:
  struct Outcome {
    double sum, change;
  };

  [[nodiscard]] float* costs_of(const PointBlock& points) { return &costs_[points.first * field_->stride]; }

  /// Finds each distribution from the last filter, and adds up what `use` makes of them.
  Outcome pass(Run& run, bool splat, FunctionRef<double(const PointBlock&)> use) {
    std::vector<float> changes(run.threads().count * cache_line);
    const double sum = field_->for_each_block(run, splat, [&](const PointBlock& points) {
      float& change = changes[points.worker * cache_line];
      change = std::max(change, field_->soften(points, costs_of(points), swept_, &means_[points.first]));
      return use(points);
    });
    return {sum, *std::max_element(changes.begin(), changes.end())};
  }

  /// The pass that keeps the answer. Returns the largest change.
  double conclude(Run& run) {
    labels_.resize(field_->range.end);
    distributions_.resize(marginals_ ? field_->range.end : 0);
    const Outcome outcome = pass(run, false, [&](const PointBlock& points) {
      field_->decide(points, labels_.data() + points.first);
      for (std::size_t k = 0; k < points.count && marginals_; ++k) {
        const float* const row = points.rows + k * field_->stride;
        distributions_[points.first + k].assign(row, row + field_->range.labels);
        divide_by_sum(distributions_[points.first + k]);
      }
      return field_->free_energy(points, costs_of(points));
    });
    free_energy_ = constant_ + outcome.sum;
    concluded_ = true;
    return outcome.change;
  }

  std::unique_ptr<DenseField> field_;
  Reader unaries_;
  double constant_;  // With the least unary of each variable.
  bool marginals_;
  bool swept_ = false, concluded_ = false;
  DenseField::Rows costs_;
  std::vector<float> means_;
  double free_energy_ = 0;
  Labels labels_;
  std::vector<std::vector<double>> distributions_;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
