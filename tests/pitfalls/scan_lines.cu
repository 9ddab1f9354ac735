// Stretches each line of a scanned page, so that its values run from 0 to 1.
#include "common.cuh"

constexpr int WIDTH = 256, LINES = 1 << 17;

namespace v1 {
__global__ void stretch(const float* __restrict__ page, float* __restrict__ out) {
  __shared__ float low[WIDTH], high[WIDTH];
  const int t = threadIdx.x, i = blockIdx.x * WIDTH + t;
  const float value = low[t] = high[t] = page[i];
  __syncthreads();
  for (int half = blockDim.x / 2; half > 0; half /= 2) {
    if (t < half) low[t] = fminf(low[t], low[t + half]);  // gpuwhy: barrier-bound
    __syncthreads();
  }
  for (int half = blockDim.x / 2; half > 0; half /= 2) {
    if (t < half) high[t] = fmaxf(high[t], high[t + half]);  // gpuwhy: barrier-bound
    __syncthreads();
  }
  out[i] = __fdividef(value - low[0], high[0] - low[0]);
}
}  // namespace v1

namespace v2 {
__global__ void stretch(const float* __restrict__ page, float* __restrict__ out) {
  const int i = blockIdx.x * WIDTH + threadIdx.x;
  const float value = page[i];
  const float low = over_block(value, 1, [](float a, float b) { return fminf(a, b); });
  const float high = over_block(value, 0, [](float a, float b) { return fmaxf(a, b); });
  out[i] = __fdividef(value - low, high - low);
}
}  // namespace v2

int main(int argc, char** argv) {
  auto stretch = pick_version(argc, argv) == 1 ? v1::stretch : v2::stretch;
  float* page = device_values(LINES * WIDTH, 1);
  float* out = device_array<float>(LINES * WIDTH);
  double seconds = device_seconds(100, [&] { stretch<<<LINES, WIDTH>>>(page, out); });

  spot_check(out, LINES * WIDTH, WIDTH, [](size_t i, float got) {
    float low = 1, high = 0;
    for (size_t k = i / WIDTH * WIDTH; k < i / WIDTH * WIDTH + WIDTH; ++k)
      low = std::min(low, value_at(k, 1)), high = std::max(high, value_at(k, 1));
    expect(i, got, (value_at(i, 1) - low) / (high - low), 1e-4, 1e-6);
  });
  return report(seconds);
}
