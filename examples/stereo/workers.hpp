// The threads of the matcher, and how they learn that it is time to stop.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <functional>
#include <future>
#include <vector>

namespace stereo {

struct Workers {
  int threads = 1;
  /// Throws to end the work. All threads call it, many times a second.
  std::function<void()> check = [] {};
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

  /// Calls `work(y)` for each row, in no fixed order.
  void for_rows(std::int64_t rows, const std::function<void(int)>& work) const {
    constexpr int piece = 16;
    const auto pieces = static_cast<int>((rows + piece - 1) / piece);
    std::atomic<int> next = 0;
    at_once(std::min(threads, pieces), [&](int /*worker*/) {
      for (int top = piece * next++; top < rows; top = piece * next++) {
        check();
        for (int y = top; y < std::min<std::int64_t>(top + piece, rows); ++y) work(y);
      }
    });
  }
};

}  // namespace stereo
