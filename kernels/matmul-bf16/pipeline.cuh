// A ring of stages in shared memory. A producer thread fills them by TMA as soon as they are free,
// while consumer warpgroups multiply those that are full.
#pragma once

#include "../wgmma.cuh"
#include "problem.cuh"

namespace matmul_bf16 {

template <int kTileRows, int kTileColumns, unsigned kStages>
struct Ring {
  static constexpr int kRows = kTileRows, kColumns = kTileColumns;

  struct Stage {
    tma::Tile<kRows> a;
    tma::Tile<kColumns> b;
  };

  /// One thread calls this. A stage is free once `readers` have arrived at its barrier.
  __device__ void init(int readers) {
    for (unsigned i = 0; i < kStages; ++i) {
      full_[i].init(1);
      free_[i].init(readers);
    }
    tma::fence();
  }
  __device__ tma::Barrier& full(unsigned step) { return full_[step % kStages]; }
  __device__ tma::Barrier& free(unsigned step) { return free_[step % kStages]; }

  __device__ Stage& wait_until_free(unsigned step) {
    free(step).wait(step / kStages - 1);
    full(step).arrive_and_expect(sizeof(Stage));
    return stages_[step % kStages];
  }
  __device__ Stage& wait_until_full(unsigned step) {
    full(step).wait(step / kStages);
    return stages_[step % kStages];
  }

 private:
  Stage stages_[kStages];
  tma::Barrier full_[kStages], free_[kStages];
};

/// The body of a kernel with one tile for each block. Each of its `kConsumers` warpgroups takes an
/// equal share of the tile's rows, and one more warp is the producer.
template <class Ring, int kConsumers>
__device__ void multiply_pipelined(const CUtensorMap& a, const CUtensorMap& b, bf16* c, int n) {
  if (!wgmma::kIsTarget) return;
  constexpr int kParts = Ring::kRows / kConsumers / wgmma::kRows;
  auto& ring = launch::shared<Ring>();
  const int top = blockIdx.y * Ring::kRows, left = blockIdx.x * Ring::kColumns;
  const int steps = (n + tma::kColumns - 1) / tma::kColumns, group = wgmma::warpgroup();
  if (threadIdx.x == 0) ring.init(kConsumers);
  __syncthreads();

  if (group == kConsumers) {
    if (threadIdx.x % 32 != 0) return;
    for (int step = 0; step < steps; ++step) {
      auto& stage = ring.wait_until_free(step);
      tma::load(&stage.a, a, {top, step * tma::kColumns}, ring.full(step));
      tma::load(&stage.b, b, {left, step * tma::kColumns}, ring.full(step));
    }
    return;
  }
  const int own_row = group * kParts * wgmma::kRows;
  float sums[kParts][Ring::kColumns / 2];
  for (int step = 0; step < steps; ++step) {
    const auto& stage = ring.wait_until_full(step);
    for (int part = 0; part < kParts; ++part) {
      wgmma::multiply_tiles(sums[part], stage.a.values[own_row + part * wgmma::kRows],
                            stage.b.values[0], step > 0);
    }
    wgmma::wait<kParts>();  // This step's products keep the tensor cores busy meanwhile.
    if (step > 0 && threadIdx.x % wgmma::kThreads == 0) ring.free(step - 1).arrive();
  }
  wgmma::wait<0>();
#pragma unroll
  for (int part = 0; part < kParts; ++part) {
    wgmma::pin(sums[part]);
    store_sums(sums[part], c, top + own_row + part * wgmma::kRows + threadIdx.x / 32 % 4 * 16, left,
               n);
  }
}

template <class Ring>
void launch_pipelined(void (*kernel)(CUtensorMap, CUtensorMap, bf16*, int), unsigned consumers,
                      Problem& p) {
  launch::require(launch::kWgmma, kernel);
  const dim3 grid{gpuwhy::blocks_for(p.n, Ring::kColumns), gpuwhy::blocks_for(p.n, Ring::kRows)};
  launch::queue(kernel, {grid, consumers * wgmma::kThreads + 32, sizeof(Ring)},
                tma::map_of(p.a.device(), p.n, p.n, Ring::kRows),
                tma::map_of(p.b.device(), p.n, p.n, Ring::kColumns), p.c.device(), p.n);
}

}  // namespace matmul_bf16
