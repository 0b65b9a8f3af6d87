// Budgets are tested by counting, never by timing.
#pragma once

#include <atomic>
#include <functional>

namespace quadrille::test {

inline std::atomic<int> clock_readings = 0;

/// A clock for `detail::Run` that moves by a millisecond whenever it is read.
inline double counting_clock() { return 1e-3 * ++clock_readings; }

/// The most bytes that `action` holds at once through `new`. Eigen's arrays do not pass there.
[[nodiscard]] double peak_bytes(const std::function<void()>& action);

/// Runs `action` while `new` refuses to hold more than `bytes` beyond what it holds now.
void with_heap_limit(double bytes, const std::function<void()>& action);

}  // namespace quadrille::test
