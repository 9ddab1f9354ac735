// The force on each panel of a roof, summed over many gusts.
#include "common.cuh"

constexpr int PANELS = 1 << 19, GUSTS = 512;

template <class In, class Out>
__device__ void add_gusts(In gusts, In slope, Out lift, Out drag, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  lift[i] = drag[i] = 0;
  for (int g = 0; g < count; ++g) {
    lift[i] += gusts[g] * slope[i];  // gpuwhy: pointer-aliasing
    drag[i] += gusts[g] * gusts[g];  // gpuwhy: pointer-aliasing
  }
}

namespace v1 {
__global__ void loads(const float* gusts, const float* slope, float* lift, float* drag, int count) {
  add_gusts(gusts, slope, lift, drag, count);
}
}  // namespace v1

namespace v2 {
__global__ void loads(const float* __restrict__ gusts, const float* __restrict__ slope,
                      float* __restrict__ lift, float* __restrict__ drag, int count) {
  add_gusts(gusts, slope, lift, drag, count);
}
}  // namespace v2

int main(int argc, char** argv) {
  auto loads = pick_version(argc, argv) == 1 ? v1::loads : v2::loads;
  float *gusts = device_values(GUSTS, 1), *slope = device_values(PANELS, 2);
  float *lift = device_array<float>(PANELS), *drag = device_array<float>(PANELS);
  double seconds =
      device_seconds(100, [&] { loads<<<PANELS / 256, 256>>>(gusts, slope, lift, drag, GUSTS); });

  spot_check(lift, PANELS, 64, [](size_t i, float got) {
    double want = 0;
    for (int g = 0; g < GUSTS; ++g) want += value_at(g, 1) * value_at(i, 2);
    expect(i, got, want, 1e-4);
  });
  return report(seconds);
}
