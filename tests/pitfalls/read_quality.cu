// Expected number of wrong bases in each sequencing read, from its packed quality codes.
#include "common.cuh"

constexpr int READS = 1 << 21, WORDS = 32, CODES = 256;

__constant__ float error_rate[CODES];

__global__ void make_codes(uint32_t* codes) {
  uint32_t i = blockIdx.x * blockDim.x + threadIdx.x;
  codes[i] = bits_at(i, 1);
}

namespace v1 {
__global__ void expected_errors(const uint32_t* __restrict__ codes, const float* __restrict__,
                                float* __restrict__ out) {
  int read = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = 0.f;
  for (int w = 0; w < WORDS; ++w) {
    uint32_t word = codes[w * READS + read];
    for (int b = 0; b < 4; ++b) {
      sum += error_rate[(word >> (8 * b)) & 255];  // gpuwhy: constant-divergence
    }
  }
  out[read] = sum;
}
}  // namespace v1

namespace v2 {
__global__ void expected_errors(const uint32_t* __restrict__ codes, const float* __restrict__ rates,
                                float* __restrict__ out) {
  __shared__ float rate[CODES];
  rate[threadIdx.x] = rates[threadIdx.x];
  __syncthreads();
  int read = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = 0.f;
  for (int w = 0; w < WORDS; ++w) {
    uint32_t word = codes[w * READS + read];
    for (int b = 0; b < 4; ++b) sum += rate[(word >> (8 * b)) & 255];
  }
  out[read] = sum;
}
}  // namespace v2

int main(int argc, char** argv) {
  auto expected_errors = pick_version(argc, argv) == 1 ? v1::expected_errors : v2::expected_errors;
  std::vector<float> rates(CODES);
  for (int c = 0; c < CODES; ++c) rates[c] = std::pow(10.f, -c / 64.f);
  CHECK(cudaMemcpyToSymbol(error_rate, rates.data(), sizeof(error_rate)));
  float* device_rates = upload(rates);
  uint32_t* codes = device_array<uint32_t>(READS * WORDS);
  make_codes<<<READS * WORDS / 256, 256>>>(codes);
  float* out = device_array<float>(READS);
  double seconds = device_seconds(
      30, [&] { expected_errors<<<READS / CODES, CODES>>>(codes, device_rates, out); });

  spot_check(out, READS, 256, [&](size_t read, float got) {
    double want = 0;
    for (int w = 0; w < WORDS; ++w)
      for (int b = 0; b < 4; ++b) want += rates[(bits_at(w * READS + read, 1) >> (8 * b)) & 255];
    expect(read, got, want, 1e-4);
  });
  return report(seconds);
}
