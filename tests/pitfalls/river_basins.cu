// Routes rainfall through eight independent river basins, and counts the flooded cells of each.
#include "common.cuh"

constexpr int BASINS = 8, CELLS = 16 * 1024, MINUTES = 20000, STORMS = 40;

__host__ __device__ inline float depth_after(float rain) {
  float depth = 0.f;
  for (int m = 0; m < MINUTES; ++m) depth = fmaf(depth, 0.999f, rain);
  return depth;
}

__global__ void route(const float* __restrict__ rain, float* __restrict__ depth, int* flooded) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float d = depth[i] = depth_after(rain[i]);
  int count = __syncthreads_count(d > 900.f);
  if (threadIdx.x == 0) atomicAdd(flooded, count);
}

int main(int argc, char** argv) {
  const int version = pick_version(argc, argv);
  float* rain = device_values(BASINS * CELLS, 1);
  float* depth = device_array<float>(BASINS * CELLS);
  int* flooded = device_array<int>(BASINS);
  cudaStream_t queue[BASINS];
  for (auto& q : queue) CHECK(cudaStreamCreate(&q));
  auto storm = [&] {
    for (int b = 0; b < BASINS; ++b) {
      if (version == 1)
        CHECK(cudaMemsetAsync(flooded + b, 0, sizeof(int)));  // gpuwhy: default-stream
      else
        CHECK(cudaMemsetAsync(flooded + b, 0, sizeof(int), queue[b]));
      route<<<CELLS / 1024, 1024, 0, queue[b]>>>(rain + b * CELLS, depth + b * CELLS, flooded + b);
    }
  };
  storm();
  double seconds = wall_seconds([&] {
    for (int s = 0; s < STORMS; ++s) storm();
  });

  spot_check(depth, BASINS * CELLS, 4,
             [](size_t i, float got) { expect(i, got, depth_after(value_at(i, 1)), 1e-3, 1e-3); });
  return report(seconds);
}
