// Short stretches of work that a signal must not cut in two.
#pragma once

#include <atomic>
#include <csignal>
#include <vector>

namespace program {

/// While it lives, a signal that would end the program waits, and it arrives afterwards. Blocking would not do: that
/// holds for one thread only.
class HeldSignals {
 public:
  HeldSignals() {
    for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGALRM, SIGPIPE, SIGUSR1, SIGUSR2, SIGXCPU}) {
      struct sigaction before = {};
      sigaction(number, nullptr, &before);
      if (before.sa_handler != SIG_DFL) continue;
      std::signal(number, [](int caught) { waiting = caught; });
      held_.push_back(number);
    }
  }
  HeldSignals(const HeldSignals&) = delete;
  HeldSignals& operator=(const HeldSignals&) = delete;
  ~HeldSignals() {
    for (const int number : held_) std::signal(number, SIG_DFL);
    if (one_waits()) std::raise(waiting);
  }

  /// If so, the program is about to end, and the work in hand may as well be dropped.
  [[nodiscard]] static bool one_waits() { return waiting != 0; }

 private:
  static inline std::atomic<int> waiting = 0;
  std::vector<int> held_;
};

}  // namespace program
