// The frame of the kernels for large factors that share a potential: it moves beliefs and messages to and from packs,
// and leaves the mathematics to a rule.
#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

#include "quadrille/core/detail/simd.hpp"
#include "quadrille/passing/detail/bp_kernel.hpp"

QUADRILLE_BEGIN_KERNELS
namespace quadrille::detail::QUADRILLE_KERNELS {

/// One factor's cavities or messages: `rows` rows, each with a number for every position, padded to `stride`. There is
/// a row for each label, or in a binary graph one row of differences.
struct PatchLayout {
  std::size_t arity, rows, stride;

  [[nodiscard]] std::size_t size() const { return rows * stride; }

  /// Where a weight lies when the lanes of a pack hold functions: by pack, position, row and lane.
  template <Cost T>
  [[nodiscard]] std::size_t by_position(std::size_t function, std::size_t position, std::size_t row) const {
    return ((function / lanes<T> * arity + position) * rows + row) * lanes<T> + function % lanes<T>;
  }

  /// Where a weight lies when each function has this layout.
  [[nodiscard]] std::size_t by_function(std::size_t function, std::size_t position, std::size_t row) const {
    return function * size() + row * stride + position;
  }
};

/// `messages(cavities, weight, targets, scratch)` computes one factor's new messages. It may overwrite the cavities,
/// whose padding holds anything, and must leave 0 in the padding of the targets.
template <class Rule, class T>
concept PatchRule = requires(const Rule& rule, T* costs, T weight) {
  { rule.layout() } -> std::convertible_to<PatchLayout>;
  { rule.scratch_size() } -> std::convertible_to<std::size_t>;
  rule.messages(costs, weight, costs, costs);
};

/// The factors of one stencil, or of any explicit batches of one potential, and the ways to their beliefs.
template <Cost T>
class PatchFrame : public BpKernel<T> {
 public:
  [[gnu::cold]] PatchFrame(PatchLayout layout, std::vector<Batch<T>> batches, bool binary)
      : layout_(layout), batches_(std::move(batches)), stencil_(batches_[0].stencil) {
    for (std::uint32_t b = 0; b < batches_.size() && stencil_ == nullptr; ++b) {
      for (std::uint32_t k = 0; k < batches_[b].size; ++k) factors_.push_back({b, k});
    }
    size_ = stencil_ != nullptr ? stencil_->size() : factors_.size();
    find_segments(binary);
    overlap_ = std::max<T>(1, static_cast<T>(size_ * layout_.arity) / static_cast<T>(variable_span()));
  }

  [[nodiscard]] Phases plan(Variable variables) const override {
    return make_phases(size_, chunk_size, variables, [&](Chunk chunk, TouchedBlocks& touched) {
      if (stencil_ != nullptr) return touched.add(*stencil_, chunk.begin, chunk.end);
      for (std::size_t k = chunk.begin; k < chunk.end; ++k) {
        const Site at = site(k);
        if (segments_.empty()) touched.add({at.offsets, layout_.arity});
        for (const Segment& segment : segments_)
          touched.add(at.origin + segment.delta, at.origin + segment.delta + TouchedBlocks::block - 1);
      }
    });
  }

  [[gnu::cold]] void visit_messages(const MessageVisitor<T>& visit) const override {
    std::vector<Variable> scope;
    Buffer<T> by_row(layout_.size());
    Buffer<T> by_position(layout_.arity * layout_.rows);
    for (std::size_t slot = 0; slot < size_; ++slot) {
      const FactorRef ref = reference(factor_in(slot));
      const Factor<T> factor = batches_[ref.batch].factor(ref.k, scope);
      read_messages(slot, factor.weight, by_row.data());
      for (std::size_t k = 0; k < by_position.size(); ++k)
        by_position[k] = by_row[k % layout_.rows * layout_.stride + k / layout_.rows];
      if (factor.weight > 0) visit(factor, by_position.data());
    }
  }

  void add_messages(Beliefs<T>& beliefs) const override {
    Buffer<T> messages(layout_.size() + TouchedBlocks::block);
    for (std::size_t slot = 0; slot < size_; ++slot) {
      const Site at = site(factor_in(slot));
      read_messages(slot, at.weight, messages.data());
      scatter(beliefs, at, messages.data());
    }
  }

 protected:
  static constexpr std::size_t chunk_size = 64;

  [[nodiscard]] PatchLayout layout() const { return layout_; }
  [[nodiscard]] std::size_t size() const { return size_; }
  /// Factors for each variable, on average.
  [[nodiscard]] T overlap() const { return overlap_; }

  /// Writes the messages of the factor in a slot, in the layout.
  virtual void read_messages(std::size_t slot, T weight, T* to) const = 0;

  /// Calls `update(slot, weight, beliefs, steps)` for each factor of the chunk. It may overwrite the beliefs, and
  /// returns whether to add the steps to the graph's. A block of variables after the steps, it has `spare` numbers.
  template <class Update>
  [[gnu::always_inline]] void update_factors(Chunk chunk, Sweep<T>& sweep, std::size_t spare,
                                             const Update& update) const {
    const std::size_t size = layout_.size();
    sweep.scratch.resize(2 * (size + TouchedBlocks::block) + spare + tile_segments_.size() * tile_width);
    T* const cavities = sweep.scratch.data();
    T* const targets = cavities + size + TouchedBlocks::block;
    T* const tile = sweep.scratch.data() + sweep.scratch.size() - tile_segments_.size() * tile_width;
    const bool tiled =
        !tile_segments_.empty() && chunk.begin / stencil_->row_size() == (chunk.end - 1) / stencil_->row_size();
    const Variable corner = tiled ? stencil_->origin(chunk.begin) : 0;
    const auto for_each_tile_row = [&](auto copy) {
      for (std::size_t r = 0; r < segments_.size() && tiled; ++r) {
        copy(sweep.beliefs->at(corner + segments_[r].delta), tile + r * tile_width,
             chunk.end - chunk.begin + lanes<T> - 1);
      }
    };
    for_each_tile_row([](const T* beliefs, T* row, std::size_t count) { std::copy_n(beliefs, count, row); });
    for (std::size_t slot = chunk.begin; slot < chunk.end; ++slot) {
      const Site at = site(factor_in(slot));
      if (at.weight == 0) continue;
      tiled ? gather_segments(tile + (at.origin - corner), tile_segments_, cavities)
            : gather(*sweep.beliefs, at, cavities);
      if (!update(slot, at.weight, cavities, targets)) continue;
      tiled ? scatter_segments(tile + (at.origin - corner), tile_segments_, targets)
            : scatter(*sweep.beliefs, at, targets);
    }
    for_each_tile_row([](T* beliefs, const T* row, std::size_t count) { std::copy_n(row, count, beliefs); });
  }

 private:
  static constexpr Variable tile_width = chunk_size + TouchedBlocks::block;

  /// A segment starts at the variable `origin + delta`. With no segments, position `i` is the variable `origin +
  /// offsets[i]`.
  struct Site {
    Variable origin;
    const Variable* offsets;
    T weight;
  };

  /// Up to a pack of positions whose variables are consecutive.
  struct Segment {
    std::uint32_t position, length;
    Variable delta;
  };

  /// Messages lie in the order in which they are updated. Within a chunk that order leaps, so that a patch does not
  /// wait for the stores of the one before it.
  [[nodiscard]] std::size_t factor_in(std::size_t slot) const {
    const std::size_t first = slot / chunk_size * chunk_size;
    return first + chunk_size <= size_ ? first + slot * 11 % chunk_size : slot;
  }

  [[nodiscard]] FactorRef reference(std::size_t k) const {
    return stencil_ != nullptr ? FactorRef{0, static_cast<std::uint32_t>(k)} : factors_[k];
  }

  [[nodiscard]] Site site(std::size_t k) const {
    const FactorRef ref = reference(k);
    const Batch<T>& batch = batches_[ref.batch];
    if (stencil_ != nullptr) return {stencil_->origin(k), stencil_->deltas().data(), batch.weight(k)};
    const Variable* const scope = &batch.scopes[ref.k * layout_.arity];
    return {segments_.empty() ? 0 : scope[0], scope, batch.weight(ref.k)};
  }

  [[nodiscard, gnu::noinline]] Variable variable_span() const {
    if (stencil_ != nullptr) return stencil_->grid().size();
    Variable first = std::numeric_limits<Variable>::max();
    Variable last = 0;
    for (const Batch<T>& batch : batches_) {
      for (const Variable v : batch.scopes) {
        first = std::min(first, v);
        last = std::max(last, v);
      }
    }
    return last - first + 1;
  }

  /// The scopes less their origins, if that is the same for all, as it is for patches that are spelled out.
  [[nodiscard, gnu::noinline]] std::vector<Variable> common_deltas() const {
    if (stencil_ != nullptr) return {stencil_->deltas().begin(), stencil_->deltas().end()};
    std::vector<Variable> deltas(layout_.arity);
    for (std::size_t i = 0; i < deltas.size(); ++i) deltas[i] = batches_[0].scopes[i] - batches_[0].scopes[0];
    Variable differences = 0;
    for (std::size_t k = 0; k < size_ && differences == 0; ++k) {
      const Variable* const scope = site(k).offsets;
      for (std::size_t i = 0; i < deltas.size(); ++i) differences |= (scope[i] - scope[0]) ^ deltas[i];
    }
    return differences == 0 ? deltas : std::vector<Variable>();
  }

  [[gnu::cold]] void find_segments(bool binary) {
    const std::vector<Variable> deltas = common_deltas();
    for (std::uint32_t i = 0; i < deltas.size(); ++i) {
      if (i == 0 || deltas[i] != deltas[i - 1] + 1 || segments_.back().length == lanes<T>)
        segments_.push_back({i, 0, deltas[i]});
      ++segments_.back().length;
    }
    if (!binary || 2 * segments_.size() > deltas.size()) segments_.clear();
    const auto close = [](const Segment& a, const Segment& b) { return b.delta - a.delta < tile_width; };
    if (stencil_ == nullptr || stencil_->step() > 1 ||
        std::adjacent_find(segments_.begin(), segments_.end(), close) != segments_.end())
      return;
    for (const Segment& segment : segments_)
      tile_segments_.push_back(
          {segment.position, segment.length, static_cast<Variable>(tile_segments_.size()) * tile_width});
  }

  /// Each segment spills into the next, which then overwrites it.
  static void gather_segments(const T* origin, std::span<const Segment> segments, T* to) {
    for (const Segment& segment : segments) store(to + segment.position, load(origin + segment.delta));
  }

  static void scatter_segments(T* origin, std::span<const Segment> segments, const T* steps) {
    Pack<T> lane{};
    for (std::size_t k = 0; k < lanes<T>; ++k) lane[k] = static_cast<T>(k);
    for (const Segment& segment : segments) {
      const Pack<T> step = lane < static_cast<T>(segment.length) ? load(steps + segment.position) : Pack<T>{};
      store(origin + segment.delta, load(origin + segment.delta) + step);
    }
  }

  [[gnu::noinline]] void gather(const Beliefs<T>& beliefs, const Site& at, T* __restrict to) const {
    const auto [arity, rows, stride] = layout_;
    if (!beliefs.binary()) {
      for (std::size_t i = 0; i < arity; ++i) {
        const T* const belief = beliefs.at(at.origin + at.offsets[i]);
        for (std::size_t l = 0; l < rows; ++l) to[l * stride + i] = belief[l];
      }
      return;
    }
    const T* const origin = beliefs.at(at.origin);
    if (!segments_.empty()) return gather_segments(origin, segments_, to);
    for (std::size_t i = 0; i < arity; ++i) to[i] = origin[at.offsets[i]];
  }

  /// Adds `steps`, which has a pack of room behind it.
  [[gnu::noinline]] void scatter(Beliefs<T>& beliefs, const Site& at, const T* steps) const {
    const auto [arity, rows, stride] = layout_;
    if (!beliefs.binary()) {
      for (std::size_t i = 0; i < arity; ++i) {
        T* const belief = beliefs.at(at.origin + at.offsets[i]);
        for (std::size_t l = 0; l < rows; ++l) belief[l] += steps[l * stride + i];
      }
      return;
    }
    T* const origin = beliefs.at(at.origin);
    if (!segments_.empty()) return scatter_segments(origin, segments_, steps);
    for (std::size_t i = 0; i < arity; ++i) origin[at.offsets[i]] += steps[i];
  }

  PatchLayout layout_;
  std::vector<Batch<T>> batches_;
  const Stencil* stencil_;
  T overlap_ = 1;
  std::vector<FactorRef> factors_;  // Empty for a stencil.
  std::vector<Segment> segments_;   // Empty unless whole segments can be moved at once.
  // The segments in a compact copy of a chunk's beliefs, where they cannot overlap. The rows of an image whose width is
  // a power of two would otherwise evict each other from the cache.
  std::vector<Segment> tile_segments_;
  std::size_t size_ = 0;
};

/// Patches with messages of type T.
template <Cost T, PatchRule<T> Rule>
class PatchKernel final : public PatchFrame<T> {
 public:
  [[gnu::cold]] PatchKernel(Rule rule, std::vector<Batch<T>> batches, bool binary)
      : PatchFrame<T>(rule.layout(), std::move(batches), binary), rule_(std::move(rule)) {
    require_within(static_cast<double>(this->size()) * rule_.layout().size() * sizeof(T), limits::working_bytes,
                   "bytes of messages for belief propagation");
    messages_.resize(this->size() * rule_.layout().size());
  }

  T update(Chunk chunk, Sweep<T>& sweep) override {
    const std::size_t size = rule_.layout().size();
    const T share = 1 + sweep.heat * (this->overlap() - 1);
    const T rate = 1 - sweep.damping;
    Pack<T> change{};
    this->update_factors(chunk, sweep, rule_.scratch_size(),
                         [&](std::size_t slot, T weight, T* cavities, T* targets) __attribute__((always_inline)) {
                           T* const messages = &messages_[slot * size];
                           if (slot + 2 < this->size()) {
                             for (std::size_t k = 0; k < size; k += padded<T>(1))
                               __builtin_prefetch(messages + 2 * size + k, 1);
                           }
                           for (std::size_t k = 0; k < size; k += lanes<T>)
                             store(cavities + k, load(cavities + k) - share * load(messages + k));
                           rule_.messages(cavities, weight, targets, targets + size + TouchedBlocks::block);
                           for (std::size_t k = 0; k < size; k += lanes<T>) {
                             const Pack<T> old = load(messages + k);
                             const Pack<T> step = rate * (load(targets + k) - old);
                             store(messages + k, old + step);
                             store(targets + k, step);
                             change = vmax(change, vmax(step, -step));
                           }
                           return true;
                         });
    return reduce_max(change);
  }

 private:
  void read_messages(std::size_t slot, T /*weight*/, T* to) const override {
    std::copy_n(&messages_[slot * rule_.layout().size()], rule_.layout().size(), to);
  }

  Rule rule_;
  Buffer<T> messages_;
};

}  // namespace quadrille::detail::QUADRILLE_KERNELS
QUADRILLE_END_KERNELS
