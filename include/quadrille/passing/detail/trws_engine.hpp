// What the driver of TRW-S asks of the messages of one graph in one precision.
#pragma once

#include "quadrille/core/detail/budget.hpp"
#include "quadrille/core/result.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// It takes little memory before `prepare`. Members that take a run throw `Stopped` when it ends.
/// Where ranks have bands, `iteration` gives the whole model's bound, and the other members this rank's part of a sum.
class TrwsEngine {
 public:
  virtual ~TrwsEngine() = default;

  /// What it needs to iterate and to decode, and holds afterwards.
  [[nodiscard]] virtual double bytes() const = 0;
  /// Builds the messages, or brings them up to date with the unaries.
  virtual void prepare(Run& run) = 0;
  /// A forward and a backward pass. Returns the bound that they reached, as exact as their arithmetic.
  [[nodiscard]] virtual double iteration(Run& run) = 0;
  /// So much less than that is a true bound. It is 0 for exact arithmetic, and +inf where nothing is known.
  [[nodiscard]] virtual double slack() const = 0;
  /// See `TrwsSeams::insist_on`.
  virtual void insist_on(std::span<const Label> wanted) = 0;
  [[nodiscard]] virtual Labels decode(Run& run) = 0;
  /// Raises the bound of `best` by evaluating the messages in `double`, if time and memory allow.
  virtual void certify(Run& run, Solution& best) const = 0;
  /// About how many iterations take as long as a last decoding and a certificate.
  [[nodiscard]] virtual double closing_iterations() const = 0;
  /// What `decode` would give, where only `insist_on` has changed the messages since it gave these labels.
  [[nodiscard]] virtual Labels decode_again(const Labels& /*earlier*/, Run& run) { return decode(run); }
};

}  // namespace quadrille::detail::QUADRILLE_ISA
