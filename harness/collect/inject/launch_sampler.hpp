#pragma once

#include <bit>
#include <cstdint>
#include <unordered_map>

#include "collect/launch_call.hpp"

namespace gpuwhy::collect {

/// Decides which launches have their parameters read, which takes as long as many launches: for
/// each kernel and shape, the 1st, 2nd, 8th, 64th and so on. Its memory is bounded. Not
/// thread-safe.
class LaunchSampler {
 public:
  static constexpr std::size_t kMaxKernels = 4096;
  static constexpr std::size_t kMaxShapesOfAKernel = 128;
  /// Past this many, only the first launch of a new kernel is sampled.
  static constexpr std::size_t kMaxSamples = 4096;

  bool is_due(const LaunchCall& launch) {
    const auto seen = launches_.find(key(launch));
    if (seen == launches_.end()) return admit(launch);
    const std::uint64_t nth = ++seen->second;
    const bool due = nth == 2 || (std::has_single_bit(nth) && std::countr_zero(nth) % 3 == 0);
    return due && ++samples_ <= kMaxSamples;
  }

 private:
  static std::uint64_t key(const LaunchCall& launch) {
    auto hash = reinterpret_cast<std::uint64_t>(launch.function);
    const auto mix = [&](std::uint64_t high, std::uint64_t low) {
      hash = ((hash ^ (hash >> 29)) * 0x9e3779b97f4a7c15ULL) ^ (high << 32 | low);
    };
    for (std::size_t axis = 0; axis < 3; ++axis) mix(launch.grid[axis], launch.block[axis]);
    mix(0, launch.dynamic_shared);
    return hash;
  }

  bool admit(const LaunchCall& launch) {
    if (shapes_.size() >= kMaxKernels) return false;
    std::size_t& shapes = shapes_[launch.function];
    if (shapes >= kMaxShapesOfAKernel || (shapes > 0 && samples_ >= kMaxSamples)) return false;
    ++shapes;
    ++samples_;
    launches_[key(launch)] = 1;
    return true;
  }

  std::unordered_map<std::uint64_t, std::uint64_t> launches_;
  std::unordered_map<CUfunction, std::size_t> shapes_;
  std::size_t samples_ = 0;
};

}  // namespace gpuwhy::collect
