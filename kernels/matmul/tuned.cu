// Three changes from `register-tiled`. A thread keeps 16 x 8 sums, so that fewer of its
// instructions are loads; cp.async brings the tiles two stages ahead; and each step's operands are
// read a step ahead, across the barrier too.
#include "../async_copy.cuh"
#include "problem.cuh"

namespace matmul {
namespace {

constexpr int kBlock = 128;
constexpr int kSide = 128;               // Of a block's tile of C.
constexpr int kDepth = 8;                // Columns of A, and rows of B, in a stage.
constexpr int kRows = 16, kColumns = 8;  // Of a thread's sums, in squares of 4 x 4.
constexpr int kDown = 4, kAcross = 8;    // How a warp's lanes lie over its quarter of the tile.
constexpr int kStages = 3;

__device__ __forceinline__ float4 read_quad(const float* first) {
  return *reinterpret_cast<const float4*>(first);
}
__device__ __forceinline__ void write_quad(float* first, float4 quad) {
  *reinterpret_cast<float4*>(first) = quad;
}

// A is held transposed, and its padding keeps the transposing stores in different banks.
struct Stage {
  float a[kDepth][kSide + 4], b[kDepth][kSide];
};

__global__ void __launch_bounds__(kBlock, 2)
    matmul_tuned(const float* __restrict__ a, const float* __restrict__ b, float* __restrict__ c,
                 int n) {
  auto& stages = launch::shared<Stage[kStages]>();
  const int tid = threadIdx.x, lane = tid % 32, warp = tid / 32;
  const int top = blockIdx.y * kSide, left = blockIdx.x * kSide;
  // Neighbouring lanes share their operands from B, which halves the passes of a 16-byte read.
  const int y = warp / 2 * kRows * kDown + (lane / (2 * kAcross) * 2 + lane % 2) * 4;
  const int x = warp % 2 * kColumns * kAcross + lane / 2 % kAcross * 4;

  // Rows and columns beyond the edge repeat the last; their sums are never stored.
  constexpr int kRowStep = kBlock / kDepth, kDepthStep = kBlock / (kSide / 4);
  const int a_k = tid % kDepth, a_row = tid / kDepth, b_k = tid / 32, b_column = tid % 32 * 4;
  const float* from_a[kSide / kRowStep];
  for (int q = 0; q < kSide / kRowStep; ++q)
    from_a[q] = a + min(top + a_row + q * kRowStep, n - 1) * n + a_k;
  const float* from_b = b + b_k * n + min(left + b_column, n - 4);

  const auto fetch = [&](int first, int stage) {
#pragma unroll
    for (int q = 0; q < kSide / kRowStep; ++q)
      copy_async(&stages[stage].a[a_k][a_row + q * kRowStep], from_a[q] + first, first + a_k < n);
#pragma unroll
    for (int k = 0; k < kDepth; k += kDepthStep) {
      copy_async(reinterpret_cast<float4*>(&stages[stage].b[b_k + k][b_column]),
                 reinterpret_cast<const float4*>(from_b + (first + k) * n), first + k + b_k < n);
    }
    __pipeline_commit();
  };
  const auto await_next = [] {
    __pipeline_wait_prior(1);
    __syncthreads();
  };
  __align__(16) float of_a[2][kRows], of_b[2][kColumns];
  const auto read_operands = [&](int stage, int k) {
    for (int i = 0; i < kRows; i += 4)
      write_quad(&of_a[k % 2][i], read_quad(&stages[stage].a[k][y + i * kDown]));
    for (int j = 0; j < kColumns; j += 4)
      write_quad(&of_b[k % 2][j], read_quad(&stages[stage].b[k][x + j * kAcross]));
  };

  float sum[kRows][kColumns] = {};
  fetch(0, 0);
  fetch(kDepth, 1);
  await_next();
  read_operands(0, 0);
#pragma unroll 1
  for (int first = 0, stage = 0; first < n; first += kDepth) {
    const int next = stage + 1 == kStages ? 0 : stage + 1;
    fetch(first + 2 * kDepth, stage == 0 ? kStages - 1 : stage - 1);
#pragma unroll
    for (int k = 0; k < kDepth; ++k) {
      if (k + 1 < kDepth) {
        read_operands(stage, k + 1);
      } else {
        await_next();
        read_operands(next, 0);
      }
      // Back and forth, so that each multiply-add shares an operand with the one before.
#pragma unroll
      for (int i = 0; i < kRows; ++i) {
        for (int step = 0; step < kColumns; ++step) {
          const int j = i % 2 ? kColumns - 1 - step : step;
          sum[i][j] += of_a[k % 2][i] * of_b[k % 2][j];
        }
      }
    }
    stage = next;
  }
  // One float at a time, in assembly so that the stores are not joined. A 16-byte store needs four
  // registers in a row, which puts many sums in the same register bank as their operands: 8%
  // slower.
#pragma unroll
  for (int i = 0; i < kRows; ++i) {
    for (int j = 0; j < kColumns; j += 4) {
      const int row = top + y + i / 4 * 4 * kDown + i % 4, column = left + x + j * kAcross;
      if (row >= n || column >= n) continue;
      for (int e = 0; e < 4; ++e)
        asm volatile("st.global.f32 [%0], %1;" ::"l"(c + row * n + column + e), "f"(sum[i][j + e]));
    }
  }
}

void run(Problem& p) {
  const unsigned tiles = gpuwhy::blocks_for(p.n, kSide);
  launch::queue(matmul_tuned, {{tiles, tiles}, kBlock, kStages * sizeof(Stage)}, p.a.device(),
                p.b.device(), p.c.device(), p.n);
}

const gpuwhy::Variant<Problem> kVariant{
    {.name = "tuned", .idea = "16 x 8 outputs a thread, with tiles and operands fetched ahead."},
    run};

}  // namespace
}  // namespace matmul
