// For each address, the distance to the nearest of a few hundred depots.
#include "common.cuh"

constexpr int DEPOTS = 512, ADDRESSES = 1 << 16;

__host__ __device__ inline float squared(float dx, float dy) { return dx * dx + dy * dy; }

namespace v1 {
__global__ void nearest(const float2* depots, const float2* addresses, float* out) {
  __shared__ float distance[DEPOTS];
  const float2 depot = depots[threadIdx.x], address = addresses[blockIdx.x];
  distance[threadIdx.x] = squared(depot.x - address.x, depot.y - address.y);
  __syncthreads();
  if (threadIdx.x != 0) return;
  float best = INFINITY;
  for (int d = 0; d < blockDim.x; ++d) best = fminf(best, distance[d]);  // gpuwhy: serial-section
  out[blockIdx.x] = best;
}
}  // namespace v1

namespace v2 {
__global__ void nearest(const float2* depots, const float2* addresses, float* out) {
  const float2 depot = depots[threadIdx.x], address = addresses[blockIdx.x];
  const float own = squared(depot.x - address.x, depot.y - address.y);
  const float best = over_block(own, INFINITY, [](float a, float b) { return fminf(a, b); });
  if (threadIdx.x == 0) out[blockIdx.x] = best;
}
}  // namespace v2

int main(int argc, char** argv) {
  auto nearest = pick_version(argc, argv) == 1 ? v1::nearest : v2::nearest;
  auto* depots = (float2*)device_values(2 * DEPOTS, 1);
  auto* addresses = (float2*)device_values(2 * ADDRESSES, 2);
  float* out = device_array<float>(ADDRESSES);
  double seconds =
      device_seconds(100, [&] { nearest<<<ADDRESSES, DEPOTS>>>(depots, addresses, out); });

  spot_check(out, ADDRESSES, 16, [](size_t a, float got) {
    float want = INFINITY;
    for (int d = 0; d < DEPOTS; ++d) {
      want = std::min(want, squared(value_at(2 * d, 1) - value_at(2 * a, 2),
                                    value_at(2 * d + 1, 1) - value_at(2 * a + 1, 2)));
    }
    expect(a, got, want, 1e-3, 1e-9);
  });
  return report(seconds);
}
