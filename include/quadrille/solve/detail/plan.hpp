// A plan is a list of stages. Each says whether it applies and what it would take, and runs if the budget allows.
#pragma once

#include <span>

#include "quadrille/core/detail/budget.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// What a stage takes before it has any answer, by the cost model.
struct Estimate {
  double seconds = 0;
  double bytes = 0;
};

/// A stage, as three members of the class that holds a plan's state.
template <class State>
struct Stage {
  std::string_view method;  ///< Its name in `Report::skipped`.
  bool (State::*applies)();
  Estimate (State::*cost)();
  void (State::*run)();
};

/// A method keeps the first reason for which it was left out.
inline void note_skipped(Report& report, Skipped skipped) {
  for (const Skipped& known : report.skipped) {
    if (known.method == skipped.method) return;
  }
  report.skipped.push_back(std::move(skipped));
}

/// Whether a stage was left out, or given up, for lack of time.
[[nodiscard]] inline bool lacked_time(const Report& report) {
  return std::ranges::find(report.skipped, "time", &Skipped::reason) != report.skipped.end();
}

/// At the end of a plan: a method that one stage left out and another ran was not skipped.
inline void settle_skipped(Report& report) {
  std::erase_if(report.skipped, [&](const Skipped& skipped) {
    return std::find(report.methods.begin(), report.methods.end(), skipped.method) != report.methods.end();
  });
}

/// Runs `work` if `need` fits what is left of the run, and returns whether it came to its end. If not, the report says
/// why, and whatever was found before still stands.
inline bool attempt(std::string_view method, FunctionRef<Estimate()> need, FunctionRef<void()> work, Run& run,
                    Report& report) {
  const auto skip = [&](const char* reason, std::string detail) {
    if (!run.interrupted()) note_skipped(report, {std::string(method), reason, std::move(detail)});
    return false;
  };
  try {
    const Estimate estimate = need();
    run.require_memory(estimate.bytes, method);
    if (run.expired()) throw Stopped();
    if (estimate.seconds > run.seconds_left()) {
      return skip("time", text("it needs about ", std::setprecision(2), estimate.seconds, " s"));
    }
    work();
    return true;
  } catch (const LimitExceeded& error) {
    return skip("memory", error.what());
  } catch (const std::bad_alloc&) {
    return skip("memory", "the system has no more");
  } catch (const Stopped&) {
    return skip("time", "the time ran out");
  }
}

/// Attempts each stage that applies, until `state.done()`.
template <class State>
void run_plan(std::type_identity_t<std::span<const Stage<State>>> plan, State& state, Run& run, Report& report) {
  for (const Stage<State>& stage : plan) {
    bool applies = false;
    if (state.done() || run.interrupted()) return;
    if (!try_to_finish([&] { applies = (state.*stage.applies)(); }) || !applies) continue;
    attempt(stage.method, [&] { return (state.*stage.cost)(); }, [&] { (state.*stage.run)(); }, run, report);
  }
}

}  // namespace quadrille::detail::QUADRILLE_ISA
