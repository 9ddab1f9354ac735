#pragma once

#include <algorithm>
#include <cstdint>

namespace gpuwhy::collect {

/// Decides during which launches the framework's operators are sampled. The steps are not known
/// yet, but none is longer than the run so far. So a window stays open for that many launches after
/// the last new one, and then holds a whole step. Most windows thus fall in the warm-up.
class OperatorWindows {
 public:
  static constexpr std::uint64_t kMinLaunches = 32, kMaxLaunches = 8192;
  /// With nothing new, another window opens when the run has grown this many times as long.
  static constexpr std::uint64_t kSpacing = 8;

  /// A launch is new if its line has not launched its kernel before. Returns whether the operators
  /// that follow it are sampled.
  bool on_launch(bool is_new) {
    ++launches_;
    if (is_new) length_ = std::clamp(launches_, kMinLaunches, kMaxLaunches);
    if (is_new || launches_ >= kSpacing * end_) end_ = launches_ + length_;
    return launches_ < end_;
  }

 private:
  std::uint64_t launches_ = 0, length_ = kMinLaunches, end_ = 0;
};

}  // namespace gpuwhy::collect
