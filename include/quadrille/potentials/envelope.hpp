// Lower envelopes of linear functions: the form (7) of Rother, Kohli, Feng and Jia (CVPR 2009), which every sparse
// potential can take, and from which messages and transformations follow.
#pragma once

#include <algorithm>
#include <concepts>
#include <span>
#include <vector>

#include "quadrille/core/detail/semiring.hpp"
#include "quadrille/core/detail/sort.hpp"
#include "quadrille/potentials/shape.hpp"

namespace quadrille {

/// The cost `min(cap, min over functions of offset + sum of terms)`. Any number in it may be +inf.
struct Envelope {
  /// Costs `match` where the variable at `position` has `label`, and `mismatch` where it has another.
  struct Term {
    int position = 0;
    Label label = 0;
    double match = 0;
    double mismatch = 0;
  };

  /// Terms on one position add up; a position with no term is free.
  struct Function {
    double offset = 0;
    std::vector<Term> terms;
  };

  double cap = infinity;
  std::vector<Function> functions;
};

template <class P>
concept HasEnvelope = requires(const P& p) {
  { p.envelope() } -> std::convertible_to<Envelope>;
};

namespace detail {

/// Where each position's labels start in a row that holds them all; the last entry is the row's length.
[[nodiscard]] inline std::vector<std::size_t> label_starts(std::span<const Label> shape) {
  std::vector<std::size_t> starts(shape.size() + 1, 0);
  for (std::size_t i = 0; i < shape.size(); ++i) starts[i + 1] = starts[i] + shape[i];
  return starts;
}

QUADRILLE_ON_DEMAND
void check_envelope(Envelope& envelope, std::span<const Label> shape) {
  envelope.cap = checked_cost(envelope.cap, "the cap of an envelope");
  for (Envelope::Function& function : envelope.functions) {
    function.offset = checked_cost(function.offset, "an offset of an envelope");
    for (Envelope::Term& term : function.terms) {
      require(term.position >= 0 && term.position < std::ssize(shape) && term.label >= 0 &&
                  term.label < shape[term.position],
              "a term of an envelope is out of range: label ", term.label, " of position ", term.position);
      term.match = checked_cost(term.match, "a term of an envelope");
      term.mismatch = checked_cost(term.mismatch, "a term of an envelope");
    }
    sort_by(function.terms, [](const Envelope::Term& term) { return term.position; });
  }
}

/// Adds a term to the weights of its position's labels.
inline void add_term(const Envelope::Term& term, std::span<double> weights) {
  if (term.mismatch == 0) {
    weights[term.label] += term.match;
    return;
  }
  for (Label label = 0; label < std::ssize(weights); ++label) {
    weights[label] += label == term.label ? term.match : term.mismatch;
  }
}

/// Writes out a function's weight for each label of each position.
inline void dense_weights(const Envelope::Function& function, std::span<const std::size_t> starts,
                          std::span<double> row) {
  std::fill(row.begin(), row.end(), 0.0);
  for (const Envelope::Term& term : function.terms) {
    add_term(term, row.subspan(starts[term.position], starts[term.position + 1] - starts[term.position]));
  }
}

/// Merges the messages of one linear function after another into `out`. The sum over the other positions is a prefix
/// plus a suffix, never a total less a part, so it is right with infinities and with costs of any sizes.
template <Semiring S>
class LinearMessages {
 public:
  LinearMessages(std::span<const Label> shape, std::span<const double> in, std::span<double> out)
      : starts_(label_starts(shape)), best_(shape.size()), after_(shape.size()), row_(in.size()), in_(in), out_(out) {
    std::fill(out.begin(), out.end(), infinity);
  }

  [[nodiscard]] std::span<const std::size_t> starts() const { return starts_; }
  /// The next function's weights go here.
  [[nodiscard]] std::span<double> row() { return row_; }

  /// Merges in `weight * (offset + row)`.
  void merge(double weight, double offset) {
    if (offset == infinity) return;
    double after = 0;
    for (std::size_t i = best_.size(); i-- > 0;) {
      best_[i] = infinity;
      for (std::size_t k = starts_[i]; k < starts_[i + 1]; ++k)
        best_[i] = S::merge(best_[i], weight * row_[k] + in_[k]);
      after_[i] = after;
      after += best_[i];
    }
    double before = weight * offset;
    for (std::size_t i = 0; i < best_.size(); ++i) {
      for (std::size_t k = starts_[i]; k < starts_[i + 1]; ++k) {
        out_[k] = S::merge(out_[k], before + after_[i] + weight * row_[k]);
      }
      before += best_[i];
    }
  }

 private:
  std::vector<std::size_t> starts_;
  std::vector<double> best_, after_, row_;
  std::span<const double> in_;
  std::span<double> out_;
};

/// Min-sum messages in time functions x the sum of the label counts.
inline void envelope_messages(const Envelope& envelope, std::span<const Label> shape, double weight,
                              std::span<const double> in, std::span<double> out) {
  LinearMessages<MinSum> messages(shape, in, out);
  messages.merge(weight, envelope.cap);
  for (const Envelope::Function& function : envelope.functions) {
    dense_weights(function, messages.starts(), messages.row());
    messages.merge(weight, function.offset);
  }
}

}  // namespace detail
}  // namespace quadrille
