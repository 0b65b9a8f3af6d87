// Refusing a pair that cannot fit, before any work.
#pragma once

#include <sys/resource.h>
#include <unistd.h>

#include <fstream>
#include <iomanip>

#include "common/messages.hpp"
#include "stereo/pyramid.hpp"

namespace stereo {

inline constexpr double gibibyte = 1 << 30;

/// The bytes that the system can give: the least of its memory, a container's limit, and what `ulimit -v` leaves.
[[nodiscard]] inline double system_memory() {
  const auto page = static_cast<double>(sysconf(_SC_PAGESIZE));
  double bytes = page * static_cast<double>(sysconf(_SC_PHYS_PAGES));
  for (const char* file : {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
    if (double limit = 0; std::ifstream(file) >> limit) bytes = std::min(bytes, limit);
  }
  if (rlimit limit{}; getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) {
    double mapped_pages = 0;
    std::ifstream("/proc/self/statm") >> mapped_pages;
    bytes = std::min(bytes, std::max(0.0, static_cast<double>(limit.rlim_cur) - page * mapped_pages));
  }
  return bytes;
}

/// Throws `LimitExceeded` with the need, and with a size that would do. `source` says who set the limit.
inline void require_memory(const Level& full, double bytes, std::string_view source) {
  const double need = bytes_needed(full, 1);
  if (need <= bytes) return;
  Level smaller = full;
  for (int percent = 99; percent > 0 && bytes_needed(smaller, 1) > bytes; --percent) {
    smaller.rows = (full.rows * percent + 99) / 100;
    smaller.columns = (full.columns * percent + 99) / 100;
    smaller.range = {0, (full.range.size() - 1) * percent / 100};
  }
  const std::string other_way = bytes_needed(smaller, 1) > bytes
                                    ? ""
                                    : program::text(", or scale the images down to ", smaller.columns, " x ",
                                                    smaller.rows, " with ", smaller.range.size(), " disparities");
  program::fail<qd::LimitExceeded>(std::setprecision(3), full.columns, " x ", full.rows, " pixels with ",
                                   full.range.size(), " disparities need ", 1.005 * need / gibibyte, " GiB, but ",
                                   source, " ", bytes / gibibyte, " GiB: give it that much", other_way);
}

}  // namespace stereo
