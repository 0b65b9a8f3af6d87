// The product of two expansions that share few variables, without approximation before the final truncation.
//
// Terms that agree outside the shared variables form a group, which is a small dense function of those variables.
// Each pair of groups is multiplied value by value, many groups to a vector, and gives terms that no other pair gives.
#pragma once

#include <bit>

#include "quadrille/elimination/detail/fourier/partitions.hpp"
#include "quadrille/elimination/detail/fourier/spectrum.hpp"

namespace quadrille::detail::spectral::QUADRILLE_ISA {

/// The variables that both operands of a product have.
struct Overlap {
  std::vector<int> summed;
  std::vector<int> kept;
};

/// Holds the small operand, in groups and as values.
QUADRILLE_ON_DEMAND
class GroupedProduct {
 public:
  GroupedProduct(const Space<>& space, const Overlap& overlap, const Terms& small, double scale)
      : space_(space), shared_(overlap.summed), kept_(overlap.kept), kept_keys_(space.keys(kept_)) {
    shared_.insert(shared_.end(), kept_.begin(), kept_.end());
    entries_ = static_cast<std::size_t>(space.entries(shared_));
    outside_ = space.mask_outside(shared_);
    for (const int variable : shared_) digits_.push_back({space.field(variable), space.basis(variable).size()});

    const Terms* const whole = &small;
    load({&whole, 1}, space.words(), 1, small_);
    weigh_summed(overlap.summed, scale);
  }

  /// Sets `out` to the best terms of the expectation, over the summed variables, of scale x `large` x small.
  /// `groups` is at least the number of groups in `large`.
  Weights multiply(const Terms& large, double groups, const Quota& quota, Partitions<>& partitions, Terms& out) const {
    const std::size_t size = large.size();
    const double work = groups * static_cast<double>(entries_ + small_.index.size() * kept_keys_.size());
    partitions.start(large.words(), std::max(static_cast<double>(size), work / 16), groups / 256);
    Weights weights;
    with_key_length(large.words(), [&](auto words) {
      partitions.deal([&](std::size_t chunk, const Partitions<>::Dealer dealer) {
        const Word* const end = large[size * (chunk + 1) / partitions.chunks()];
        for (const Word* term = large[size * chunk / partitions.chunks()]; term != end; term += words + 1) {
          dealer.deal(term, outside_.data(), words, coefficient_of(term, words));
        }
      });
      const auto reduce = [&](std::span<const Terms* const> parts, Scratch& scratch, Sieve& sieve, Terms& list) {
        const std::size_t lanes = load(parts, words, std::clamp<std::size_t>(4096 / entries_, 8, 64), scratch);
        for (std::size_t first = 0; first < scratch.index.size(); first += lanes) {
          for (std::size_t other = 0; other < small_.index.size(); ++other) {
            multiply_tile(first, lanes, other, scratch);
            emit_tile(first, lanes, other, words, scratch, sieve, list);
          }
        }
        return scratch.index.size();
      };
      weights = partitions.reduce(quota, reduce, out);
    });
    return weights;
  }

 private:
  struct Digit {
    KeyField field;
    std::size_t radix;
  };

  /// Groups the terms, and leaves their values as [tile][shared entry][lane], a group to a lane. Returns the lanes.
  template <KeyLength Words>
  std::size_t load(std::span<const Terms* const> parts, Words words, std::size_t most_lanes, Scratch& scratch) const {
    std::size_t count = 0;
    for (const Terms* part : parts) count += part->size();
    scratch.index.reset(words, count);
    scratch.groups.resize(count);
    std::uint32_t* group = scratch.groups.data();
    for (const Terms* part : parts) {
      scratch.index.insert_all(*part, outside_.data(), words,
                               [&](const Word*, std::uint32_t number) { *group++ = number; });
    }

    const std::size_t lanes = std::bit_floor(std::clamp<std::size_t>(scratch.index.size(), 1, most_lanes));
    const std::size_t tile = entries_ * lanes;
    scratch.values.assign((scratch.index.size() + lanes - 1) / lanes * tile, 0);
    group = scratch.groups.data();
    for (const Terms* part : parts) {
      for (const Word *term = part->begin(), *end = part->end(); term != end; term += words + 1) {
        std::size_t entry = 0;
        for (const Digit& digit : digits_) entry = entry * digit.radix + digit.field.read(term);
        const std::size_t lane = *group & (lanes - 1);
        scratch.values[(*group++ - lane) * entries_ + entry * lanes + lane] = coefficient_of(term, words);
      }
    }
    for (std::size_t start = 0; start < scratch.values.size(); start += tile) {
      space_.to_values({&scratch.values[start], tile}, shared_, lanes);
    }
    return lanes;
  }

  /// Folds the probabilities of the summed labels into the small operand, so that a plain sum is the expectation.
  void weigh_summed(std::span<const int> summed, double scale) {
    for (double& value : small_.values) value *= scale;
    std::size_t stride = entries_;
    for (const int variable : summed) {
      const LabelBasis& basis = space_.basis(variable);
      stride /= basis.size();
      for (std::size_t run = 0; run * stride < small_.values.size(); ++run) {
        const double probability = basis.probability(run % basis.size());
        for (double& value : std::span(small_.values).subspan(run * stride, stride)) value *= probability;
      }
    }
  }

  void multiply_tile(std::size_t first, std::size_t lanes, std::size_t other, Scratch& scratch) const {
    const std::size_t kept = kept_keys_.size();
    scratch.product.assign(kept * lanes, 0);
    const double* __restrict values = &scratch.values[first * entries_];
    const double* factor = &small_.values[other * entries_];
    for (std::size_t start = 0; start < entries_; start += kept) {
      double* __restrict product = scratch.product.data();
      for (std::size_t entry = 0; entry < kept; ++entry, product += lanes, values += lanes) {
        const double weight = factor[start + entry];
        for (std::size_t lane = 0; lane < lanes; ++lane) product[lane] += weight * values[lane];
      }
    }
    space_.to_coefficients(scratch.product, kept_, lanes);
  }

  template <KeyLength Words>
  void emit_tile(std::size_t first, std::size_t lanes, std::size_t other, Words words, const Scratch& scratch,
                 Sieve& sieve, Terms& list) const {
    const std::size_t used = std::min(lanes, scratch.index.size() - first);
    const std::size_t kept = kept_keys_.size();
    const Word* const groups = scratch.index[first];
    const Word* const other_key = small_.index[other];
    const bool by_degree = sieve.ranking.keep == Keep::lowest_degree;
    Word* term = list.make_room(used * kept);
    for (std::size_t entry = 0; entry < kept; ++entry) {
      const Word* const entry_key = kept_keys_[entry];
      const double* const coefficients = &scratch.product[entry * lanes];
      for (Word bits = sieve.large_enough(coefficients, used); bits != 0; bits &= bits - 1) {
        const auto lane = static_cast<std::size_t>(std::countr_zero(bits));
        for (std::size_t w = 0; w < words; ++w) term[w] = groups[lane * (words + 1) + w] | other_key[w] | entry_key[w];
        set_coefficient(term, words, coefficients[lane]);
        term = by_degree ? sieve.offer(term, words) : term + words + 1;
      }
    }
    list.commit(term);
  }

  const Space<>& space_;
  std::vector<int> shared_;  // The summed variables, then the kept ones.
  std::vector<int> kept_;
  Terms kept_keys_;
  std::size_t entries_ = 1;
  std::vector<Word> outside_;
  std::vector<Digit> digits_;
  Scratch small_;
};

}  // namespace quadrille::detail::spectral::QUADRILLE_ISA
