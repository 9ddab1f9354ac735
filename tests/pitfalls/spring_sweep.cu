// Integrates a damped spring from many starting points.
#include "common.cuh"

constexpr int STARTS = 136 * 1024, STEPS = 40000;

__host__ __device__ inline float final_position(float x) {
  float v = 0.f;
  for (int s = 0; s < STEPS; ++s) {
    v = fmaf(-1e-4f, x, v * 0.99999f);
    x = fmaf(1e-4f, v, x);
  }
  return x;
}

__global__ void sweep(const float* __restrict__ start, float* __restrict__ out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = final_position(start[i]);
}

int main(int argc, char** argv) {
  const int threads = pick_version(argc, argv) == 1 ? 1024 : 128;
  float* start = device_values(STARTS, 1);
  float* out = device_array<float>(STARTS);
  double seconds = device_seconds(80, [&] {
    sweep<<<STARTS / threads, threads>>>(start, out);  // gpuwhy: tail-wave
  });

  spot_check(out, STARTS, 4, [](size_t i, float got) {
    expect(i, got, final_position(value_at(i, 1)), 1e-2, 1e-3);
  });
  return report(seconds);
}
