// Simulates the discharge of four independent battery packs, each from a full charge.
#include "common.cuh"

constexpr int PACKS = 4, CELLS = 8 * 1024, SECONDS = 20000, CYCLES = 60;

__host__ __device__ inline float charge_left(float charge, float load) {
  for (int s = 0; s < SECONDS; ++s) charge = fmaf(charge, 0.9999f, -load);
  return charge;
}

__global__ void recharge(float* charge) { charge[blockIdx.x * blockDim.x + threadIdx.x] = 1; }

__global__ void discharge(const float* __restrict__ load, float* __restrict__ charge) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  charge[i] = charge_left(charge[i], load[i]);
}

int main(int argc, char** argv) {
  const int version = pick_version(argc, argv);
  float* load = device_values(PACKS * CELLS, 1, 0, 1e-5f);
  float* charge = device_array<float>(PACKS * CELLS);
  cudaStream_t streams[PACKS];
  for (auto& stream : streams) CHECK(cudaStreamCreate(&stream));
  auto cycle = [&] {
    for (int p = 0; p < PACKS; ++p) {
      const cudaStream_t stream = version == 1 ? nullptr : streams[p];
      recharge<<<CELLS / 1024, 1024, 0, stream>>>(charge + p * CELLS);  // gpuwhy: default-stream
      discharge<<<CELLS / 1024, 1024, 0, streams[p]>>>(load + p * CELLS, charge + p * CELLS);
    }
  };
  cycle();
  double seconds = wall_seconds([&] {
    for (int c = 0; c < CYCLES; ++c) cycle();
  });

  spot_check(charge, PACKS * CELLS, 4, [](size_t i, float got) {
    expect(i, got, charge_left(1, value_at(i, 1, 0, 1e-5f)), 1e-3, 1e-4);
  });
  return report(seconds);
}
