// For the benchmarks that show what a second thread gains.
#pragma once

#include <benchmark/benchmark.h>

#include <concepts>
#include <string>

namespace bench {

/// Times `run(state)` by the wall clock, with 1 and with 2 for `state.range(0)`.
template <std::invocable<benchmark::State&> Run>
void add_on_one_thread_and_two(const std::string& name, const Run& run) {
  auto* const added = benchmark::RegisterBenchmark(name.c_str(), run);
  added->ArgName("threads")->Arg(1)->Arg(2)->UseRealTime()->Unit(benchmark::kMillisecond);
}

}  // namespace bench
