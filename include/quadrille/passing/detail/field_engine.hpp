// Coordinate ascent for mean field. For any product q of distributions, ln Z >= entropy(q) - mean energy under q.
//
// The variables take their best distributions one after another, which never lowers that bound. Only kernels see the
// distributions as they were when the sweep began.
#pragma once

#include "quadrille/core/detail/dispatch.hpp"
#include "quadrille/passing/detail/field_model.hpp"
#include "quadrille/passing/mean_field.hpp"

#ifndef QUADRILLE_COMPILED
#include "quadrille/passing/detail/dense_field_kernels.hpp"
#endif

namespace quadrille::detail::QUADRILLE_ISA {

/// Writes the unaries of a variable. The last argument is the worker.
using UnaryReader = FunctionRef<void(Variable, double*, int)>;

/// Members that take a run throw `Stopped` when it ends. Once `start` has returned, the distributions are then whole.
QUADRILLE_ON_DEMAND
class FieldEngine {
 public:
  /// The options and the reader's target must outlive it.
  FieldEngine(FieldModel model, UnaryReader unaries, DenseRange range, const MeanFieldOptions& options,
              FieldMemory& memory)
      : terms_(std::move(model.terms)),
        unaries_(unaries),
        initial_(options.initial_labels),
        range_(range),
        variables_(static_cast<Variable>(model.starts.size() - 1)),
        constant_(model.constant),
        only_dense_(terms_.empty() && variables_ > 0 && range.end - range.first == variables_ && initial_.size() == 0),
        q_{std::move(model.starts), {}} {
    allocate(model.most_labels, options.marginals, memory);
    if (range.first < range.end) {
      dense_ =
          with_kernels([&](auto bytes) { return DenseFieldKernels<bytes()>::make(options.kernels, range, memory); });
    }
    if (!only_dense_) index_uses(memory.run());
  }

  [[nodiscard]] bool has_kernels() const { return dense_ != nullptr; }

  /// Sets the first distributions. Returns false if a constant or a variable's unaries forbid everything.
  [[nodiscard]] bool start(Run& run) {
    const MeanCost levels = sum_over(variables_, chunk_size, run, [&](Variable begin, Variable end, int worker) {
      return start_chunk(begin, end, worker);
    });
    if (only_dense_) constant_ += levels.finite;
    return levels.violation == 0 && constant_ < infinity;
  }

  /// Updates every variable once, and returns the largest change of a probability.
  double sweep(Run& run) {
    if (dense_) dense_->filter(run);
    std::fill(linear_.begin(), linear_.end(), 0.0);
    for (const std::unique_ptr<FieldTerm>& term : terms_) {
      if (term->link == FieldTerm::Link::scope) continue;
      run.tick(term->mean_work * static_cast<double>(term->factors.size()));
      term->begin_sweep(q_, {linear_.data(), linear_.data() + linear_.size() / 2}, run);
    }
    for (Worker& worker : workers_) worker.change = 0;
    if (only_dense_) {
      over_chunks(run, [&](Variable begin, Variable end, int worker) {
        workers_[worker].note(dense_->update(begin, end, worker));
      });
    }
    for (const std::vector<Chunk>& phase : phases_)
      parallel_for(phase.size(), run.threads(), [&](std::size_t c, int worker) { update(phase[c], run, worker); });
    double change = 0;
    for (const Worker& worker : workers_) change = std::max(change, worker.change);
    return change;
  }

  /// The mean energy less the entropy.
  [[nodiscard]] MeanCost free_energy(Run& run) {
    if (dense_) dense_->filter(run);
    MeanCost total = sum_over(variables_, chunk_size, run, [&](Variable begin, Variable end, int worker) {
      return own_free_energy(begin, end, worker);
    });
    total.finite += constant_;
    for (const std::unique_ptr<FieldTerm>& term : terms_) {
      run.tick(term->mean_work * static_cast<double>(term->factors.size()));
      const MeanCost part = mean_of(*term, run);
      total = {total.finite + part.finite, total.violation + part.violation};
    }
    return total;
  }

  /// Sets the labels, and the marginals if they are wanted. It keeps the callback informed, but does not stop.
  void report(bool marginals, Run& run, MeanFieldResult& result) const {
    result.labels.resize(variables_);
    result.marginals.resize(marginals ? variables_ : 0);
    const auto take = [&](std::size_t v, auto q) {
      result.labels[static_cast<Variable>(v)] = static_cast<Label>(std::max_element(q.begin(), q.end()) - q.begin());
      if (!marginals) return;
      result.marginals[v].assign(q.begin(), q.end());
      if (only_dense_) normalise(result.marginals[v]);
    };
    parallel_pieces(variables_, chunk_size, run.threads(), [&](std::size_t begin, std::size_t end, int worker) {
      if (!run.expired()) (void)run.poll(worker);
      for (auto v = static_cast<Variable>(begin); v < static_cast<Variable>(end); ++v)
        only_dense_ ? take(v, dense_->distribution(v)) : take(v, q_[v]);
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

    void note(double moved) { change = std::max(change, moved); }
  };

  static void normalise(std::span<double> weights) {
    double total = 0;
    for (const double weight : weights) total += weight;
    for (const double scale = 1 / total; double& weight : weights) weight *= scale;
  }

  [[nodiscard]] static double least_of(std::span<const double> costs) {
    double least = infinity;
    for (const double cost : costs) least = cost < least ? cost : least;
    return least;
  }

  void allocate(Label most_labels, bool marginals, FieldMemory& memory) {
    const std::size_t labels = q_.starts.back();
    double places = 0;
    bool any_linear = false;
    for (const std::unique_ptr<FieldTerm>& term : terms_) {
      const bool linear = term->link == FieldTerm::Link::linear;
      any_linear = any_linear || linear;
      if (!linear) places += static_cast<double>(term->factors.size() * term->factors.arity());
    }
    const double label_bytes = 8.0 * static_cast<double>(labels);
    const double working =
        (only_dense_ ? 0 : label_bytes) + (any_linear ? 2 * label_bytes : 0) + places * sizeof(Place);
    require_within(working, limits::working_bytes, "bytes of distributions for mean field");
    const int threads = memory.run().threads().count;
    memory.hold(working + 10.0 * variables_ + 24.0 * most_labels * threads);
    if (marginals) memory.hold(label_bytes + 48.0 * variables_);
    q_.values.resize(only_dense_ ? 0 : labels);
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

  void over_chunks(Run& run, FunctionRef<void(Variable, Variable, int)> task) const {
    parallel_pieces(variables_, chunk_size, run.threads(), [&](std::size_t begin, std::size_t end, int worker) {
      run.check(worker);
      task(static_cast<Variable>(begin), static_cast<Variable>(end), worker);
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
      const double least = least_of(costs);
      levels.add(1, least);
      if (least == infinity) return levels;
      if (only_dense_) {
        dense_->set_costs(v, costs, least);
        continue;
      }
      for (Label l = 0; l < std::ssize(costs) && initial_.size() > 0; ++l) costs[l] = l == initial_[v] ? 0 : infinity;
      std::fill_n(&q_.values[q_.starts[v]], costs.size(), 0.0);
      set_distribution(v, costs, worker);
    }
    if (only_dense_) dense_->update(begin, end, worker);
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
    const double least = least_of(costs);
    if (!std::isfinite(least)) return;  // Finite costs have overflowed.
    if (range_.holds(v)) {
      dense_->set_costs(v, costs, least);
      dense_->update(v, v + 1, worker);
      std::copy_n(dense_->distribution(v).data(), costs.size(), costs.data());
    } else {
      for (double& cost : costs) cost = cost == least ? 1 : cost - least < 100 ? std::exp(least - cost) : 0;
    }
    normalise(costs);
    double moved = 0;
    for (double* old = &q_.values[q_.starts[v]]; const double fresh : costs)
      moved = std::max(moved, std::abs(fresh - std::exchange(*old++, fresh)));
    workers_[worker].note(moved);
  }

  /// All but the factors.
  [[nodiscard]] MeanCost own_free_energy(Variable begin, Variable end, int worker) {
    MeanCost total;
    const Variable first = std::max(begin, range_.first);
    const Variable last = std::min(end, range_.end);
    if (first < last) total.finite = dense_->free_energy(first, last, only_dense_, worker);
    for (Variable v = begin; v < end && !only_dense_; ++v) {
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
  UnaryReader unaries_;
  const Labels& initial_;
  DenseRange range_;
  Variable variables_;
  double constant_;
  bool only_dense_;  // There are only kernels, on all variables. `dense_` then holds all, and works on many at once.
  LabelProbabilities q_;
  std::unique_ptr<DenseField> dense_;
  std::vector<double> linear_;  // What the linear terms add to each label: all finite costs, then all violations.
  VariableIndex<Place> places_;
  Phases phases_;
  std::vector<Worker> workers_;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
