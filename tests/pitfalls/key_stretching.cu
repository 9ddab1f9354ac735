// Hashes each of many keys again and again.
#include "common.cuh"

constexpr int KEYS = 280 * 768, ROUNDS = 4000;

__host__ __device__ inline uint32_t stretched(uint32_t key) {
  for (int round = 0; round < ROUNDS; ++round) key = bits_at(key, round);
  return key;
}

__global__ void stretch(uint32_t* out) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = stretched(i);
}

int main(int argc, char** argv) {
  const int threads = pick_version(argc, argv) == 1 ? 768 : 128;
  uint32_t* out = device_array<uint32_t>(KEYS);
  double seconds = device_seconds(80, [&] {
    stretch<<<KEYS / threads, threads>>>(out);  // gpuwhy: tail-wave
  });

  spot_check(out, KEYS, 4, [](size_t i, uint32_t got) { expect(i, got, stretched(i), 0); });
  return report(seconds);
}
