// Coordinate ascent for mean field. For any product q of distributions, ln Z >= entropy(q) - mean energy under q.
//
// The variables take their best distributions one after another, which never lowers that bound. Only kernels see the
// distributions as they were when the sweep began.
#pragma once

#include "quadrille/passing/detail/field_model.hpp"
#include "quadrille/passing/mean_field.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Members that take a run throw `Stopped` when it ends. Once `start` has returned, the distributions are then whole.
QUADRILLE_ON_DEMAND
class FieldEngine {
 public:
  /// Writes the unaries of a variable. The last argument is the worker, and the result is 0.
  using Reader = FunctionRef<double(Variable, double*, int)>;

  /// `dense` is null without kernels. The options and the reader's target must outlive it.
  FieldEngine(FieldModel model, std::unique_ptr<DenseField> dense, Reader unaries, const MeanFieldOptions& options,
              FieldMemory& memory)
      : terms_(std::move(model.terms)),
        dense_(std::move(dense)),
        unaries_(unaries),
        options_(options),
        variables_(static_cast<Variable>(model.starts.size() - 1)),
        constant_(model.constant),
        q_{std::move(model.starts), {}} {
    allocate(model.most_labels, memory);
    index_uses(memory.run());
  }

  [[nodiscard]] bool has_kernels() const { return dense_ != nullptr; }

  /// Sets the first distributions. Returns false if a constant or a variable's unaries forbid everything.
  [[nodiscard]] bool start(Run& run) {
    const MeanCost levels = sum_over(variables_, chunk_size, run, [&](Variable begin, Variable end, int worker) {
      return start_chunk(begin, end, worker);
    });
    return levels.violation == 0 && constant_ < infinity;
  }

  /// Updates every variable once, and returns the largest change of a probability.
  double sweep(Run& run, bool /*last*/) {
    if (dense_) filter(run);
    std::fill(linear_.begin(), linear_.end(), 0.0);
    for (const std::unique_ptr<FieldTerm>& term : terms_) {
      if (term->link == FieldTerm::Link::scope) continue;
      run.tick(term->mean_work * static_cast<double>(term->factors.size()));
      term->begin_sweep(q_, {linear_.data(), linear_.data() + linear_.size() / 2}, run);
    }
    for (Worker& worker : workers_) worker.change = 0;
    for (const std::vector<Chunk>& phase : phases_)
      parallel_for(phase.size(), run.threads(), [&](std::size_t c, int worker) { update(phase[c], run, worker); });
    double change = 0;
    for (const Worker& worker : workers_) change = std::max(change, worker.change);
    return change;
  }

  /// The mean energy less the entropy. The costs of kernels are those of the last sweep.
  [[nodiscard]] MeanCost free_energy(Run& run) {
    MeanCost total = sum_over(variables_, chunk_size, run, [&](Variable begin, Variable end, int worker) {
      return own_free_energy(begin, end, worker);
    });
    total.finite += constant_ + (dense_ ? kernel_energy(run) : 0);
    for (const std::unique_ptr<FieldTerm>& term : terms_) {
      run.tick(term->mean_work * static_cast<double>(term->factors.size()));
      const MeanCost part = mean_of(*term, run);
      total = {total.finite + part.finite, total.violation + part.violation};
    }
    return total;
  }

  /// Sets the labels, and the marginals if they are wanted. It keeps the callback informed, but does not stop.
  void report(Run& run, MeanFieldResult& result) const {
    result.labels.resize(variables_);
    result.marginals.resize(options_.marginals ? variables_ : 0);
    parallel_pieces(variables_, chunk_size, run.threads(), [&](std::size_t begin, std::size_t end, int worker) {
      if (!run.expired()) (void)run.poll(worker);
      for (auto v = static_cast<Variable>(begin); v < static_cast<Variable>(end); ++v) {
        const std::span<const double> q = q_[v];
        result.labels[v] = static_cast<Label>(std::max_element(q.begin(), q.end()) - q.begin());
        if (options_.marginals) result.marginals[v].assign(q.begin(), q.end());
      }
    });
  }

 private:
  static constexpr std::size_t chunk_size = 2048;

  /// A variable's place in factor `k` of a term.
  struct Place {
    std::uint32_t term, k, position;
  };

  struct alignas(cache_line) Worker {
    Buffer<double> costs, violations;
    std::vector<double> scratch;
    double change = 0;
  };

  void allocate(Label most_labels, FieldMemory& memory) {
    const std::size_t labels = q_.starts.back();
    double places = 0;
    bool any_linear = false;
    for (const std::unique_ptr<FieldTerm>& term : terms_) {
      const bool linear = term->link == FieldTerm::Link::linear;
      any_linear = any_linear || linear;
      if (!linear) places += static_cast<double>(term->factors.size() * term->factors.arity());
    }
    const double label_bytes = 8.0 * static_cast<double>(labels);
    const double working = (any_linear ? 3 : 1) * label_bytes + places * sizeof(Place);
    require_within(working, limits::working_bytes, "bytes of distributions for mean field");
    const int threads = memory.run().threads().count;
    memory.hold(working + 10.0 * variables_ + 24.0 * most_labels * threads);
    if (options_.marginals) memory.hold(label_bytes + 48.0 * variables_);
    resize_in_large_pages(q_.values, labels);
    linear_.resize(any_linear ? 2 * labels : 0);
    workers_.assign(threads, {Buffer<double>(most_labels), Buffer<double>(most_labels), {}});
  }

  /// Lists each variable's places, and colours the chunks so that those of one phase share no factor.
  void index_uses(Run& run) {
    places_ = VariableIndex<Place>(variables_, [&](const auto& add) {
      for (std::uint32_t t = 0; t < terms_.size(); ++t) {
        const FieldFactors& factors = terms_[t]->factors;
        for (std::uint32_t k = 0; k < factors.size() && terms_[t]->link != FieldTerm::Link::linear; ++k) {
          run.tick(10.0 * static_cast<double>(factors.arity()));
          const FieldFactors::Variables scope = factors.scope(k);
          for (std::uint32_t i = 0; i < factors.arity() && factors.weight(k) > 0; ++i) add(scope[i], Place{t, k, i});
        }
      }
    });
    phases_ = make_phases(variables_, chunk_size, variables_, [&](Chunk chunk, TouchedBlocks& touched) {
      // The first variable of a scope stands for its factor.
      for (auto v = static_cast<Variable>(chunk.begin); v < static_cast<Variable>(chunk.end); ++v) {
        run.tick(20.0 * static_cast<double>(places_[v].size()));
        for (const Place place : places_[v]) {
          const Variable first = terms_[place.term]->factors.scope(place.k)[0];
          touched.add(first, first);
        }
      }
    });
  }

  void to_rows(const PointBlock& points) const {
    std::fill_n(points.rows, points.count * dense_->stride, 0.0F);
    for (std::size_t k = 0; k < points.count; ++k) {
      const std::span<const double> q = q_[dense_->range.first + static_cast<Variable>(points.first + k)];
      std::copy(q.begin(), q.end(), points.rows + k * dense_->stride);
    }
  }

  void filter(Run& run) {
    dense_->for_each_block(run, true, [&](const PointBlock& points) {
      to_rows(points);
      return 0.0;
    });
    dense_->filter(run);
  }

  [[nodiscard]] double kernel_energy(Run& run) {
    if (!dense_->filtered()) filter(run);
    return dense_->for_each_block(run, false, [&](const PointBlock& points) {
      to_rows(points);
      return dense_->free_energy(points, nullptr);
    });
  }

  /// Adds up `part(begin, end, worker)` over pieces of the indices below `count`, in a fixed order.
  [[nodiscard]] static MeanCost sum_over(std::size_t count, std::size_t piece, Run& run,
                                         FunctionRef<MeanCost(Variable, Variable, int)> part) {
    if (count <= piece) return part(0, static_cast<Variable>(count), 0);
    std::vector<MeanCost> sums((count + piece - 1) / piece);
    parallel_pieces(count, piece, run.threads(), [&](std::size_t begin, std::size_t end, int worker) {
      run.check(worker);
      sums[begin / piece] = part(static_cast<Variable>(begin), static_cast<Variable>(end), worker);
    });
    MeanCost total;
    for (const MeanCost& sum : sums) total = {total.finite + sum.finite, total.violation + sum.violation};
    return total;
  }

  [[nodiscard]] std::span<double> read_unaries(Variable v, int worker) {
    unaries_(v, workers_[worker].costs.data(), worker);
    return {workers_[worker].costs.data(), q_.starts[v + 1] - q_.starts[v]};
  }

  /// Returns the sum of the least unaries.
  MeanCost start_chunk(Variable begin, Variable end, int worker) {
    MeanCost levels;
    for (Variable v = begin; v < end; ++v) {
      const std::span<double> costs = read_unaries(v, worker);
      const double least = least_of_costs(costs);
      levels.add(1, least);
      if (least == infinity) return levels;
      const Labels& initial = options_.initial_labels;
      for (Label l = 0; l < std::ssize(costs) && initial.size() > 0; ++l) costs[l] = l == initial[v] ? 0 : infinity;
      std::fill_n(&q_.values[q_.starts[v]], costs.size(), 0.0);
      set_distribution(v, costs, worker);
    }
    return levels;
  }

  void update(Chunk chunk, Run& run, int worker) {
    double work = infinity;
    for (auto v = static_cast<Variable>(chunk.begin); v < static_cast<Variable>(chunk.end); ++v) {
      const std::span<double> costs = read_unaries(v, worker);
      const std::span<double> violations = std::span(workers_[worker].violations).first(costs.size());
      std::fill(violations.begin(), violations.end(), 0.0);
      if (!linear_.empty()) add_linear_costs(v, costs, violations);
      work += 10.0 * static_cast<double>(costs.size());
      for (const Place place : places_[v]) {
        FieldTerm& term = *terms_[place.term];
        term.add_costs(place.k, place.position, q_, {costs.data(), violations.data()});
        work += term.update_work;
      }
      avoid_violations(costs, violations);
      set_distribution(v, costs, worker);
      for (const Place place : places_[v]) {
        FieldTerm& term = *terms_[place.term];
        if (term.link == FieldTerm::Link::state) term.changed(place.k, place.position, q_[v]);
      }
      if (work < Run::work_between_checks) continue;
      work = 0;
      run.check(worker);
    }
  }

  void add_linear_costs(Variable v, std::span<double> costs, std::span<double> violations) const {
    const double* const finite = &linear_[q_.starts[v]];
    for (std::size_t l = 0; l < costs.size(); ++l) costs[l] += finite[l];
    std::copy_n(finite + linear_.size() / 2, costs.size(), violations.data());
  }

  /// Forbids each label that can break a constraint. If all can, it keeps only the one that is least likely to: the
  /// neighbours may then find labels that go with it, which they could not with a distribution.
  static void avoid_violations(std::span<double> costs, std::span<const double> violations) {
    if (std::all_of(violations.begin(), violations.end(), [](double violation) { return violation == 0; })) return;
    MeanCost least{infinity, infinity};
    std::size_t best = 0;
    for (std::size_t l = 0; l < costs.size(); ++l) {
      const MeanCost own{costs[l], violations[l]};
      if (own.finite == infinity || !own.is_below(least)) continue;
      least = own;
      best = l;
    }
    for (std::size_t l = 0; l < costs.size(); ++l) {
      if (violations[l] > 0 && l != best) costs[l] = infinity;
    }
  }

  /// Makes a variable's probabilities proportional to exp(-cost), with the costs of the kernels. It overwrites `costs`.
  void set_distribution(Variable v, std::span<double> costs, int worker) {
    const double least = least_of_costs(costs);
    if (!std::isfinite(least)) return;  // Finite costs have overflowed.
    if (dense_ && dense_->range.holds(v)) {
      const PointBlock point = dense_->block(v - dense_->range.first, 1, worker);
      narrow_costs<double>(costs, least, point.rows);
      std::fill(point.rows + costs.size(), point.rows + dense_->stride, forbidden_in_row);
      float mean_label = 0;
      dense_->soften(point, point.rows, dense_->filtered(), &mean_label);
      std::copy_n(point.rows, costs.size(), costs.data());
    } else {
      const auto weight = [least](double cost) { return cost - least < 100 ? std::exp(least - cost) : 0; };
      for (double& cost : costs) cost = cost == least ? 1 : weight(cost);
    }
    divide_by_sum(costs);
    double moved = 0;
    for (double* old = &q_.values[q_.starts[v]]; const double fresh : costs)
      moved = std::max(moved, std::abs(fresh - std::exchange(*old++, fresh)));
    workers_[worker].change = std::max(workers_[worker].change, moved);
  }

  /// Of the unaries and the entropy.
  [[nodiscard]] MeanCost own_free_energy(Variable begin, Variable end, int worker) {
    MeanCost total;
    for (Variable v = begin; v < end; ++v) {
      const std::span<const double> costs = read_unaries(v, worker);
      for (std::size_t l = 0; const double probability : q_[v]) {
        if (probability > 0) total.add(probability, costs[l] + std::log(probability));
        ++l;
      }
    }
    return total;
  }

  [[nodiscard]] MeanCost mean_of(const FieldTerm& term, Run& run) {
    return sum_over(term.factors.size(), term.piece_size(), run, [&](Variable begin, Variable end, int worker) {
      MeanCost total;
      for (Variable k = begin; k < end; ++k) {
        const double weight = term.factors.weight(k);
        const MeanCost mean = weight > 0 ? term.mean(k, q_, workers_[worker].scratch) : MeanCost();
        total = {total.finite + weight * mean.finite, total.violation + mean.violation};
      }
      return total;
    });
  }

  std::vector<std::unique_ptr<FieldTerm>> terms_;
  std::unique_ptr<DenseField> dense_;
  Reader unaries_;
  const MeanFieldOptions& options_;
  Variable variables_;
  double constant_;
  LabelProbabilities q_;
  std::vector<double> linear_;  // What the linear terms add to each label: all finite costs, then all violations.
  VariableIndex<Place> places_;
  Phases phases_;
  std::vector<Worker> workers_;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
