// For each delivery round, the largest share of its length that lies in a single leg.
#include "common.cuh"

constexpr int ROUNDS = 1 << 15, MOST_STOPS = 40;

__host__ __device__ inline int stops_of(int round) {
  return 8 + bits_at(round, 2) % (MOST_STOPS - 8);
}

__host__ __device__ inline float longest_share(float* leg, int round) {
  int stops = stops_of(round);
  float total = 0.f, longest = 0.f;
  for (int s = 0; s < stops; ++s) total += leg[s] = value_at(round * MOST_STOPS + s, 1, 1.f, 9.f);
  for (int s = 0; s < stops; ++s) longest = fmaxf(longest, leg[s]);
  return longest / total;
}

namespace v1 {
__global__ void rate_rounds(float* out, float*) {
  int round = blockIdx.x * blockDim.x + threadIdx.x;
  float* leg = new float[stops_of(round)];  // gpuwhy: costly-call
  out[round] = leg ? longest_share(leg, round) : -1.f;
  delete[] leg;  // gpuwhy: costly-call
}
}  // namespace v1

namespace v2 {
__global__ void rate_rounds(float* out, float* legs) {
  int round = blockIdx.x * blockDim.x + threadIdx.x;
  out[round] = longest_share(legs + round * MOST_STOPS, round);
}
}  // namespace v2

int main(int argc, char** argv) {
  auto rate_rounds = pick_version(argc, argv) == 1 ? v1::rate_rounds : v2::rate_rounds;
  CHECK(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 128 << 20));
  float* out = device_array<float>(ROUNDS);
  float* legs = device_array<float>(ROUNDS * MOST_STOPS);
  double seconds = device_seconds(8, [&] { rate_rounds<<<ROUNDS / 128, 128>>>(out, legs); });

  spot_check(out, ROUNDS, 64, [](size_t round, float got) {
    float leg[MOST_STOPS];
    expect(round, got, longest_share(leg, round), 1e-4);
  });
  return report(seconds);
}
