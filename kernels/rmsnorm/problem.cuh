// Divides each row of a matrix of bf16 by its root mean square, and multiplies it by weights.
#pragma once

#include "../rows.cuh"

namespace rmsnorm {

constexpr float kEpsilon = 1e-6F;

struct Problem : rows::Matrices {
  static gpuwhy::CaseInfo info() {
    return rows::info("rmsnorm", "Each kernel is at the limit of DRAM, so why is my norm slow?");
  }
  explicit Problem(gpuwhy::Setup& setup)
      : Matrices{setup, 2}, weights{setup.random<bf16>(width, 0.5, 1.5)} {}

  gpuwhy::Work work() const {
    return {.bytes = 4.0 * in.size() + 2.0 * width, .flops = 4.0 * in.size()};
  }
  void reference();
  void plain_cpu();
  void good_cpu();

#ifdef __CUDACC__
  const uint4* weight_vectors() const { return reinterpret_cast<const uint4*>(weights.device()); }
#endif

  gpuwhy::Input<bf16> weights;
};

#ifdef __CUDACC__
__device__ inline float squares(uint4 vector) {
  float sum = 0;
  for (const float value : rows::Eight{vector}.values) sum += value * value;
  return sum;
}

__device__ inline float scale_of(float sum_of_squares, int vectors) {
  return rsqrtf(__fdividef(sum_of_squares, 8 * vectors) + kEpsilon);
}

__device__ inline uint4 scaled(uint4 vector, float scale, uint4 weights) {
  const rows::Eight own{weights};
  return rows::Eight{vector}.packed(
      [&](float value, int i) { return value * scale * own.values[i]; });
}
#endif

}  // namespace rmsnorm
