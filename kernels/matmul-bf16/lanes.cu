// A good FP32 kernel, given bf16: tiles in shared memory, and 8 x 8 sums in each thread's
// registers.
#include "problem.cuh"

namespace matmul_bf16 {
namespace {

constexpr int kSide = 128, kDepth = 16, kBlock = 256;

__device__ void write_column(float (*tile)[kSide + 4], int first, int x, uint4 eight) {
  const unsigned pairs[] = {eight.x, eight.y, eight.z, eight.w};
  for (int i = 0; i < 4; ++i) {
    const float2 pair = unpack_bf16(pairs[i]);
    tile[first + 2 * i][x] = pair.x;
    tile[first + 2 * i + 1][x] = pair.y;
  }
}

__global__ void __launch_bounds__(kBlock, 2)
    matmul_lanes(const bf16* __restrict__ a, const bf16* __restrict__ b, bf16* __restrict__ c,
                 int n) {
  __shared__ __align__(16) float tile_a[kDepth][kSide + 4], tile_b[kDepth][kSide + 4];
  const int top = blockIdx.y * kSide, left = blockIdx.x * kSide;
  const int row = threadIdx.x / 2, k_in_tile = threadIdx.x % 2 * 8;
  const int y = threadIdx.x / 16 * 4, x = threadIdx.x % 16 * 4;
  float sums[8][8] = {};
  uint4 next_a = load_eight(a, top + row, k_in_tile, n),
        next_b = load_eight(b, left + row, k_in_tile, n);
  for (int first = 0; first < n; first += kDepth) {
    write_column(tile_a, k_in_tile, row, next_a);
    write_column(tile_b, k_in_tile, row, next_b);
    __syncthreads();
    next_a = load_eight(a, top + row, first + kDepth + k_in_tile, n);
    next_b = load_eight(b, left + row, first + kDepth + k_in_tile, n);
#pragma unroll
    for (int k = 0; k < kDepth; ++k) {
      for (int i = 0; i < 8; ++i) {
        for (int j = 0; j < 8; ++j)
          sums[i][j] += tile_a[k][y + i / 4 * 64 + i % 4] * tile_b[k][x + j / 4 * 64 + j % 4];
      }
    }
    __syncthreads();
  }
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    for (int j = 0; j < 8; j += 4) {
      const int c_row = top + y + i / 4 * 64 + i % 4, column = left + x + j * 16;
      if (c_row >= n || column >= n) continue;
      *reinterpret_cast<uint2*>(&c[c_row * n + column]) = {
          pack_bf16(sums[i][j], sums[i][j + 1]), pack_bf16(sums[i][j + 2], sums[i][j + 3])};
    }
  }
}

void run(Problem& p) {
  const unsigned tiles = gpuwhy::blocks_for(p.n, kSide);
  matmul_lanes<<<dim3{tiles, tiles}, kBlock>>>(p.a.device(), p.b.device(), p.c.device(), p.n);
}

const gpuwhy::Variant<Problem> kVariant{{.name = "lanes",
                                         .idea = "Register tiles on the FP32 lanes.",
                                         .flaws = {{"tensor-cores-unused", "tuned"}}},
                                        run};

}  // namespace
}  // namespace matmul_bf16
