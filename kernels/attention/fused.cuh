// Attention with the scores kept in registers. A block takes 128 queries, and goes through the keys
// 128 at a time with a running maximum and sum. One warpgroup's softmax overlaps the other's
// products.
#pragma once

#include "../wgmma.cuh"
#include "problem.cuh"

namespace attention::fused {

constexpr int kTokens = 128, kConsumers = 2, kBlock = (kConsumers + 1) * wgmma::kThreads;
constexpr unsigned kStages = 2;
constexpr int kHalves = kHeadSize / tma::kColumns;

/// The vectors of 128 tokens.
struct Tokens {
  tma::Tile<kTokens> halves[kHalves];
};
struct Barriers {
  tma::Barrier full, free;
};
struct Shared {
  Tokens q, k[kStages], v[kStages];
  tma::Tile<16> results[4 * kConsumers][kHalves];
  Barriers of_q, of_k[kStages], of_v[kStages];
};

struct Maps {
  CUtensorMap q, k, v, out;
};

__device__ inline void fetch(Tokens& tokens, Barriers& barriers, int use, const CUtensorMap& map,
                             int tile) {
  barriers.free.wait(use - 1);
  barriers.full.arrive_and_expect(sizeof tokens);
  for (int half = 0; half < kHalves; ++half) {
    tma::load(&tokens.halves[half], map,
              {tile * kTokens, half * tma::kColumns, static_cast<int>(blockIdx.y)}, barriers.full);
  }
}

/// A thread holds parts of two rows. This is which of them its ith sum belongs to.
__device__ constexpr int row_of(int i) { return i / 2 % 2; }

template <class Combine>
__device__ float over_row(float value, Combine combine) {
  for (int offset : {1, 2}) value = combine(value, __shfl_xor_sync(~0u, value, offset));
  return value;
}

struct RunningSoftmax {
  /// Turns scores into weights, packed for the second product, and rescales the results so far.
  __device__ void add(float (&scores)[64], unsigned (&weights)[32], float (&results)[64]) {
    float now[2] = {largest[0], largest[1]}, kept[2];
#pragma unroll
    for (int i = 0; i < 64; ++i) now[row_of(i)] = fmaxf(now[row_of(i)], scores[i]);
    for (int row = 0; row < 2; ++row) {
      now[row] = over_row(now[row], [](float a, float b) { return fmaxf(a, b); });
      kept[row] = fast_exp2(kScale * kLog2E * (largest[row] - now[row]));
      largest[row] = now[row];
      now[row] *= kScale * kLog2E;
      total[row] *= kept[row];
    }
#pragma unroll
    for (int i = 0; i < 64; ++i) {
      scores[i] = fast_exp2(kScale * kLog2E * scores[i] - now[row_of(i)]);
      total[row_of(i)] += scores[i];
      results[i] *= kept[row_of(i)];
      if (i % 2 == 1) weights[i / 2] = pack_bf16(scores[i - 1], scores[i]);
    }
  }

  float largest[2] = {-INFINITY, -INFINITY}, total[2] = {};
};

template <class BeforeStep>
__device__ void consume(Shared& shared, int group, int tile, const CUtensorMap& out,
                        BeforeStep before_step) {
  const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
  const bool signals = threadIdx.x % wgmma::kThreads == 0;
  float results[64] = {}, scores[64];
  unsigned weights[32];
  RunningSoftmax softmax;
  shared.of_q.full.wait(0);
  // The first tile of keys is the one on the diagonal, where some keys come after their query.
  for (int step = 0; step <= tile; ++step) {
    const unsigned stage = step % kStages;
    before_step(step);
    shared.of_k[stage].full.wait(step / kStages);
    for (int half = 0; half < kHalves; ++half) {
      wgmma::multiply_tiles(scores, shared.q.halves[half].values[group * wgmma::kRows],
                            shared.k[stage].halves[half].values[0], half > 0);
    }
    wgmma::wait<0>();
    wgmma::pin(scores);
    if (signals) shared.of_k[stage].free.arrive();
    if (step == 0) {
#pragma unroll
      for (int i = 0; i < 64; ++i) {
        const int query = 16 * warp + lane / 4 + 8 * row_of(i),
                  key = i / 4 * 8 + lane % 4 * 2 + i % 2;
        if (key > query) scores[i] = -INFINITY;
      }
    }
    softmax.add(scores, weights, results);

    shared.of_v[stage].full.wait(step / kStages);
    const auto values =
        wgmma::describe(shared.v[stage].halves[0].values[0], sizeof(tma::Tile<kTokens>));
    wgmma::pin(results);
    wgmma::begin();
#pragma unroll
    for (int key = 0; key < kTokens; key += wgmma::kDepth)
      wgmma::multiply_registers(results, &weights[key / 4],
                                wgmma::advanced(values, key * tma::kColumns));
    wgmma::commit();
    wgmma::wait<0>();
    wgmma::pin(results);
    if (signals) shared.of_v[stage].free.arrive();
  }

  for (float& total : softmax.total)
    total = __fdividef(1, over_row(total, [](float a, float b) { return a + b; }));
#pragma unroll
  for (int i = 0; i < 64; i += 2) {
    const float scale = softmax.total[row_of(i)];
    weights[i / 2] = pack_bf16(scale * results[i], scale * results[i + 1]);
  }
#pragma unroll
  for (int half = 0; half < kHalves; ++half) {
    tma::write_rows(shared.results[warp][half], &weights[16 * half]);
    if (lane == 0) {
      tma::store(&shared.results[warp][half], out,
                 {tile * kTokens + 16 * warp, half * tma::kColumns, static_cast<int>(blockIdx.y)});
    }
  }
  tma::wait_for_stores<0>();
}

/// Starts the copies of the keys and values for one of a tile's steps.
__device__ inline void fetch_step(Shared& shared, const Maps& maps, int tile, int step) {
  const unsigned stage = step % kStages;
  fetch(shared.k[stage], shared.of_k[stage], step / kStages, maps.k, tile - step);
  fetch(shared.v[stage], shared.of_v[stage], step / kStages, maps.v, tile - step);
}

/// Sets up the barriers, and returns the block's tile of queries.
__device__ inline int begin(Shared& shared) {
  if (threadIdx.x == 0) {
    const auto init = [](Barriers& barriers) {
      barriers.full.init(1);
      barriers.free.init(kConsumers);
    };
    init(shared.of_q);
    for (Barriers& barriers : shared.of_k) init(barriers);
    for (Barriers& barriers : shared.of_v) init(barriers);
    tma::fence();
  }
  __syncthreads();
  return gridDim.x - 1 - blockIdx.x;  // The last queries have most to do, and go first.
}

static __global__ void __launch_bounds__(kBlock, 1)
    attention_fused(const __grid_constant__ Maps maps) {
  if (!wgmma::kIsTarget) return;
  auto& shared = launch::shared<Shared>();
  const int tile = begin(shared);
  if (const int group = wgmma::warpgroup(); group == kConsumers) {
    wgmma::give_registers();
    if (threadIdx.x % wgmma::kThreads != 0) return;
    fetch(shared.q, shared.of_q, 0, maps.q, tile);
    for (int step = 0; step <= tile; ++step) fetch_step(shared, maps, tile, step);
  } else {
    wgmma::take_registers();
    consume(shared, group, tile, maps.out, [](int) {});
  }
}

/// Each array holds `heads` matrices of `length` x 128.
inline void attend(const bf16* q, const bf16* k, const bf16* v, bf16* out, int length,
                   unsigned heads, void (*kernel)(Maps) = attention_fused,
                   unsigned threads = kBlock) {
  launch::require(launch::kWgmma, kernel);
  const auto map = [&](const bf16* values, unsigned rows) {
    return tma::map_of(values, length, kHeadSize, rows, heads);
  };
  launch::queue(kernel, {{gpuwhy::blocks_for(length, kTokens), heads}, threads, sizeof(Shared)},
                Maps{map(q, kTokens), map(k, kTokens), map(v, kTokens), map(out, 16)});
}

}  // namespace attention::fused
