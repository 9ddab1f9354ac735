// Applies each channel's own calibration polynomial to interleaved sensor readings.
#include "common.cuh"

constexpr int CHANNELS = 64, TERMS = 6, READINGS = 1 << 25;

__constant__ float curves[TERMS][CHANNELS];

namespace v1 {
__global__ void calibrate(const float* __restrict__ raw, const float*, float* __restrict__ out) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x, channel = i % CHANNELS;
  float x = raw[i], y = 0;
  for (int t = 0; t < TERMS; ++t) y = y * x + curves[t][channel];  // gpuwhy: constant-divergence
  out[i] = y;
}
}  // namespace v1

namespace v2 {
__global__ void calibrate(const float* __restrict__ raw, const float* __restrict__ terms,
                          float* __restrict__ out) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x, channel = i % CHANNELS;
  float x = raw[i], y = 0;
  for (int t = 0; t < TERMS; ++t) y = y * x + terms[t * CHANNELS + channel];
  out[i] = y;
}
}  // namespace v2

int main(int argc, char** argv) {
  auto calibrate = pick_version(argc, argv) == 1 ? v1::calibrate : v2::calibrate;
  float* terms = device_values(TERMS * CHANNELS, 2);
  CHECK(cudaMemcpyToSymbol(curves, terms, sizeof curves, 0, cudaMemcpyDeviceToDevice));
  float* raw = device_values(READINGS, 1);
  float* out = device_array<float>(READINGS);
  double seconds = device_seconds(40, [&] { calibrate<<<READINGS / 256, 256>>>(raw, terms, out); });

  spot_check(out, READINGS, 256, [](size_t i, float got) {
    double want = 0;
    for (int t = 0; t < TERMS; ++t)
      want = want * value_at(i, 1) + value_at(t * CHANNELS + i % CHANNELS, 2);
    expect(i, got, want, 1e-4);
  });
  return report(seconds);
}
