// The threads of the matcher, and how they learn that it is time to stop.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <functional>
#include <future>
#include <vector>

#include "quadrille/core/run.hpp"

namespace stereo {

namespace qd = quadrille;

struct Team {
  int threads = 1;
  /// Throws to end the work. All threads call it, many times a second.
  std::function<void()> check = [] {};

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
};

}  // namespace stereo
