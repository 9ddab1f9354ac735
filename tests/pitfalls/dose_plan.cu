// Radiotherapy dose in each voxel: the weighted sum of every beam's field.
#include "common.cuh"

constexpr int VOXELS = 1 << 22, BEAMS = 48;

namespace v1 {
__global__ void total_dose(const float* field, const float* weight, float* dose, int beams) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  dose[i] = 0.f;
  for (int b = 0; b < beams; ++b)
    dose[i] += weight[b] * field[b * VOXELS + i];  // gpuwhy: pointer-aliasing
}
}  // namespace v1

namespace v2 {
__global__ void total_dose(const float* __restrict__ field, const float* __restrict__ weight,
                           float* __restrict__ dose, int beams) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  dose[i] = 0.f;
  for (int b = 0; b < beams; ++b) dose[i] += weight[b] * field[b * VOXELS + i];
}
}  // namespace v2

int main(int argc, char** argv) {
  auto total_dose = pick_version(argc, argv) == 1 ? v1::total_dose : v2::total_dose;
  float* field = device_values(BEAMS * VOXELS, 1);
  float* weight = device_values(BEAMS, 2);
  float* dose = device_array<float>(VOXELS);
  double seconds =
      device_seconds(150, [&] { total_dose<<<VOXELS / 256, 256>>>(field, weight, dose, BEAMS); });

  spot_check(dose, VOXELS, 256, [](size_t i, float got) {
    double want = 0;
    for (int b = 0; b < BEAMS; ++b) want += value_at(b, 2) * value_at(b * VOXELS + i, 1);
    expect(i, got, want, 1e-4);
  });
  return report(seconds);
}
