// Timing by the host's clock, which is the one that both sides of the CPU comparison share.
#pragma once

#include <algorithm>
#include <chrono>
#include <vector>

#include "profile/records.hpp"

namespace gpuwhy::bench {

/// No time is given as less.
constexpr double kMinSeconds = 1e-9;

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

template <class Work>
double seconds_of(Work work) {
  const Stopwatch watch;
  work();
  return std::max(watch.seconds(), kMinSeconds);
}

inline double total(double seconds) { return seconds; }
inline double total(const records::EndToEnd& times) {
  return times.to_device + times.run + times.to_host;
}

/// The median of 10 ms of samples, and of at least five unless they are slow.
template <class Measure>
auto typical(Measure measure) {
  constexpr double kEnough = 0.01, kSlow = 0.15;
  constexpr std::size_t kMinSamples = 5;
  std::vector<decltype(measure())> samples;
  const Stopwatch watch;
  do {
    samples.push_back(measure());
  } while (watch.seconds() < (samples.size() < kMinSamples ? kSlow : kEnough));
  const auto middle = samples.begin() + (samples.size() - 1) / 2;
  std::nth_element(samples.begin(), middle, samples.end(),
                   [](const auto& a, const auto& b) { return total(a) < total(b); });
  return *middle;
}

}  // namespace gpuwhy::bench
