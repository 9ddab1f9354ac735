#include "bench/cpu/sweep.hpp"

#include <array>
#include <cmath>
#include <map>
#include <numeric>

#include "bench/cpu/clock.hpp"

namespace gpuwhy::bench {
namespace {

constexpr double kStep = 4;
constexpr std::size_t kFirstSize = 100;
/// A sample with more than this is no longer one of about 100 elements.
constexpr double kSmallBytes = 8192;

/// Whether the GPU wins: with the data resident, and with each kind of copy.
std::array<bool, 3> wins(const records::SweepSample& sample) {
  const double cpu = sample.good.value_or(sample.plain.value_or(INFINITY));
  const auto beats = [cpu](const auto& gpu) { return gpu && total(*gpu) < cpu; };
  return {beats(sample.resident), beats(sample.pinned), beats(sample.pageable)};
}

class Sweep {
 public:
  Sweep(const CaseInfo& info, std::size_t judged, double budget, const TakeSample& run)
      : judged_{judged}, most_{info.max_size}, budget_{budget}, run_{&run} {
    if (!info.check_sizes.empty()) {
      granule_ = std::accumulate(info.check_sizes.begin(), info.check_sizes.end(), judged,
                                 std::gcd<std::size_t, std::size_t>);
    }
  }

  /// Down from 100, while that is much data or the GPU already wins.
  void descend() {
    for (std::size_t size = std::min(rounded(kFirstSize), judged_); visit(size);
         size = rounded(size / kStep)) {
      const records::SweepSample& sample = samples_.at(size).sample;
      if (size == granule_ || (sample.copied_bytes <= kSmallBytes && !wins(sample)[0])) break;
    }
  }

  void climb(std::size_t max_bytes) {
    while (!stopped_) {
      const auto& [size, last] = *samples_.rbegin();
      const bool is_enough = 2 * last.sample.copied_bytes >= static_cast<double>(max_bytes) ||
                             watch_.seconds() + kStep * last.seconds > budget_;
      const double step = growth();
      std::size_t next = std::max(rounded(size * step), size + granule_);
      if (size < judged_) {
        if (is_enough || next * std::sqrt(step) > judged_) next = judged_;
      } else if (is_enough || next > most_) {
        break;
      }
      visit(next);
    }
  }

  /// Between samples that have different winners, until they are about half a step apart.
  void refine() {
    for (auto low = samples_.begin(); low != samples_.end() && std::next(low) != samples_.end();) {
      const auto& [size, high] = *std::next(low);
      const double gap = effort(high.sample) / effort(low->second.sample);
      const bool is_wanted = wins(low->second.sample) != wins(high.sample) && gap > 0.7 * kStep &&
                             high.seconds / std::sqrt(gap) < budget_ / 2;
      if (!is_wanted || !visit(rounded(std::sqrt(1.0 * low->first * size)))) ++low;
    }
  }

 private:
  struct Visited {
    records::SweepSample sample;
    /// What a larger sample's cost follows from.
    double seconds;
  };

  bool visit(std::size_t size) {
    if (stopped_ || samples_.contains(size)) return false;
    const Stopwatch watch;
    const auto sample = (*run_)(size);
    // Beside a good baseline the plain loop, which is run twice or more, drops out once it is slow.
    const double passing = sample && sample->good ? 2 * sample->plain.value_or(0) : 0;
    if (sample) samples_.emplace(size, Visited{*sample, std::max(watch.seconds() - passing, 0.0)});
    stopped_ = !sample;
    return !stopped_;
  }

  /// The factor in size that makes one step in work, as a size may be the side of a matrix.
  double growth() const {
    if (samples_.size() < 2) return kStep;
    const auto high = samples_.rbegin(), low = std::next(high);
    const double power = std::log(effort(high->second.sample) / effort(low->second.sample)) /
                         std::log(1.0 * high->first / low->first);
    return std::pow(kStep, 1 / std::clamp(power, 1.0, 3.0));
  }

  /// To two digits.
  std::size_t rounded(double size) const {
    const double unit = std::pow(10, std::max(std::floor(std::log10(size)) - 1, 0.0));
    const auto near = static_cast<std::size_t>(std::round(size / unit) * unit);
    return std::max(near / granule_, std::size_t{1}) * granule_;
  }

  std::size_t judged_, most_, granule_ = 1;
  double budget_;
  const TakeSample* run_;
  Stopwatch watch_;
  std::map<std::size_t, Visited> samples_;
  bool stopped_ = false;
};

}  // namespace

void sweep(const CaseInfo& info, std::size_t judged, std::size_t max_bytes, double budget,
           const TakeSample& run) {
  Sweep sizes{info, judged, budget, run};
  sizes.descend();
  sizes.climb(max_bytes);
  sizes.refine();
}

}  // namespace gpuwhy::bench
