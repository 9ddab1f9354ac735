#include "bench/timing.hpp"

#include <algorithm>
#include <chrono>

#include "bench/statistics.hpp"

namespace gpuwhy::bench {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono_literals::operator""ms;

constexpr auto kColdCap = 400ms;
constexpr auto kWarmCap = 50ms;
constexpr std::size_t kMinSamples = 3;
constexpr std::size_t kWarmSamples = 7;

// Launches of one kernel with one shape are one entry, in order of first launch.
std::vector<records::TimedKernel> by_kernel(const std::vector<Sample>& samples) {
  std::vector<std::pair<records::Launch, std::vector<double>>> groups;
  for (const Sample& sample : samples) {
    for (const Sample::Kernel& kernel : sample.kernels) {
      auto group = std::find_if(groups.begin(), groups.end(),
                                [&](const auto& known) { return known.first == kernel.launch; });
      if (group == groups.end()) group = groups.insert(groups.end(), {kernel.launch, {}});
      group->second.push_back(kernel.seconds);
    }
  }
  std::vector<records::TimedKernel> kernels;
  kernels.reserve(groups.size());
  for (const auto& [launch, seconds] : groups) kernels.push_back({launch, summarise(seconds)});
  return kernels;
}

}  // namespace

records::Timing time_until_stable(const std::function<void()>& work, Timer& timer,
                                  const L2Flush& flush, const ThrottleWatch& throttle) {
  records::Timing timing;
  std::vector<Sample> samples;
  std::vector<double> cold;
  std::optional<std::uint64_t> reasons;
  for (const auto cap = Clock::now() + kColdCap;
       !timing.stable && (cold.size() < kMinSamples || Clock::now() < cap);) {
    cold.push_back(samples.emplace_back(timer.sample(work, &flush)).seconds);
    if (const auto mask = throttle.poll()) reasons = reasons.value_or(0) | *mask;
    timing.cold = summarise(cold);
    timing.stable = is_stable(timing.cold);
  }
  if (reasons) timing.throttled = throttle_reasons(*reasons);
  timing.shared_card =
      2 * std::ranges::count_if(samples, &Sample::lost_card) >= std::ssize(samples);
  timing.kernels = by_kernel(samples);

  std::vector<double> warm;
  for (const auto cap = Clock::now() + kWarmCap;
       warm.empty() || (warm.size() < kWarmSamples && Clock::now() < cap);) {
    warm.push_back(timer.sample(work).seconds);
  }
  timing.warm = median(warm);
  return timing;
}

}  // namespace gpuwhy::bench
