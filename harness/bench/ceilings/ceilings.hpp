// Microbenchmarks of the card's limits. Rates are per second, for the whole card; latencies are in
// cycles; costs are in seconds. docs/model.md says what each is used for.
#pragma once

#include <algorithm>
#include <functional>
#include <limits>
#include <map>
#include <string>

#include "bench/timer.hpp"
#include "profile/records.hpp"

namespace gpuwhy::bench {

records::Ceilings measure_ceilings();

using Values = std::map<std::string, double>;

/// The shortest of a few runs: a ceiling is the best that the card can do.
inline double best_seconds(Timer& timer, const std::function<void()>& work) {
  constexpr int kRuns = 5;
  double best = std::numeric_limits<double>::infinity();
  for (int run = 0; run < kRuns; ++run) best = std::min(best, timer.sample(work).seconds);
  return best;
}

/// The host's time for a launch, back to back.
double launch_seconds();
/// The same for a small asynchronous copy from pinned memory.
double copy_call_seconds();
/// Measures the costs that are timed by the host's clock. Call it before tracing begins.
void measure_host_costs(Values& values);
void measure_dispatch(Timer& timer, Values& values);
void measure_arithmetic(Timer& timer, Values& values);
void measure_tensor_cores(Timer& timer, Values& values);
void measure_memory(Timer& timer, Values& values);
void measure_latencies(Values& values);

}  // namespace gpuwhy::bench
