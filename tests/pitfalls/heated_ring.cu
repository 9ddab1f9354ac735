// Heat spreads around a ring, one explicit step after another.
#include "common.cuh"

constexpr int CELLS = 1 << 26, STEPS = 60;
constexpr size_t BYTES = CELLS * sizeof(float);

__global__ void spread(const float* __restrict__ old, float* __restrict__ next) {
  const unsigned i = 4 * (blockIdx.x * blockDim.x + threadIdx.x);
  const float4 t = *(const float4*)(old + i);
  const float left = old[(i - 1) % CELLS], right = old[(i + 4) % CELLS];
  *(float4*)(next + i) = {0.5f * (left + t.y), 0.5f * (t.x + t.z), 0.5f * (t.y + t.w),
                          0.5f * (t.z + right)};
}

int main(int argc, char** argv) {
  const int version = pick_version(argc, argv);
  float *old = device_values(CELLS, 1), *next = device_array<float>(CELLS);
  double seconds = device_seconds(STEPS, [&] {
    spread<<<CELLS / 1024, 256>>>(old, next);
    if (version == 2) return std::swap(old, next);
    CHECK(cudaMemcpy(old, next, BYTES, cudaMemcpyDeviceToDevice));  // gpuwhy: needless-copy
  });

  std::vector<double> want(2 * STEPS + 3);
  for (size_t i = 0; i < want.size(); ++i) want[i] = value_at(i, 1);
  for (; want.size() > 1; want.resize(want.size() - 2))
    for (size_t i = 0; i + 2 < want.size(); ++i) want[i] = 0.5 * (want[i] + want[i + 2]);
  expect(0, download(old + STEPS + 1, 1)[0], want[0], 1e-4);
  return report(seconds);
}
