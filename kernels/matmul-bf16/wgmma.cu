// Hopper's own instructions: TMA copies the tiles, and wgmma multiplies them where they lie. But
// the block waits for each copy, and then for each product, so one of the two units is always idle.
#include "../wgmma.cuh"

#include "problem.cuh"

namespace matmul_bf16 {
namespace {

constexpr int kRows = 128, kColumns = 256, kBlock = 2 * wgmma::kThreads;

struct Shared {
  tma::Tile<kRows> a;
  tma::Tile<kColumns> b;
  tma::Barrier arrived;
};

__global__ void __launch_bounds__(kBlock)
    matmul_wgmma(const __grid_constant__ CUtensorMap a, const __grid_constant__ CUtensorMap b,
                 bf16* c, int n) {
  if (!wgmma::kIsTarget) return;
  auto& shared = launch::shared<Shared>();
  const int top = blockIdx.y * kRows, left = blockIdx.x * kColumns;
  const int own_row = wgmma::warpgroup() * wgmma::kRows;
  if (threadIdx.x == 0) shared.arrived.init(1);
  tma::fence();
  float sums[kColumns / 2] = {};
  for (int step = 0; step * tma::kColumns < n; ++step) {
    __syncthreads();
    if (threadIdx.x == 0) {
      shared.arrived.arrive_and_expect(sizeof shared.a + sizeof shared.b);
      tma::load(&shared.a, a, {top, step * tma::kColumns}, shared.arrived);
      tma::load(&shared.b, b, {left, step * tma::kColumns}, shared.arrived);
    }
    shared.arrived.wait(step);
    wgmma::multiply_tiles(sums, shared.a.values[own_row], shared.b.values[0], true);
    wgmma::wait<0>();
  }
  wgmma::pin(sums);
  store_sums(sums, c, top + threadIdx.x / 32 * 16, left, n);
}

void run(Problem& p) {
  launch::require(launch::kWgmma, matmul_wgmma);
  const dim3 grid{gpuwhy::blocks_for(p.n, kColumns), gpuwhy::blocks_for(p.n, kRows)};
  launch::queue(matmul_wgmma, {grid, kBlock, sizeof(Shared)},
                tma::map_of(p.a.device(), p.n, p.n, kRows),
                tma::map_of(p.b.device(), p.n, p.n, kColumns), p.c.device(), p.n);
}

const gpuwhy::Variant<Problem> kVariant{{.name = "wgmma",
                                         .idea = "TMA and wgmma, which take turns.",
                                         .flaws = {{"no-pipelining", "pipelined"}}},
                                        run};

}  // namespace
}  // namespace matmul_bf16
