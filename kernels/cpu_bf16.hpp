// bf16 for the CPU baselines, in forms that g++ can vectorise.
#pragma once

#include <bit>

#include "bf16.cuh"
#include "cpu.hpp"

namespace cpu {

// g++ does not vectorise a loop that copies the class itself.
using Bits [[gnu::may_alias]] = std::uint16_t;

inline float widen(const bf16& value) {
  return std::bit_cast<float>(std::uint32_t{reinterpret_cast<const Bits&>(value)} << 16);
}

/// Sets each element i of `out` to `value(i)`, which must be finite.
template <class Value>
void narrow(bf16* out, int count, Value value) {
#pragma omp simd
  for (int i = 0; i < count; ++i) {
    const auto bits = std::bit_cast<std::uint32_t>(value(i));
    reinterpret_cast<Bits*>(out)[i] = (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  }
}

/// 2 to the power x, for x up to 0, to within one part in 10,000.
inline float exp2(float x) {
  constexpr float kRounder = 0x1.8p23F;  // Adding it leaves the nearest integer in the lowest bits.
  x = std::max(x, -125.0F);
  const float shifted = x + kRounder, f = x - (shifted - kRounder);
  const float power = 1 + f * (0.693147F + f * (0.240227F + f * (0.055504F + f * 0.009618F)));
  return std::bit_cast<float>(std::bit_cast<std::uint32_t>(power) +
                              (std::bit_cast<std::uint32_t>(shifted) << 23));
}

/// Replaces each value by 2^(value - the largest), and returns their sum.
template <int kBytes>
float to_powers(float* values, int count) {
  const auto larger = [](float a, float b) { return std::max(a, b); };
  const float largest = fold<kBytes>(0, count, values[0], larger, [=](int i) { return values[i]; });
  return fold<kBytes>(0, count, 0, std::plus{},
                      [=](int i) { return values[i] = exp2(values[i] - largest); });
}

}  // namespace cpu
