// Envelopes and mixtures of linear functions, whose means do not factorise. Both are concave in the functions, so the
// minimum, or the soft minimum, of the functions' means is an upper bound on theirs. That bound is the mean cost under
// one more distribution, over the functions. Each sweep first finds the best one, and the factor is then linear.
#pragma once

#include <memory>

#include "quadrille/passing/detail/field_term.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// No labelling avoids an infinite offset, so such a function comes after all that only some labels break.
inline void add_offset(MeanCosts means, std::size_t function, double offset) {
  (offset < infinity ? means.finite : means.violation)[function] += offset;
}

/// The functions of one potential, without its cap.
class FieldFunctions {
 public:
  FieldFunctions(const FieldFunctions&) = delete;
  FieldFunctions& operator=(const FieldFunctions&) = delete;
  virtual ~FieldFunctions() = default;

  const std::size_t count;
  const double size;  ///< The numbers that `add_means` reads.

  /// Adds each function's mean, its offset included.
  virtual void add_means(FieldFactors::Variables scope, const LabelProbabilities& q, MeanCosts means) const = 0;
  /// Adds `share` times one function to the costs of the graph's labels.
  virtual void add_function(std::size_t function, double share, FieldFactors::Variables scope,
                            const LabelProbabilities& q, MeanCosts costs) const = 0;

 protected:
  FieldFunctions(std::size_t functions, double numbers) : count(functions), size(numbers) {}
};

/// Deviations and mixtures, with the functions side by side for each label of each position.
QUADRILLE_ON_DEMAND
class StoredFunctions final : public FieldFunctions {
 public:
  StoredFunctions(const LinearFunctions& functions, FieldMemory& memory)
      : FieldFunctions(functions.function_count(),
                       static_cast<double>(functions.function_count() * functions.total_labels())),
        functions_(functions) {
    memory.hold(8 * size);
    memory.run().tick(4 * size);
    weights_.resize(count * functions.total_labels());
    for (std::size_t column = 0; column < functions.total_labels(); ++column) {
      for (std::size_t f = 0; f < count; ++f) weights_[column * count + f] = functions.weight(f, column);
    }
    forbids_ = std::find(weights_.begin(), weights_.end(), infinity) != weights_.end();
  }

  void add_means(FieldFactors::Variables scope, const LabelProbabilities& q, MeanCosts means) const override {
    for (std::size_t f = 0; f < count; ++f) add_offset(means, f, functions_.offset(f));
    const double* column = weights_.data();
    for (int i = 0; i < functions_.arity(); ++i) {
      for (const double probability : q[scope[i]]) {
        if (probability > 0 && forbids_) {
          for (std::size_t f = 0; f < count; ++f) means.add(f, probability, column[f]);
        } else if (probability > 0) {
          for (std::size_t f = 0; f < count; ++f) means.finite[f] += probability * column[f];
        }
        column += count;
      }
    }
  }

  void add_function(std::size_t function, double share, FieldFactors::Variables scope, const LabelProbabilities& q,
                    MeanCosts costs) const override {
    std::size_t at = function;
    for (int i = 0; i < functions_.arity(); ++i) {
      for (std::size_t l = q.starts[scope[i]]; l < q.starts[scope[i] + 1]; ++l, at += count)
        costs.add(l, share, weights_[at]);
    }
  }

 private:
  const LinearFunctions& functions_;
  std::vector<double> weights_;
  bool forbids_ = false;
};

/// Robust P^n: for each label, its cost plus the slope for each variable that has another.
QUADRILLE_ON_DEMAND
class AgreementFunctions final : public FieldFunctions {
 public:
  AgreementFunctions(const Description& known, std::size_t arity)
      : FieldFunctions(known.agreed.size(), known.terms), known_(known), arity_(arity) {}

  void add_means(FieldFactors::Variables scope, const LabelProbabilities& q, MeanCosts means) const override {
    for (std::size_t l = 0; l < count; ++l) add_offset(means, l, known_.agreed[l]);
    double* const sums = known_.slope < infinity ? means.finite : means.violation;
    const double slope = known_.slope < infinity ? known_.slope : 1;
    for (std::size_t i = 0; i < arity_; ++i) {
      const std::span<const double> own = q[scope[i]];
      for (std::size_t l = 0; l < count; ++l) sums[l] += slope * probability_of_others(own, l);
    }
  }

  void add_function(std::size_t function, double share, FieldFactors::Variables scope, const LabelProbabilities& q,
                    MeanCosts costs) const override {
    for (std::size_t i = 0; i < arity_; ++i) {
      for (std::size_t l = 0; l < count; ++l)
        costs.add(q.starts[scope[i]] + l, share, l != function ? known_.slope : 0);
    }
  }

 private:
  const Description& known_;
  std::size_t arity_;
};

/// Any other envelope, term by term.
QUADRILLE_ON_DEMAND
class EnvelopeFunctions final : public FieldFunctions {
 public:
  EnvelopeFunctions(const Envelope& envelope, double terms)
      : FieldFunctions(envelope.functions.size(), 4 * terms), envelope_(envelope) {}

  void add_means(FieldFactors::Variables scope, const LabelProbabilities& q, MeanCosts means) const override {
    for (std::size_t f = 0; f < count; ++f) {
      add_offset(means, f, envelope_.functions[f].offset);
      for (const Envelope::Term& term : envelope_.functions[f].terms) {
        const std::span<const double> own = q[scope[term.position]];
        const double others = term.mismatch != 0 ? probability_of_others(own, term.label) : 0;
        if (own[term.label] > 0) means.add(f, own[term.label], term.match);
        if (others > 0) means.add(f, others, term.mismatch);
      }
    }
  }

  void add_function(std::size_t function, double share, FieldFactors::Variables scope, const LabelProbabilities& q,
                    MeanCosts costs) const override {
    for (const Envelope::Term& term : envelope_.functions[function].terms) {
      const Variable v = scope[term.position];
      const MeanCosts own = costs.from(q.starts[v]);
      own.add(term.label, share, term.match);
      for (Label l = 0; l < std::ssize(q[v]) && term.mismatch != 0; ++l) {
        if (l != term.label) own.add(l, share, term.mismatch);
      }
    }
  }

 private:
  const Envelope& envelope_;
};

QUADRILLE_ON_DEMAND
[[nodiscard]] std::shared_ptr<const FieldFunctions> field_functions(const ErasedPotential& potential,
                                                                    FieldMemory& memory) {
  using Shared = std::shared_ptr<const FieldFunctions>;
  const Description& known = potential.description();
  if (known.weights != nullptr) return Shared(new StoredFunctions<>(*known.weights, memory));
  if (known.kind == Description::Kind::agreement) return Shared(new AgreementFunctions<>(known, potential.arity()));
  memory.hold(48 * known.terms);
  return Shared(new EnvelopeFunctions<>(potential.functions(), known.terms));
}

/// Factors whose potential is the least, or the soft minimum, of some functions and a cap.
QUADRILLE_ON_DEMAND
class EnvelopeTerm final : public FieldTerm {
 public:
  EnvelopeTerm(const FieldFactors& batch, const Description& known, std::shared_ptr<const FieldFunctions> functions,
               Variable variables)
      : FieldTerm(batch, Link::linear, 0, functions->size + 4.0 * static_cast<double>(batch.arity())),
        functions_(std::move(functions)),
        cap_(known.cap),
        soft_(known.kind == Description::Kind::mixture),
        phases_(make_phases(batch.size(), piece_size(), variables,
                            [this](Chunk chunk, TouchedBlocks& touched) { trace(chunk, touched); })) {}

  void begin_sweep(const LabelProbabilities& q, MeanCosts linear, Run& run) override {
    for (const std::vector<Chunk>& phase : phases_) {
      parallel_for(phase.size(), run.threads(), [&](std::size_t c, int worker) {
        if (phase[c].begin > 0) run.check(worker);
        std::vector<double> shares;
        for (std::size_t k = phase[c].begin; k < phase[c].end; ++k) {
          if (factors.weight(k) > 0) linearise(k, q, linear, shares);
        }
      });
    }
  }

  /// Leaves the best distribution over the functions, and then the cap, at the start of `shares`.
  [[nodiscard]] MeanCost mean(std::size_t k, const LabelProbabilities& q, std::vector<double>& shares) const override {
    const std::size_t choices = functions_->count + 1;
    shares.assign(2 * choices, 0);
    const MeanCosts means{shares.data(), shares.data() + choices};
    functions_->add_means(factors.scope(k), q, means);
    add_offset(means, choices - 1, cap_);
    const auto mean_of = [&](std::size_t f) { return MeanCost{means.finite[f], means.violation[f]}; };
    std::size_t best = 0;
    for (std::size_t f = 1; f < choices; ++f) best = mean_of(f).is_below(mean_of(best)) ? f : best;
    MeanCost least = mean_of(best);
    double total = 0;
    for (std::size_t f = 0; f < choices; ++f) {
      const bool shared = f != best && soft_ && means.violation[f] == 0 && means.finite[f] - least.finite < 30;
      const double share = shared ? std::exp(least.finite - means.finite[f]) : 0;
      shares[f] = f == best ? 1 : share;
      total += shares[f];
    }
    if (total == 1) return least;
    for (std::size_t f = 0; f < choices; ++f) shares[f] /= total;
    least.finite -= std::log(total);
    return least;
  }

 private:
  void trace(Chunk chunk, TouchedBlocks& touched) const {
    for (std::size_t k = chunk.begin; k < chunk.end; ++k) {
      const FieldFactors::Variables scope = factors.scope(k);
      for (std::size_t i = 0; i < factors.arity(); ++i) touched.add(scope[i], scope[i]);
    }
  }

  void linearise(std::size_t k, const LabelProbabilities& q, MeanCosts linear, std::vector<double>& shares) const {
    (void)mean(k, q, shares);
    for (std::size_t f = 0; f < functions_->count; ++f) {
      if (shares[f] > 0) functions_->add_function(f, factors.weight(k) * shares[f], factors.scope(k), q, linear);
    }
  }

  std::shared_ptr<const FieldFunctions> functions_;
  double cap_;
  bool soft_;
  Phases phases_;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
