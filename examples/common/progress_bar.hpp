// Progress on standard error, and Ctrl-C as a request for the best answer so far.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <string>

#include "common/ranks.hpp"
#include "quadrille/core/run.hpp"

namespace program {

/// While it lives, the first Ctrl-C stops the solver that holds its callback, and a second one ends the program.
/// It draws only on a terminal, and only once the work has taken long enough to notice.
class ProgressBar {
 public:
  ProgressBar() {
    std::signal(SIGINT, [](int) {
      interrupted = 1;
      std::signal(SIGINT, SIG_DFL);
    });
  }
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() {
    std::signal(SIGINT, SIG_DFL);
    clear();
  }

  [[nodiscard]] quadrille::ProgressCallback callback() {
    return [this](const quadrille::Progress& progress) {
      if (terminal_ && Clock::now() >= next_draw_) draw(progress);
      return interrupted == 0;
    };
  }

  static void clear() {
    if (drawn) std::fputs("\r\033[K", stderr);
    drawn = false;
  }

 private:
  using Clock = std::chrono::steady_clock;

  void draw(const quadrille::Progress& progress) {
    constexpr int width = 24;
    const double fraction = std::clamp(progress.fraction, 0.0, 1.0);
    std::string bar(static_cast<std::size_t>(fraction * width), '#');
    bar.resize(width, '.');
    std::fprintf(stderr, "\r%-12s [%s] %3.0f%% %5.1f s", std::string(progress.stage).c_str(), bar.c_str(),
                 100 * fraction, progress.seconds);
    if (progress.energy < quadrille::infinity) std::fprintf(stderr, "  energy %.8g", progress.energy);
    std::fputs("\033[K", stderr);
    drawn = true;
    next_draw_ = Clock::now() + std::chrono::milliseconds(100);
  }

  static inline volatile std::sig_atomic_t interrupted = 0;
  static inline bool drawn = false;
  bool terminal_ = isatty(STDERR_FILENO) == 1 && is_first_rank();
  Clock::time_point next_draw_ = Clock::now() + std::chrono::milliseconds(200);
};

}  // namespace program
