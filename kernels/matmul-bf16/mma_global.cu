// The first use of the tensor cores: each warp loads its fragments straight from global memory.
#include "../launch.cuh"
#include "problem.cuh"

namespace matmul_bf16 {
namespace {

constexpr int kSide = 64, kWarpSide = 32, kBlock = 128;

__global__ void matmul_mma_global(const bf16* __restrict__ a, const bf16* __restrict__ b,
                                  bf16* __restrict__ c, int n) {
  if (launch::kTarget < 80) return;
  const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
  const int top = blockIdx.y * kSide + warp / 2 * kWarpSide;
  const int left = blockIdx.x * kSide + warp % 2 * kWarpSide;
  float sums[2][16] = {};
  // A sum does not mind the order of its terms, so a lane takes eight in a row with one load.
  for (int k = lane % 4 * 8; k < n + lane % 4 * 8; k += 32) {
    uint4 of_a[4], of_b[4];
    for (int i = 0; i < 4; ++i) {
      of_a[i] = load_eight(a, top + 8 * i + lane / 4, k, n);
      of_b[i] = load_eight(b, left + 8 * i + lane / 4, k, n);
    }
    for (int i = 0; i < 2; ++i) {
      const uint4 upper = of_a[2 * i], lower = of_a[2 * i + 1];
      for (int j = 0; j < 4; ++j) {
        mma(&sums[i][4 * j], {upper.x, lower.x, upper.y, lower.y}, {of_b[j].x, of_b[j].y});
        mma(&sums[i][4 * j], {upper.z, lower.z, upper.w, lower.w}, {of_b[j].z, of_b[j].w});
      }
    }
  }
  for (int i = 0; i < 2; ++i) store_sums(sums[i], c, top + 16 * i, left, n);
}

void run(Problem& p) {
  launch::require(launch::kBf16Mma, matmul_mma_global);
  const unsigned tiles = gpuwhy::blocks_for(p.n, kSide);
  matmul_mma_global<<<dim3{tiles, tiles}, kBlock>>>(p.a.device(), p.b.device(), p.c.device(), p.n);
}

const gpuwhy::Variant<Problem> kVariant{{.name = "mma-global",
                                         .idea = "mma.sync, on fragments from global memory.",
                                         .flaws = {{"repeated-loads", "mma-shared"}}},
                                        run};

}  // namespace
}  // namespace matmul_bf16
