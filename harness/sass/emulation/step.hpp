#pragma once

#include <cstdint>

#include "sass/emulation/traffic.hpp"

namespace gpuwhy::sass {

/// Why an instruction's counts are not to be relied on.
enum Uncertainty : std::uint8_t {
  /// Whether it runs depends on data. All its counts are in doubt.
  kReach = 1,
  /// Its guard depends on data, and is taken to hold.
  kGuard = 2,
  /// Its address depends on data, and is taken to be the best that it could be.
  kAddress = 4,
  /// The blocks or turns that stand for the rest differed among themselves.
  kSampling = 8,
  /// It runs unless a value is odd, as a denormal is. The paths for such values are left out.
  kUsual = 16,
};

/// One instruction, as a warp ran it.
struct Step {
  int index = 0;
  std::uint8_t lanes = 0, lanes_on = 0, doubts = 0;
  Traffic traffic;
  /// How many executions it stands for.
  double weight = 1;
};

}  // namespace gpuwhy::sass
