// The threads and the ranks of the matcher, and how they learn that it is time to stop.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstring>
#include <functional>
#include <future>
#include <vector>

#include "quadrille/core/run.hpp"
#include "quadrille/mpi/ranks.hpp"

namespace stereo {

namespace qd = quadrille;

/// Some rows of a level, from `top` to before `bottom`.
struct Rows {
  int top = 0, bottom = 0;

  [[nodiscard]] int size() const { return bottom - top; }
};

struct Team {
  int threads = 1;
  /// Throws to end the work. All threads call it, many times a second.
  std::function<void()> check = [] {};
  qd::mpi::Ranks ranks = {};
  /// Several ranks must stop at one place. So in place of `check` they have this, which the solver asks whether to go
  /// on.
  std::function<bool()> vote = [] { return true; };

  /// Calls `work(0)` to `work(count - 1)`, each on a thread of its own.
  static void at_once(int count, const std::function<void(int)>& work) {
    std::vector<std::future<void>> others;
    others.reserve(count);
    for (int k = 1; k < count; ++k) others.push_back(std::async(std::launch::async, work, k));
    work(0);
    for (std::future<void>& other : others) other.get();
  }

  void for_rows(std::int64_t rows, const std::function<void(int)>& work) const {
    constexpr int band = 16;
    const auto bands = static_cast<int>((rows + band - 1) / band);
    std::atomic<int> next = 0;
    at_once(std::min(threads, bands), [&](int /*worker*/) {
      for (int top = band * next++; top < rows; top = band * next++) {
        check();
        for (int y = top; y < std::min<std::int64_t>(top + band, rows); ++y) work(y);
      }
    });
  }

  /// Calls `work(y)`, which sets that row of `image`. Each rank sets its own rows, and then gets those of the others.
  template <class Pixel>
    requires(sizeof(Pixel) == sizeof(qd::Label))
  void fill_rows(qd::Image<Pixel>& image, const std::function<void(int)>& work) const {
    const qd::mpi::Band band(ranks, qd::Grid(image.rows(), image.cols()), /*overlap=*/0);
    for_rows(band.own_rows(), [&](int y) { work(band.top() + y); });
    if (ranks.size() == 1) return;
    qd::Labels own(band.grid().size());
    std::memcpy(own.data(), &image(band.top(), 0), own.size() * sizeof(Pixel));
    std::memcpy(image.data(), band.whole_image(own).data(), image.size() * sizeof(Pixel));
  }
};

}  // namespace stereo
