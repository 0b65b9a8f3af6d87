// The inner loops of dense elimination. The joint table of a bucket is never stored: it is made one block at a time,
// a block being all labellings of its last few variables, and folded into the output at once.
#pragma once

#include <limits>

#include "quadrille/core/detail/simd_math.hpp"
#include "quadrille/elimination/detail/dense/walk_plan.hpp"

QUADRILLE_BEGIN_KERNELS
namespace quadrille::detail::QUADRILLE_KERNELS {

/// Sets the pack at each offset `i` of a run to `value(i)`, and so writes to the end of its last pack.
template <class Value>
void fill_packs(double* run, std::size_t size, const Value& value) {
  for (std::size_t i = 0; i < size; i += lanes<double>) store(run + i, value(i));
}

/// Of the numbers of a run that are not equal to `absent`.
inline Extremes extremes_of(const double* run, std::size_t size, double absent) {
  Doubles lows = broadcast(infinity);
  Doubles highs = broadcast(-infinity);
  std::size_t i = 0;
  for (; i + lanes<double> <= size; i += lanes<double>) {
    const Doubles values = load(run + i);
    lows = vmin(lows, values == absent ? broadcast(infinity) : values);
    highs = vmax(highs, values == absent ? broadcast(-infinity) : values);
  }
  Extremes extremes{reduce_min(lows), reduce_max(highs)};
  for (; i < size; ++i) {
    if (run[i] != absent) extremes.include({run[i], run[i]});
  }
  return extremes;
}

template <std::size_t... Lane>
Doubles gather_pack(const double* from, const std::size_t* offsets, std::index_sequence<Lane...> /*lanes*/) {
#if QUADRILLE_KERNEL_BYTES == 64
  // Most packs come from the eight entries from their first on, which is one load and one permutation.
  const auto places = __builtin_bit_cast(__m512i, load(offsets) - *offsets);
  if (_mm512_cmpgt_epu64_mask(places, _mm512_set1_epi64(7)) == 0) {
    return _mm512_maskz_permutexvar_pd(0xFF, places, load(from + *offsets));
  }
#endif
  return Doubles{from[offsets[Lane]]...};
}

/// A walk on vectors of one width.
template <std::size_t Bytes>
class BlockWalk final : public Walk {
 public:
  explicit BlockWalk(const WalkPlan& plan)
      : plan_(plan),
        algebra_(plan.algebra),
        row_(padded<double>(plan.block)),
        digits_(plan.outer_labels.size()),
        offsets_(plan.operands.size()),
        scalars_(plan.operands.size() + 1, algebra_.unit()),
        memory_((first_operand_row + 2 * plan.operands.size()) * row_, algebra_.unit()) {
    for (std::size_t k = 0; k < plan.operands.size(); ++k) {
      if (!plan.operands[k].scalar) blocks_.push_back(k);
    }
    products_.assign(blocks_.size() + 1, row(unit_row));
    last_ = row(unit_row);
  }

  Extremes run(std::size_t begin, std::size_t end, double* output) override {
    seek(begin * plan_.removed_steps);
    Extremes extremes;
    for (std::size_t index = begin; index < end; ++index) {
      double* target = output + index * plan_.output_block;
      const bool in_place = plan_.folds.empty() && plan_.block % lanes<double> == 0;
      double* total = in_place ? target : row(total_row);
      bool first = true;
      for (std::size_t step = 0; step < plan_.removed_steps; ++step, advance()) {
        if (scalars_.back() == algebra_.absent()) continue;
        refresh_blocks();
        accumulate(total, std::exchange(first, false));
      }
      if (first) {
        std::fill_n(target, plan_.output_block, algebra_.absent());
        continue;
      }
      if (!plan_.folds.empty()) {
        fold(total, target);
      } else {
        if (algebra_.soft()) finish_soft(total);
        if (!in_place) std::copy_n(total, plan_.block, target);
      }
      extremes.include(extremes_of(target, plan_.output_block, algebra_.absent()));
    }
    return extremes;
  }

 private:
  static constexpr std::size_t unit_row = 0, total_row = 1, mass_row = 2, first_operand_row = 3;

  double* row(std::size_t index) { return &memory_[index * row_]; }

  void seek(std::size_t step) {
    offsets_.assign(offsets_.size(), 0);
    for (std::size_t d = digits_.size(); d-- > 0; step /= plan_.outer_labels[d]) {
      digits_[d] = static_cast<int>(step % plan_.outer_labels[d]);
      for (std::size_t k = 0; k < offsets_.size(); ++k) offsets_[k] += digits_[d] * plan_.operands[k].strides[d];
    }
    refresh_scalars(0);
  }

  void advance() {
    std::size_t changed = offsets_.size();
    for (int d = static_cast<int>(digits_.size()) - 1; d >= 0; --d) {
      while (changed > 0 && plan_.operands[changed - 1].depth >= d) --changed;
      const int move = digits_[d] + 1 < plan_.outer_labels[d] ? 1 : -digits_[d];
      digits_[d] += move;
      for (std::size_t k = changed; k < offsets_.size(); ++k) offsets_[k] += move * plan_.operands[k].strides[d];
      if (move == 1) break;
    }
    refresh_scalars(changed);
  }

  void refresh_scalars(std::size_t changed) {
    stale_ = std::min(stale_, changed);
    for (std::size_t k = changed; k < offsets_.size(); ++k) {
      scalars_[k + 1] = scalars_[k];
      if (!plan_.operands[k].scalar) continue;
      const DenseTable& table = *plan_.operands[k].table;
      double value = table.entries.data()[offsets_[k]];
      if (table.holds_weights != algebra_.on_weights) value = convert(table, broadcast(value))[0];
      scalars_[k + 1] = algebra_.on_weights ? scalars_[k] * value : scalars_[k] + value;
    }
  }

  static Doubles convert(const DenseTable& table, Doubles values) {
    return table.holds_weights ? -log_of(values) : exp_of(table.middle() - values);
  }

  const double* fetch(std::size_t k) {
    const Operand& operand = plan_.operands[k];
    const double* from = operand.table->entries.data() + offsets_[k];
    double* copy = row(first_operand_row + 2 * k);
    if (!operand.picks.empty()) {
      fill_packs(copy, plan_.block, [from, picks = operand.picks.data()](std::size_t i) {
        return gather_pack(from, picks + i, std::make_index_sequence<lanes<double>>{});
      });
      from = copy;
    }
    if (operand.table->holds_weights == algebra_.on_weights) return from;
    fill_packs(copy, plan_.block, [&](std::size_t i) { return convert(*operand.table, load(from + i)); });
    return copy;
  }

  // products_[b] is the product of the first b blocks. The last block is left for `accumulate` to multiply in.
  void refresh_blocks() {
    for (std::size_t b = 0; b < blocks_.size(); ++b) {
      if (blocks_[b] < stale_) continue;
      const double* block = last_ = fetch(blocks_[b]);
      products_[b + 1] = block;
      if (b == 0 || b + 1 == blocks_.size()) continue;
      const double* before = products_[b];
      double* product = row(first_operand_row + 2 * blocks_[b] + 1);
      if (algebra_.on_weights) {
        fill_packs(product, plan_.block, [=](std::size_t i) { return load(before + i) * load(block + i); });
      } else {
        fill_packs(product, plan_.block, [=](std::size_t i) { return load(before + i) + load(block + i); });
      }
      products_[b + 1] = product;
    }
    stale_ = offsets_.size();
  }

  void accumulate(double* total, bool first) {
    const double* a = products_[std::max<std::size_t>(blocks_.size(), 1) - 1];
    const double* b = last_;
    const double scalar = scalars_.back();
    const auto weight = [=](std::size_t i) { return load(a + i) * load(b + i) * scalar; };
    const auto cost = [=](std::size_t i) { return load(a + i) + load(b + i) + scalar; };
    const std::size_t size = plan_.block;
    if (algebra_.on_weights && first) {
      fill_packs(total, size, weight);
    } else if (algebra_.on_weights) {
      fill_packs(total, size, [=](std::size_t i) { return load(total + i) + weight(i); });
    } else if (first) {
      fill_packs(total, size, cost);
      if (algebra_.soft()) std::fill_n(row(mass_row), row_, 1.0);
    } else if (!algebra_.soft()) {
      fill_packs(total, size, [=](std::size_t i) { return vmin(load(total + i), cost(i)); });
    } else {
      // The total is the least cost so far, and the mass the sum of exp((least - cost) / t).
      double* masses = row(mass_row);
      const double coldness = 1 / algebra_.temperature;
      fill_packs(total, size, [=](std::size_t i) {
        const Doubles next = cost(i);
        const Doubles least = load(total + i);
        const Doubles ratio = exp_of((vmin(next, least) - vmax(next, least)) * coldness);
        store(masses + i, next < least ? load(masses + i) * ratio + 1 : load(masses + i) + ratio);
        return vmin(next, least);
      });
    }
  }

  void finish_soft(double* total) {
    const double* masses = row(mass_row);
    const double temperature = algebra_.temperature;
    fill_packs(total, plan_.block,
               [=](std::size_t i) { return load(total + i) - temperature * log_of(load(masses + i)); });
  }

  // Removes the variables of the block that are not kept.
  void fold(double* total, double* target) {
    const std::vector<std::size_t>& folds = plan_.folds;
    std::fill_n(target, plan_.output_block, algebra_.absent());
    for (std::size_t i = 0; i < plan_.block; ++i) {
      target[folds[i]] = algebra_.on_weights ? target[folds[i]] + total[i] : std::min(target[folds[i]], total[i]);
    }
    if (!algebra_.soft()) return;
    double* masses = row(mass_row);
    for (std::size_t i = 0; i < plan_.block; ++i) total[i] = (target[folds[i]] - total[i]) / algebra_.temperature;
    fill_packs(total, plan_.block, [=](std::size_t i) { return load(masses + i) * exp_of(load(total + i)); });
    std::fill_n(masses, row_, 0.0);
    for (std::size_t i = 0; i < plan_.block; ++i) masses[folds[i]] += total[i];
    fill_packs(masses, plan_.output_block, [=](std::size_t i) { return log_of(load(masses + i)); });
    for (std::size_t i = 0; i < plan_.output_block; ++i) target[i] -= algebra_.temperature * masses[i];
  }

  const WalkPlan& plan_;
  Algebra algebra_;
  std::size_t row_;
  std::vector<int> digits_;
  std::vector<std::size_t> offsets_;
  std::vector<double> scalars_;  // scalars_[k] is the product of the scalars among the first k operands.
  Buffer<double> memory_;
  std::vector<std::size_t> blocks_;  // The operands that are not scalars.
  std::vector<const double*> products_;
  const double* last_ = nullptr;
  std::size_t stale_ = 0;  // The first operand whose block has moved since it was fetched.
};

inline Extremes shift_packs(double* beliefs, const double* total, std::size_t size, double parts) {
  for (std::size_t i = 0; i < size; i += lanes<double>) {
    const Doubles mean = load(total + i) / parts;
    store(beliefs + i, mean == infinity ? mean : mean - load(beliefs + i));
  }
  return extremes_of(beliefs, size, infinity);
}

}  // namespace quadrille::detail::QUADRILLE_KERNELS
QUADRILLE_END_KERNELS

namespace quadrille::detail::QUADRILLE_ISA {

template <std::size_t Bytes>
std::unique_ptr<Walk> DenseKernels<Bytes>::walk(const WalkPlan& plan) {
  return std::unique_ptr<Walk>(new BlockWalk<Bytes>(plan));
}

template <std::size_t Bytes>
void DenseKernels<Bytes>::shift_to_mean(DenseTable& belief, const DenseTable& total, double parts) {
  belief.extremes = shift_packs(belief.entries.data(), total.entries.data(), belief.entries.size(), parts);
  belief.offset = 0;
}

}  // namespace quadrille::detail::QUADRILLE_ISA
