// One change from `mma-global`: the warps share tiles in shared memory. cp.async brings them two
// steps ahead, and ldmatrix reads the fragments. This is as far as a card before Hopper goes.
#include "../async_copy.cuh"
#include "problem.cuh"

namespace matmul_bf16 {
namespace {

constexpr int kSide = 128, kDepth = 64, kStages = 3, kBlock = 128, kWarpSide = 64;

/// Rows of eight 16-byte pieces. Piece p of row r lies at p ^ (r % 8), against bank conflicts.
using Tile = uint4[kSide][8];
struct Stage {
  Tile a, b;
};

/// A thread's share of the copies of one matrix: the same piece of every sixteenth row.
class Copier {
 public:
  __device__ Copier(const bf16* matrix, int top, int n) : n_{n} {
    for (int i = 0; i < kPieces; ++i)
      rows_[i] = reinterpret_cast<const uint4*>(&matrix[min(top + row(i), n - 1) * n]) + piece();
  }
  __device__ void start(Tile& tile, int step) const {
    const bool is_inside = step * kDepth + 8 * piece() < n_;
    uint4* first = &tile[row(0)][piece() ^ (row(0) % 8)];
#pragma unroll
    for (int i = 0; i < kPieces; ++i)
      copy_async(first + i * kBlock, rows_[i] + 8 * step, is_inside);
  }

 private:
  static constexpr int kPieces = kSide * 8 / kBlock;
  __device__ static int row(int i) { return i * kBlock / 8 + threadIdx.x / 8; }
  __device__ static int piece() { return threadIdx.x % 8; }

  const uint4* rows_[kPieces];
  int n_;
};

/// Four squares of 8 x 8: rows 0 to 7 and 8 to 15 of one piece, and then of the next.
__device__ uint4 read_fragment(const Tile& tile, int top, int piece) {
  const unsigned row = threadIdx.x % 16, own = piece + threadIdx.x / 16 % 2;
  uint4 fragment;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(fragment.x), "=r"(fragment.y), "=r"(fragment.z), "=r"(fragment.w)
               : "r"(launch::shared_address(&tile[top + row][own ^ (row % 8)])));
  return fragment;
}

__global__ void __launch_bounds__(kBlock, 2)
    matmul_mma_shared(const bf16* a, const bf16* b, bf16* c, int n) {
  if (launch::kTarget < 80) return;
  auto& stages = launch::shared<Stage[kStages]>();
  const int top = blockIdx.y * kSide, left = blockIdx.x * kSide;
  const int y = threadIdx.x / 64 * kWarpSide, x = threadIdx.x / 32 % 2 * kWarpSide;
  const Copier of_a{a, top, n}, of_b{b, left, n};
  const auto fetch = [&](unsigned step) {
    of_a.start(stages[step % kStages].a, step);
    of_b.start(stages[step % kStages].b, step);
    __pipeline_commit();
  };
  float sums[4][32] = {};
  fetch(0);
  fetch(1);
  for (unsigned step = 0; static_cast<int>(step) * kDepth < n; ++step) {
    __pipeline_wait_prior(1);
    __syncthreads();
    fetch(step + 2);
    const Stage& stage = stages[step % kStages];
#pragma unroll
    for (int piece = 0; piece < 8; piece += 2) {
      uint4 rows[4], columns[4];
      for (int i = 0; i < 4; ++i) {
        rows[i] = read_fragment(stage.a, y + 16 * i, piece);
        columns[i] = read_fragment(stage.b, x + 16 * i, piece);
      }
      for (int i = 0; i < 4; ++i) {
        for (int j = 0; j < 4; ++j) {
          mma(&sums[i][8 * j], rows[i], {columns[j].x, columns[j].z});
          mma(&sums[i][8 * j + 4], rows[i], {columns[j].y, columns[j].w});
        }
      }
    }
  }
  __pipeline_wait_prior(0);
#pragma unroll
  for (int i = 0; i < 4; ++i) store_sums(sums[i], c, top + y + 16 * i, left + x, n);
}

void run(Problem& p) {
  launch::require(launch::kBf16Mma, matmul_mma_shared);
  const unsigned tiles = gpuwhy::blocks_for(p.n, kSide);
  launch::queue(matmul_mma_shared, {{tiles, tiles}, kBlock, kStages * sizeof(Stage)}, p.a.device(),
                p.b.device(), p.c.device(), p.n);
}

const gpuwhy::Variant<Problem> kVariant{
    {.name = "mma-shared",
     .idea = "mma.sync, on shared tiles that cp.async brings ahead of time.",
     .flaws = {{"tensor-cores-unused", "tuned"}}},
    run};

}  // namespace
}  // namespace matmul_bf16
