// Adds fresh noise to every pixel of each frame.
#include <curand_kernel.h>

#include "common.cuh"

constexpr int PIXELS = 1 << 18, DRAWS = 16;

template <class State>
__global__ void add_grain(float* out, int frame) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  State state;
  curand_init(frame, i, 0, &state);  // gpuwhy: costly-call
  float sum = 0;
  for (int d = 0; d < DRAWS; ++d) sum += curand_uniform(&state);
  out[i] = sum / DRAWS;
}

int main(int argc, char** argv) {
  auto grain = pick_version(argc, argv) == 1 ? add_grain<curandState>
                                             : add_grain<curandStatePhilox4_32_10_t>;
  float* out = device_array<float>(PIXELS);
  int frame = 0;
  double seconds = device_seconds(20, [&] { grain<<<PIXELS / 256, 256>>>(out, ++frame); });

  double mean = 0;
  for (const float value : download(out, PIXELS)) mean += value / PIXELS;
  expect(0, mean, 0.5, 0.01);
  return report(seconds);
}
