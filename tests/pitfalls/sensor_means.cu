// Averages each sensor's readings. The grid has a fixed size, which suits far more sensors.
#include "common.cuh"

constexpr int SENSORS = 2048, READINGS = 16384, BLOCKS = 1024, BLOCK = 128, PIECES = 128;

template <int kPieces>
__global__ void average(const float* __restrict__ readings, float* means, int sensors) {
  const int sensor = blockIdx.x * blockDim.x + threadIdx.x;
  if (sensor >= sensors) return;
  float sum = 0;
#pragma unroll 8
  for (int k = 0; k < READINGS; k += kPieces) sum += readings[(k + blockIdx.y) * sensors + sensor];
  atomicAdd(&means[sensor], sum / READINGS);
}

int main(int argc, char** argv) {
  const bool is_slow = pick_version(argc, argv) == 1;
  const dim3 grid = is_slow ? dim3(BLOCKS) : dim3(SENSORS / BLOCK, PIECES);
  const auto kernel = is_slow ? average<1> : average<PIECES>;
  float* readings = device_values(SENSORS * READINGS, 1);
  float* means = device_array<float>(SENSORS);
  double seconds = device_seconds(60, [&] {
    CHECK(cudaMemsetAsync(means, 0, SENSORS * sizeof(float)));
    kernel<<<grid, BLOCK>>>(readings, means, SENSORS);  // gpuwhy: small-grid
  });

  spot_check(means, SENSORS, 8, [](size_t i, float got) {
    double sum = 0;
    for (size_t k = 0; k < READINGS; ++k) sum += value_at(k * SENSORS + i, 1);
    expect(i, got, sum / READINGS, 1e-4);
  });
  return report(seconds);
}
