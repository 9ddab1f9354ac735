// Turns the lengths of each trip's legs into the distances from its start.
#include <cub/block/block_scan.cuh>

#include "common.cuh"

constexpr int LEGS = 512, TRIPS = 1 << 16;

namespace v1 {
__global__ void distances(const float* legs, float* out) {
  const int t = threadIdx.x, i = blockIdx.x * LEGS + t;
  out[i] = legs[i];
  __syncthreads();
  for (int reach = 1; reach < LEGS; reach *= 2) {
    const float earlier = t >= reach ? out[i - reach] : 0;  // gpuwhy: barrier-bound
    __syncthreads();
    if (t >= reach) out[i] += earlier;  // gpuwhy: barrier-bound
    __syncthreads();
  }
}
}  // namespace v1

namespace v2 {
__global__ void distances(const float* legs, float* out) {
  using Scan = cub::BlockScan<float, LEGS, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ Scan::TempStorage storage;
  const int i = blockIdx.x * LEGS + threadIdx.x;
  float distance;
  Scan(storage).InclusiveSum(legs[i], distance);
  out[i] = distance;
}
}  // namespace v2

int main(int argc, char** argv) {
  auto distances = pick_version(argc, argv) == 1 ? v1::distances : v2::distances;
  float* legs = device_values(TRIPS * LEGS, 1);
  float* out = device_array<float>(TRIPS * LEGS);
  double seconds = device_seconds(60, [&] { distances<<<TRIPS, LEGS>>>(legs, out); });

  spot_check(out, TRIPS * LEGS, LEGS, [](size_t i, float got) {
    double want = 0;
    for (size_t k = i / LEGS * LEGS; k <= i; ++k) want += value_at(k, 1);
    expect(i, got, want, 1e-5);
  });
  return report(seconds);
}
