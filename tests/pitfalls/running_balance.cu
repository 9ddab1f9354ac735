// The balance of each account after each of its payments.
#include <cub/block/block_scan.cuh>

#include "common.cuh"

constexpr int PAYMENTS = 512, ACCOUNTS = 1 << 16;

namespace v1 {
__global__ void balances(const float* __restrict__ payments, float* __restrict__ out) {
  __shared__ float amount[PAYMENTS];
  const int i = blockIdx.x * PAYMENTS + threadIdx.x;
  amount[threadIdx.x] = payments[i];
  __syncthreads();
  if (threadIdx.x == 0) {
    float total = 0;
    for (int p = 0; p < blockDim.x; ++p) amount[p] = total += amount[p];  // gpuwhy: serial-section
  }
  __syncthreads();
  out[i] = amount[threadIdx.x];
}
}  // namespace v1

namespace v2 {
__global__ void balances(const float* __restrict__ payments, float* __restrict__ out) {
  using Scan = cub::BlockScan<float, PAYMENTS, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ Scan::TempStorage storage;
  const int i = blockIdx.x * PAYMENTS + threadIdx.x;
  float total;
  Scan{storage}.InclusiveSum(payments[i], total);
  out[i] = total;
}
}  // namespace v2

int main(int argc, char** argv) {
  auto balances = pick_version(argc, argv) == 1 ? v1::balances : v2::balances;
  float* payments = device_values(ACCOUNTS * PAYMENTS, 1);
  float* out = device_array<float>(ACCOUNTS * PAYMENTS);
  double seconds = device_seconds(60, [&] { balances<<<ACCOUNTS, PAYMENTS>>>(payments, out); });

  spot_check(out, ACCOUNTS * PAYMENTS, 64, [](size_t i, float got) {
    double want = 0;
    for (size_t k = i / PAYMENTS * PAYMENTS; k <= i; ++k) want += value_at(k, 1);
    expect(i, got, want, 1e-4);
  });
  return report(seconds);
}
