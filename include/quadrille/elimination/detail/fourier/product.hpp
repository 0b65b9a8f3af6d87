// The product of two sparse messages, with some variables summed out: the choice between the two kernels.
#pragma once

#include <iterator>
#include <numeric>

#include "quadrille/core/detail/random.hpp"
#include "quadrille/elimination/detail/fourier/grouped_product.hpp"
#include "quadrille/elimination/detail/fourier/paired_product.hpp"

namespace quadrille::detail::spectral::QUADRILLE_ISA {

/// How a pass cuts its messages.
struct Truncation {
  std::size_t terms = 1;
  Keep keep = Keep::largest;
  /// Perturbs every coefficient by 256 times its rounding error, to show whether the result can bear rounding.
  bool perturb = false;
};

/// Sums over all truncations, of the share of the squared weight that each dropped.
struct Losses {
  double shares = 0;
  double squared_shares = 0;  // Tells a few grave losses from many slight ones.
  bool none = true;
};

QUADRILLE_ON_DEMAND
std::vector<int> common(std::span<const int> a, std::span<const int> b) {
  std::vector<int> both;
  std::ranges::set_intersection(a, b, std::back_inserter(both));
  return both;
}

QUADRILLE_ON_DEMAND
std::vector<int> without(std::span<const int> a, std::span<const int> b) {
  std::vector<int> rest;
  std::ranges::set_difference(a, b, std::back_inserter(rest));
  return rest;
}

/// The constant function 1.
QUADRILLE_ON_DEMAND
Spectrum unit_spectrum(const Space<>& space) { return space.expand({}, {1}, 0); }

/// Multiplies messages within a budget of terms, and keeps the account of what that dropped.
QUADRILLE_ON_DEMAND
class Multiplier {
 public:
  Multiplier(const Space<>& space, const Implications& implied, const Truncation& truncation, Run& run)
      : space_(space),
        implied_(implied),
        ranking_{truncation.keep, space.tops(), !space.indicators()},
        budget_(static_cast<double>(truncation.terms)),
        perturb_(truncation.perturb),
        threads_(run.threads()),
        partitions_(run) {}

  [[nodiscard]] const Losses& losses() const { return losses_; }

  /// The `most` best terms of the expectation of a x b over the variables `summed`, which ascend.
  [[nodiscard]] Spectrum multiply(const Spectrum& a, const Spectrum& b, std::span<const int> summed, std::size_t most) {
    // The operands' norms go to the scale, so that coefficients stay near 1.
    const double scale = 1 / (a.norm * b.norm);
    Spectrum product{
        .scope = {}, .terms = Terms(space_.words()), .log_scale = a.log_scale + b.log_scale - std::log(scale)};
    std::ranges::set_union(without(a.scope, summed), without(b.scope, summed), std::back_inserter(product.scope));
    if (a.terms.empty() || b.terms.empty()) return product;
    const KeyFilter filter(space_, implied_, product.scope);
    const Quota quota{most, ranking_, space_.rounding(scale * a.constant() * b.constant()), &filter};
    account(space_.indicators() ? join(a, b, summed, quota, scale, product.terms)
                                : convolve(a, b, summed, quota, scale, product.terms),
            product);
    return product;
  }

  void truncate(Spectrum& spectrum, std::size_t most) {
    const KeyFilter filter(space_, implied_, spectrum.scope);
    spectrum.terms.keep_if([&](const Word* term) { return filter.allows(term); });
    Terms kept;
    const Weights weights = truncate_terms({&spectrum.terms, 1}, most, ranking_, threads_, kept);
    spectrum.terms = std::move(kept);
    account(weights, spectrum);
  }

 private:
  /// A message after the expectation over the summed variables that the other operand lacks.
  struct Operand {
    const Terms* whole = nullptr;
    Terms filtered;
    double groups = 0;  // At most.

    [[nodiscard]] const Terms& terms() const { return whole != nullptr ? *whole : filtered; }
  };

  /// From 8 for each term of a large budget to 32 for each of 1,024, where accuracy is worth more than time.
  [[nodiscard]] double allowed_pairs() const { return std::max(8 * budget_, 128 * std::pow(budget_, 0.8)); }

  Weights convolve(const Spectrum& a, const Spectrum& b, std::span<const int> summed, const Quota& quota, double scale,
                   Terms& out) {
    const std::vector<int> shared = common(a.scope, b.scope);
    const Overlap overlap{common(shared, summed), without(shared, summed)};
    Operand large = operand(a, shared, summed);
    Operand small = operand(b, shared, summed);
    if (large.groups < small.groups) std::swap(large, small);
    if (small.terms().empty()) return {};
    if (by_groups(large, small, shared)) {
      return GroupedProduct(space_, overlap, small.terms(), scale)
          .multiply(large.terms(), large.groups, quota, partitions_, out);
    }
    return PairedProduct(space_, large.terms(), small.terms(), overlap.summed, overlap.kept, overlap.summed, quota,
                         scale)
        .multiply(allowed_pairs(), partitions_, out);
  }

  Weights join(const Spectrum& a, const Spectrum& b, std::span<const int> summed, const Quota& quota, double scale,
               Terms& out) {
    const std::vector<int> shared = common(a.scope, b.scope);
    const bool a_is_small = a.terms.size() < b.terms.size();
    // Both operands hold the probability of the shared labels, and the product needs it once.
    Terms small = (a_is_small ? a : b).terms;
    for (std::size_t i = 0; i < small.size(); ++i) {
      set_coefficient(small[i], small.words(),
                      std::min(small.coefficient(i) / space_.probability(small[i], shared), 1e300));
    }
    return PairedProduct(space_, small, (a_is_small ? b : a).terms, shared, {}, summed, quota, scale)
        .multiply(allowed_pairs(), partitions_, out);
  }

  [[nodiscard]] Operand operand(const Spectrum& spectrum, std::span<const int> shared,
                                std::span<const int> summed) const {
    const std::vector<int> own = without(spectrum.scope, shared);
    const std::vector<int> gone = common(own, summed);
    Operand result{gone.empty() ? &spectrum.terms : nullptr, gone.empty() ? Terms() : spectrum.terms};
    result.filtered.keep_if([mask = space_.mask(gone)](const Word* key) {
      return std::transform_reduce(mask.begin(), mask.end(), key, Word{0}, std::bit_or(), std::bit_and()) == 0;
    });
    result.groups = std::min(static_cast<double>(result.terms().size()), space_.entries(without(own, gone)));
    return result;
  }

  /// Groups lose nothing, and an entry of theirs costs a tenth of a pair; but few terms may fill very many entries.
  [[nodiscard]] bool by_groups(const Operand& large, const Operand& small, std::span<const int> shared) const {
    const double entries = large.groups * small.groups * space_.entries(shared);
    const double all_pairs = static_cast<double>(large.terms().size()) * static_cast<double>(small.terms().size());
    if (all_pairs <= allowed_pairs() && entries > 16 * all_pairs + 4096) return false;
    // With few groups there is no pilot partition, and every entry would be stored.
    return entries <= (large.groups < 4096 && entries > 0x1p22 ? 1 : 16) * allowed_pairs();
  }

  void account(const Weights& weights, Spectrum& result) {
    const double total = weights.kept + weights.dropped;
    const double share = total > 0 && total < infinity ? weights.dropped / total : 0;
    losses_.shares += share;
    losses_.squared_shares += share * share;
    losses_.none = losses_.none && weights.lossless;
    result.norm = std::sqrt(weights.kept);
    if (!(result.norm > negligible && result.norm < 1 / negligible)) {  // The estimate will be 0.
      losses_.none = losses_.none && result.terms.empty();
      result.terms.resize(0);
      result.norm = 1;
    }
    if (space_.indicators()) drop_negligible(result);
    if (perturb_) perturb(result.terms);
  }

  void perturb(Terms& terms) {
    for (std::size_t i = 0; i < terms.size(); ++i) {
      const auto noise = static_cast<double>(static_cast<std::int64_t>(noise_.bits()));
      set_coefficient(terms[i], terms.words(), terms.coefficient(i) * (1 + noise * 0x1p-108));
    }
  }

  /// Keeps every product of two coefficients clear of underflow, which would lose a labelling unnoticed.
  void drop_negligible(Spectrum& spectrum) {
    const std::size_t before = spectrum.terms.size();
    spectrum.terms.keep_if(
        [&](const Word* term) { return coefficient_of(term, space_.words()) >= negligible * spectrum.norm; });
    losses_.none = losses_.none && spectrum.terms.size() == before;
  }

  static constexpr double negligible = 1e-140;

  const Space<>& space_;
  const Implications& implied_;
  TermRanking ranking_;
  double budget_;
  bool perturb_;
  Random noise_;
  Threads threads_;
  Partitions<> partitions_;
  Losses losses_;
};

}  // namespace quadrille::detail::spectral::QUADRILLE_ISA
