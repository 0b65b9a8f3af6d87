// A function of the front as a tensor train (Oseledets, 2011), also known as a matrix product state: a matrix for each
// variable and label, whose product along the line is the function's value.
#pragma once

#include "quadrille/elimination/detail/low_rank/factorize.hpp"
#include "quadrille/elimination/detail/low_rank/schedule.hpp"

namespace quadrille::detail::trains::QUADRILLE_ISA {

/// The sites to the left and to the right of one, the centre, are kept orthonormal. A truncation at the centre is
/// then as good for the whole function as for that site, and a gate changes only the sites that it spans.
template <std::floating_point Real>
class Train {
 public:
  using Dense = Matrix<Real>;

  struct Site {
    int variable, place, labels;
    Dense matrices;  ///< One for each label, one below the other.

    [[nodiscard]] Index left_rank() const { return matrices.rows() / labels; }
    [[nodiscard]] ConstViewOf<Real> at(int label) const {
      return matrices.read(label * left_rank(), 0, left_rank(), matrices.cols());
    }
  };

  /// The constant 1.
  explicit Train(Index rank) : rank_(rank) {}

  [[nodiscard]] const std::vector<Site>& sites() const { return sites_; }
  /// The function is `sign() * exp(log_scale())` times the product of the matrices.
  [[nodiscard]] double log_scale() const { return log_scale_; }
  [[nodiscard]] int sign() const { return sign_; }
  /// Whether the function has become 0. The sites then mean nothing.
  [[nodiscard]] bool vanished() const { return log_scale_ == -infinity; }
  /// The shares of the squared norm that truncations have dropped, summed.
  [[nodiscard]] double dropped() const { return dropped_; }

  /// Multiplies by the gate's tables, and sums out the variables that leave. `next_place` is about where the next gate
  /// will be.
  void apply(const Gate& gate, int next_place, CountWork count) {
    log_scale_ += gate.log_scale;
    if (vanished()) return;
    const Window window = window_of(gate);
    if (!sites_.empty()) {
      move_centre(window.outputs > 2 ? window.first : std::clamp(centre_, window.first, window.end - 1), count);
    }
    std::vector<Site> made = zip(window, next_place, count);
    if (vanished()) return;
    const auto common = std::min(std::ssize(made), window.end - window.first);
    std::move(made.begin(), made.begin() + common, sites_.begin() + window.first);
    const auto rest = sites_.erase(sites_.begin() + window.first + common, sites_.begin() + window.end);
    sites_.insert(rest, std::make_move_iterator(made.begin() + common), std::make_move_iterator(made.end()));
    for (Index k = window.first + 1; k < centre_ + 1 && k < std::ssize(sites_); ++k) {
      if (sites_[k].left_rank() > rank_) move_centre(k - 1, count);
    }
  }

 private:
  /// A variable that a gate spans. It has no core if the gate only passes it, and no site if it enters.
  struct Spanned {
    const Core* core;
    Site* site;

    [[nodiscard]] bool stays() const { return core == nullptr || !core->leaves; }
    [[nodiscard]] Site emptied() const {
      return site != nullptr ? Site{site->variable, site->place, site->labels, {}}
                             : Site{core->variable, core->place, core->labels, {}};
    }
  };

  /// The sites from `first` to before `end` give way to `outputs` new ones.
  struct Window {
    Index first = 0, end = 0, outputs = 0;
    std::vector<Spanned> spanned = {};
  };

  /// Takes in a neighbour, if there is one, where the gate alone would start from no site or leave none.
  Window window_of(const Gate& gate) {
    Window window{std::ranges::lower_bound(sites_, gate.cores.front().place, {}, &Site::place) - sites_.begin(),
                  std::ranges::upper_bound(sites_, gate.cores.back().place, {}, &Site::place) - sites_.begin()};
    const Index growth =
        std::ranges::count(gate.cores, true, &Core::enters) - std::ranges::count(gate.cores, true, &Core::leaves);
    if (window.first == window.end || window.end - window.first + growth == 0) {
      if (window.first > 0) {
        --window.first;
      } else if (window.end < std::ssize(sites_)) {
        ++window.end;
      }
    }
    window.outputs = window.end - window.first + growth;
    window.spanned.reserve(window.end - window.first + gate.cores.size());
    Index k = window.first;
    for (const Core& core : gate.cores) {
      while (k < window.end && sites_[k].place < core.place) window.spanned.push_back({nullptr, &sites_[k++]});
      window.spanned.push_back({&core, core.enters ? nullptr : &sites_[k++]});
    }
    while (k < window.end) window.spanned.push_back({nullptr, &sites_[k++]});
    return window;
  }

  /// The new sites of a window, from left to right (the zip-up of Stoudenmire and White, 2010). The last two come from
  /// one block that holds all of the gate, so their truncation is the best. Earlier ones cannot see the cores to their
  /// right, and so keep twice the rank for now. Sets the centre.
  std::vector<Site> zip(const Window& window, int next_place, CountWork count) {
    std::span<const Spanned> spanned = window.spanned;
    Dense tail;
    for (; window.outputs > 0 && !spanned.back().stays(); spanned = spanned.first(spanned.size() - 1)) {
      tail = prepended(*spanned.back().core, *spanned.back().site, tail, count);
      if (!rescale(tail)) return {};
    }
    std::vector<Site> made;
    made.reserve(window.outputs);
    Dense block;
    int states = 1;
    for (const Spanned& item : spanned) {
      const Core passing = item.core == nullptr ? identity_core(item.site->labels, states) : Core();
      const Core& core = item.core == nullptr ? passing : *item.core;
      if (block.empty() && item.site == nullptr) {
        const Index bond = sites_.empty() ? 1 : sites_[window.first].left_rank();
        block = Dense::identity(bond, bond);
      }
      block = appended(block, core, item.site, &item == &spanned.back() && !tail.empty() ? &tail : nullptr, count);
      states = core.right_states;
      if (item.site != nullptr) item.site->matrices = Dense();
      if (!rescale(block)) return {};
      if (!item.stays()) continue;
      made.push_back(item.emptied());
      if (std::ssize(made) + 2 <= window.outputs) block = split_off(std::move(block), 2 * rank_, made.back(), count);
    }
    centre_ = window.first + std::max<Index>(0, window.outputs - 1);
    if (made.empty()) {
      sign_ *= block(0, 0) < 0 ? -1 : 1;
      return made;
    }
    made.back().matrices = std::move(block);
    if (made.size() > 1) split_pair(made[made.size() - 2], made.back(), next_place, count);
    return made;
  }

  static Core identity_core(int labels, int states) {
    Core core{.labels = labels, .left_states = states, .right_states = states};
    core.entries.reserve(static_cast<std::size_t>(labels) * states);
    for (int state = 0; state < states; ++state) {
      for (int label = 0; label < labels; ++label) core.entries.push_back({state, label, state, 1});
    }
    return core;
  }

  /// `block` times one site and its core, and then times `tail` if there is one. Blocks and tails have a group of
  /// columns for each state; the label, if it stays, becomes the slowest index of the rows. An empty block stands for
  /// the identity.
  static Dense appended(const Dense& block, const Core& core, const Site* site, const Dense* tail, CountWork count) {
    const Index rows = block.empty() ? site->left_rank() : block.rows();
    const Index inner = block.cols() / core.left_states;
    const Index outer = site != nullptr ? site->matrices.cols() : inner;
    const Index columns = tail != nullptr ? tail->cols() / core.right_states : outer;
    Dense result(core.leaves ? rows : rows * core.labels, tail != nullptr ? columns : core.right_states * columns);
    Dense product;
    const Core::Entry* previous = nullptr;
    for (const Core::Entry& entry : core.entries) {
      count(50 + 0.1 * static_cast<double>(rows * outer * outer));
      const bool same = previous != nullptr && previous->left == entry.left && previous->label == entry.label;
      previous = &entry;
      if (!same && !block.empty() && site != nullptr) {
        product = product_of<Real>(block.group(entry.left, inner), site->at(entry.label));
      }
      const ConstViewOf<Real> term = block.empty()     ? site->at(entry.label)
                                     : site == nullptr ? block.group(entry.left, inner)
                                                       : product.read();
      const Index row = core.leaves ? 0 : entry.label * rows;
      if (tail == nullptr) {
        result.block(row, entry.right * columns, rows, columns) += entry.weight * term;
      } else {
        add_product<Real>(result.block(row, 0, rows, columns), term, tail->group(entry.right, columns), entry.weight);
      }
    }
    return result;
  }

  /// A site that leaves, with its core, times `tail`. An empty tail stands for the identity.
  static Dense prepended(const Core& core, const Site& site, const Dense& tail, CountWork count) {
    const Index columns = tail.empty() ? site.matrices.cols() : tail.cols() / core.right_states;
    Dense result(site.left_rank(), core.left_states * columns);
    for (const Core::Entry& entry : core.entries) {
      count(50 + 0.1 * static_cast<double>(result.rows() * columns * columns));
      ViewOf<Real> target = result.block(0, entry.left * columns, result.rows(), columns);
      if (tail.empty()) {
        target += entry.weight * site.at(entry.label);
      } else {
        add_product<Real>(target, site.at(entry.label), tail.group(entry.right, columns), entry.weight);
      }
    }
    return result;
  }

  /// Returns false if the function has vanished.
  bool rescale(Dense& block) {
    log_scale_ += block.normalize();
    return !vanished();
  }

  /// Gives `site` an orthonormal basis of the block's columns, and returns the block in that basis.
  Dense split_off(Dense block, Index rank, Site& site, CountWork count) {
    Factors<Real> factors = factorize(std::move(block), rank, count);
    dropped_ += factors.dropped;
    site.matrices = std::move(factors.basis);
    return std::move(factors.rest);
  }

  /// Makes the rows of `site` orthonormal, and returns the factor that this leaves on its left.
  Dense split_off_right(Site& site, CountWork count) {
    site.matrices.reshape(site.left_rank());
    const Dense rest = split_off(transposed<Real>(site.matrices.read()), rank_, site, count);
    site.matrices = transposed<Real>(site.matrices.read());
    stack(site);
    return transposed<Real>(rest.read());
  }

  /// Reads matrices that lie side by side, the label being the fastest index of the columns, as one below the other.
  static void stack(Site& site) { site.matrices.reshape(site.matrices.rows() * site.labels); }

  /// `right`, the centre, holds the block of both. The centre ends on the side of `next_place`.
  void split_pair(Site& left, Site& right, int next_place, CountWork count) {
    if (next_place < left.place) {
      left.matrices = split_off_right(right, count);
      --centre_;
    } else {
      right.matrices.reshape(right.left_rank());
      right.matrices = split_off(std::move(right.matrices), rank_, left, count);
      stack(right);
    }
  }

  /// Truncates each bond on the way to the rank.
  void move_centre(Index target, CountWork count) {
    for (; centre_ < target; ++centre_) {
      Site& next = sites_[centre_ + 1];
      const Dense rest = split_off(std::move(sites_[centre_].matrices), rank_, sites_[centre_], count);
      next.matrices.reshape(next.left_rank());
      next.matrices = product_of<Real>(rest.read(), next.matrices.read());
      stack(next);
    }
    for (; centre_ > target; --centre_) {
      Site& next = sites_[centre_ - 1];
      next.matrices = product_of<Real>(next.matrices.read(), split_off_right(sites_[centre_], count).read());
    }
  }

  Index rank_, centre_ = 0;
  std::vector<Site> sites_;
  double log_scale_ = 0, dropped_ = 0;
  int sign_ = 1;
};

}  // namespace quadrille::detail::trains::QUADRILLE_ISA
