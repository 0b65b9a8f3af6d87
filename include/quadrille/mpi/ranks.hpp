// The processes that solve one model together, and the part of a grid that each of them builds.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "quadrille/graph/grid.hpp"
#include "quadrille/mpi/detail/meetings.hpp"

namespace quadrille::detail {

/// What the library reads of `Ranks` and `Band` beyond their public members.
struct InsideRanks {
  template <class Ranks>
  [[nodiscard]] static Ranks over(std::unique_ptr<Transport> transport) {
    Ranks ranks;
    if (transport->size() > 1) ranks.meetings_ = std::make_shared<Meetings>(std::move(transport));
    return ranks;
  }

  template <class RanksOrBand>
  [[nodiscard]] static Team team(const RanksOrBand& owner) {
    return owner.team();
  }
};

}  // namespace quadrille::detail

namespace quadrille::mpi {

/// Processes that all make the same calls. `ranks_of`, in mpi.hpp, gives those of a communicator. Copies are the same
/// ranks, and one thread of each process uses them.
class Ranks {
 public:
  /// This process alone, with no need of MPI.
  Ranks() = default;

  [[nodiscard]] int rank() const { return team().rank(); }
  [[nodiscard]] int size() const { return team().size(); }

  /// Returns `work()`. If that throws on any rank, it throws on all, with the first such rank's cause. The solvers do
  /// so themselves; put your own reading and building inside too, and no rank is left waiting for one that has failed.
  template <std::invocable Work>
  auto together(const Work& work) const {
    if (meetings_ == nullptr) return work();
    if constexpr (std::is_void_v<decltype(work())>) {
      meetings_->together(work);
    } else {
      std::optional<std::decay_t<decltype(work())>> result;
      meetings_->together([&] { result.emplace(work()); });
      return std::move(*result);
    }
  }

 private:
  friend detail::InsideRanks;
  friend class Band;

  [[nodiscard]] detail::Team team() const { return {meetings_.get()}; }

  std::shared_ptr<detail::Meetings> meetings_;
};

/// One rank's part of a grid, which is cut along its first axis: into bands of rows, or slabs of slices.
///
/// Each rank builds a graph on `grid()`, which is its own rows and then `overlap` rows of the next rank's. The whole
/// energy is the sum of those graphs' energies. So set the unaries of the own rows only, and take stencils from
/// `part_of`.
class Band {
 public:
  /// Factors may span `overlap + 1` rows. Throws `InvalidInput` for more ranks than the grid has room for, with the
  /// most that would do.
  Band(Ranks ranks, const Grid& whole, int overlap = 1)
      : ranks_(std::move(ranks)), whole_(whole), grid_(whole), overlap_(overlap) {
    const int rows = whole.extents()[0];
    detail::require(whole.first() == 0, "a grid that ranks share must start at variable 0, not ", whole.first());
    detail::require(overlap >= 0, "the overlap must be at least 0, not ", overlap);
    detail::require_room(ranks_.size(), rows, std::max(overlap, 1));
    top_ = static_cast<int>(ranks_.team().share_start(rows, ranks_.rank()));
    own_rows_ = static_cast<int>(ranks_.team().share_start(rows, ranks_.rank() + 1)) - top_;
    grid_ = first_rows(Eigen::Index{own_rows_} + overlap_);
  }

  [[nodiscard]] const Ranks& ranks() const { return ranks_; }
  /// The row of the whole grid that is this band's first.
  [[nodiscard]] int top() const { return top_; }
  [[nodiscard]] int own_rows() const { return own_rows_; }
  /// This rank's variables, numbered from 0.
  [[nodiscard]] const Grid& grid() const { return grid_; }

  /// The sites of a stencil on the whole grid whose scopes start in the own rows. Their weights are the whole stencil's
  /// from its row `top()` on. Throws `InvalidInput` if it spans more than `overlap + 1` rows, or has a step.
  [[nodiscard]] Stencil part_of(const Stencil& stencil) const {
    detail::require(stencil.grid() == whole_ && stencil.step() == 1,
                    "a band takes stencils of step 1 on the whole grid");
    std::int64_t low = 0;
    std::int64_t high = 0;
    for (std::size_t k = 0; k < stencil.offsets().size(); k += whole_.dimensions()) {
      low = std::min<std::int64_t>(low, stencil.offsets()[k]);
      high = std::max<std::int64_t>(high, stencil.offsets()[k]);
    }
    detail::require(high - low <= overlap_, "this stencil needs an overlap of ", high - low, " rows, but the band has ",
                    overlap_);
    return {first_rows(own_rows_ + high - low), {stencil.offsets().begin(), stencil.offsets().end()}};
  }

  /// Every rank gives the labels of its band, and gets the whole grid's, as `Grid::image` lays them out. Throws
  /// `InvalidInput` for another number of labels than `grid()` has sites, or if the ranks' grids differ.
  [[nodiscard]] Image<Label> whole_image(const Labels& labels) const {
    return ranks_.together([&] {
      detail::require(labels.size() == grid().size(), "expected ", grid().size(), " labels, but got ", labels.size());
      const detail::Team all = ranks_.team();
      all.require_same({1.0 * whole_.size(), 1.0 * row_size()}, "grids");
      const auto start_of = [&](int rank) { return all.share_start(whole_.extents()[0], rank) * row_size(); };
      const std::int64_t own = std::int64_t{own_rows_} * row_size();
      const std::int64_t longest = whole_.size() - start_of(all.size() - 1);  // The last band.
      // In pieces, since each is copied several times on its way.
      const std::int64_t piece = std::max(1 << 10, (1 << 16) / all.size());
      Image<Label> image(whole_.rows(), whole_.columns());
      for (std::int64_t done = 0; done < longest; done += piece) {
        const std::span given(labels.data() + std::min(own, done), labels.data() + std::min(own, done + piece));
        for (int rank = 0; const std::vector<Label>& part : all.gather<Label>(given)) {
          if (!part.empty()) std::copy(part.begin(), part.end(), image.data() + start_of(rank) + done);
          ++rank;
        }
      }
      return image;
    });
  }

 private:
  friend detail::InsideRanks;

  [[nodiscard]] detail::Team team() const {
    detail::Team team = ranks_.team();
    team.shared = {top_ > 0 ? overlap_ * row_size() : 0, grid().size() - own_rows_ * row_size()};
    return team;
  }

  [[nodiscard]] Variable row_size() const { return whole_.size() / whole_.extents()[0]; }

  /// At most `count` rows from the top of the band.
  [[nodiscard]] Grid first_rows(Eigen::Index count) const {
    std::vector<Eigen::Index> extents(whole_.extents().begin(), whole_.extents().end());
    extents[0] = std::min<Eigen::Index>(count, extents[0] - top_);
    return {0, extents};
  }

  Ranks ranks_;
  Grid whole_, grid_;
  int overlap_;
  int top_ = 0, own_rows_ = 0;
};

}  // namespace quadrille::mpi
