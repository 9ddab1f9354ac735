// The pipeline of `pipelined`, with three changes:
// - Blocks are persistent. Each takes tile after tile, so the ring never runs dry.
// - Two blocks form a cluster and share their tile of B: each loads half of it, for both.
// - A finished tile is packed into spare registers, and written by TMA during the next one's
// products.
#pragma once

#include <algorithm>

#include "pipeline.cuh"

namespace matmul_bf16::persistent {

constexpr int kCluster = 2, kConsumers = 2, kBlock = (kConsumers + 1) * wgmma::kThreads;
using Stages = Ring<128, 256, 4>;
/// A cluster's tile of C is square.
constexpr int kSide = Stages::kColumns;
/// A warp writes its 16 rows in so many parts, one after each of the next tile's first steps.
constexpr int kParts = kSide / tma::kColumns;

struct Shared {
  tma::Tile<16> results[4 * kConsumers][2];
  Stages ring;
};

/// The tiles of this block. `order(i, side)` gives the row and column of the ith of side x side.
template <class Order, class Body>
__device__ void for_each_tile(int n, Order order, Body body) {
  const int side = (n + kSide - 1) / kSide;
  for (int i = blockIdx.x / kCluster; i < side * side; i += gridDim.x / kCluster) {
    const tma::Corner at = order(i, side);
    body(at.row * kSide + static_cast<int>(blockIdx.x % kCluster) * Stages::kRows,
         at.column * kSide);
  }
}

/// Steps beyond the matrices multiply zeros.
__device__ inline int steps_of(int n) {
  return max((n + tma::kColumns - 1) / tma::kColumns, kParts);
}

template <class Order>
__device__ void produce(Stages& ring, const CUtensorMap& a, const CUtensorMap& b, int n,
                        Order order) {
  const int own_half = blockIdx.x % kCluster * (kSide / kCluster);
  unsigned step = 0;
  for_each_tile(n, order, [&](int top, int left) {
    for (int k = 0; k < steps_of(n) * tma::kColumns; k += tma::kColumns, ++step) {
      auto& stage = ring.wait_until_free(step);
      tma::multicast(stage.b.values[own_half], b, {left + own_half, k}, ring.full(step), kCluster);
      tma::load(&stage.a, a, {top, k}, ring.full(step));
    }
  });
}

template <class Order>
__device__ void consume(Shared& shared, int group, const CUtensorMap& c, int n, Order order) {
  const int warp = threadIdx.x / 32;
  float sums[kSide / 2];
  unsigned finished[kSide / 4], step = 0;
  tma::Corner finished_at{-1, 0};

  const auto release = [&] {
    if (threadIdx.x % 32 == 0 && warp % 4 < kCluster)
      shared.ring.free(step - 1).arrive_in(warp % 4);
  };
  const auto multiply = [&](bool adds) {
    const auto& stage = shared.ring.wait_until_full(step);
    wgmma::multiply_tiles(sums, stage.a.values[group * wgmma::kRows], stage.b.values[0], adds);
    if (adds) {
      wgmma::wait<1>();
      release();
    }
    ++step;
  };
  const auto write = [&](int part) {
    tma::Tile<16>& tile = shared.results[warp][part % 2];
    tma::wait_for_stores<1>();
    __syncwarp();
    tma::write_rows(tile, &finished[16 * part]);
    if (threadIdx.x % 32 == 0)
      tma::store(&tile, c, {finished_at.row, finished_at.column + part * tma::kColumns});
  };

  for_each_tile(n, order, [&](int top, int left) {
#pragma unroll
    for (int part = 0; part < kParts; ++part) {
      multiply(part > 0);
      if (finished_at.row >= 0) write(part);
    }
#pragma unroll 1
    for (int k = kParts; k < steps_of(n); ++k) multiply(true);
    wgmma::wait<0>();
    release();
    wgmma::pin(sums);
#pragma unroll
    for (int i = 0; i < kSide / 4; ++i) finished[i] = pack_bf16(sums[2 * i], sums[2 * i + 1]);
    finished_at = {top + 16 * warp, left};
  });
#pragma unroll
  for (int part = 0; part < kParts; ++part) write(part);
  tma::wait_for_stores<0>();
}

template <class Order>
__global__ void __launch_bounds__(kBlock, 1)
    matmul_persistent(const __grid_constant__ CUtensorMap a, const __grid_constant__ CUtensorMap b,
                      const __grid_constant__ CUtensorMap c, int n) {
  if (!wgmma::kIsTarget) return;
  auto& shared = launch::shared<Shared>();
  if (threadIdx.x == 0) shared.ring.init(kConsumers * kCluster);
  cluster::arrive();
  cluster::wait();
  if (const int group = wgmma::warpgroup(); group == kConsumers) {
    wgmma::give_registers();
    if (threadIdx.x % wgmma::kThreads == 0) produce(shared.ring, a, b, n, Order{});
    __syncwarp();
    cluster::arrive_relaxed();
    cluster::wait();  // The other block signals this one's barriers until its last step.
  } else {
    wgmma::take_registers();
    consume(shared, group, c, n, Order{});
    cluster::arrive_relaxed();
  }
}

/// Down and across bands of eight rows. The tiles in progress then form a near square, and so need
/// few rows of A and of B between them, which the L2 can supply.
struct InBands {
  __device__ tma::Corner operator()(int i, int side) const {
    constexpr int kBand = 8;
    const int band = i / (kBand * side), in_band = i % (kBand * side);
    const int height = min(kBand, side - band * kBand), column = in_band / height;
    return {band * kBand + in_band % height, band % 2 ? side - 1 - column : column};
  }
};

template <class Order>
void run(Problem& p) {
  launch::require(launch::kWgmma, matmul_persistent<Order>);
  // As few clusters as take the same number of rounds, since the card is limited by its power.
  const unsigned side = gpuwhy::blocks_for(p.n, kSide);
  const unsigned rounds = gpuwhy::blocks_for(side * side, gpuwhy::multiprocessors() / kCluster);
  const unsigned blocks = kCluster * gpuwhy::blocks_for(side * side, rounds);
  launch::queue(matmul_persistent<Order>, {blocks, kBlock, sizeof(Shared), kCluster},
                tma::map_of(p.a.device(), p.n, p.n, Stages::kRows),
                tma::map_of(p.b.device(), p.n, p.n, kSide / kCluster),
                tma::map_of(p.c.device(), p.n, p.n, 16), p.n);
}

}  // namespace matmul_bf16::persistent
