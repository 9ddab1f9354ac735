// Two changes from `register-tiled`. A thread keeps 16 x 8 sums, so that fewer of its instructions
// are loads; and it reads each step's operands a step ahead, across the barrier too.
#include "problem.cuh"

namespace matmul {
namespace {

constexpr int kBlock = 128;
constexpr int kSide = 128;               // Of a block's tile of C.
constexpr int kDepth = 8;                // Columns of A, and rows of B, in a stage.
constexpr int kRows = 16, kColumns = 8;  // Of a thread's sums, in squares of 4 x 4.
constexpr int kDown = 4, kAcross = 8;    // How a warp's lanes lie over its quarter of the tile.
constexpr int kQuads = kSide * kDepth / 4 / kBlock;  // That a thread brings of each matrix.

__device__ __forceinline__ float4 read_quad(const float* first) {
  return *reinterpret_cast<const float4*>(first);
}
__device__ __forceinline__ void write_quad(float* first, float4 quad) {
  *reinterpret_cast<float4*>(first) = quad;
}

__global__ void __launch_bounds__(kBlock, 2)
    matmul_tuned(const float* __restrict__ a, const float* __restrict__ b, float* __restrict__ c,
                 int n) {
  // A is held transposed, and its padding keeps the transposing stores in different banks.
  __shared__ __align__(16) float tile_a[2][kDepth][kSide + 4];
  __shared__ __align__(16) float tile_b[2][kDepth][kSide];
  const int tid = threadIdx.x, lane = tid % 32, warp = tid / 32;
  const int top = blockIdx.y * kSide, left = blockIdx.x * kSide;
  // Neighbouring lanes share their operands from B, which halves the passes of a 16-byte read.
  const int y = warp / 2 * kRows * kDown + (lane / (2 * kAcross) * 2 + lane % 2) * 4;
  const int x = warp % 2 * kColumns * kAcross + lane / 2 % kAcross * 4;

  // Rows and columns beyond the edge repeat the last; their sums are never stored.
  constexpr int kRowStep = kSide / kQuads, kDepthStep = kDepth / kQuads;
  const int a_k = tid % 2 * 4, a_row = tid / 2, b_k = tid / 32, b_column = tid % 32 * 4;
  const float* from_a[kQuads];
  for (int q = 0; q < kQuads; ++q) from_a[q] = a + min(top + a_row + q * kRowStep, n - 1) * n + a_k;
  const float* from_b = b + b_k * n + min(left + b_column, n - 4);

  float4 next_a[kQuads], next_b[kQuads];
  const auto fetch = [&](int first) {
    for (int q = 0; q < kQuads; ++q)
      next_a[q] = first + a_k < n ? read_quad(from_a[q] + first) : float4{};
    for (int q = 0; q < kQuads; ++q) {
      const int k = first + q * kDepthStep;
      next_b[q] = k + b_k < n ? read_quad(from_b + k * n) : float4{};
    }
  };
  const auto share = [&](int stage) {
    for (int q = 0; q < kQuads; ++q) {
      tile_a[stage][a_k][a_row + q * kRowStep] = next_a[q].x;
      tile_a[stage][a_k + 1][a_row + q * kRowStep] = next_a[q].y;
      tile_a[stage][a_k + 2][a_row + q * kRowStep] = next_a[q].z;
      tile_a[stage][a_k + 3][a_row + q * kRowStep] = next_a[q].w;
    }
    for (int q = 0; q < kQuads; ++q)
      write_quad(&tile_b[stage][b_k + q * kDepthStep][b_column], next_b[q]);
    __syncthreads();
  };
  __align__(16) float of_a[2][kRows], of_b[2][kColumns];
  const auto read_operands = [&](int stage, int k) {
    for (int i = 0; i < kRows; i += 4)
      write_quad(&of_a[k % 2][i], read_quad(&tile_a[stage][k][y + i * kDown]));
    for (int j = 0; j < kColumns; j += 4)
      write_quad(&of_b[k % 2][j], read_quad(&tile_b[stage][k][x + j * kAcross]));
  };

  float sum[kRows][kColumns] = {};
  fetch(0);
  share(0);
  read_operands(0, 0);
#pragma unroll 1
  for (int first = 0, stage = 0; first < n; first += kDepth, stage ^= 1) {
    fetch(first + kDepth);
#pragma unroll
    for (int k = 0; k < kDepth; ++k) {
      if (k + 1 < kDepth) {
        read_operands(stage, k + 1);
      } else {
        share(stage ^ 1);
        read_operands(stage ^ 1, 0);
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
  }
#pragma unroll
  for (int i = 0; i < kRows; ++i) {
    for (int j = 0; j < kColumns; j += 4) {
      const int row = top + y + i / 4 * 4 * kDown + i % 4, column = left + x + j * kAcross;
      if (row >= n || column >= n) continue;
      write_quad(c + row * n + column, {sum[i][j], sum[i][j + 1], sum[i][j + 2], sum[i][j + 3]});
    }
  }
}

void run(Problem& p) { p.launch(matmul_tuned, {kSide, kSide}, kBlock); }

const gpuwhy::Variant<Problem> kVariant{
    {.name = "tuned", .idea = "16 x 8 outputs a thread, with operands read a step ahead."}, run};

}  // namespace
}  // namespace matmul
