// Two changes from `tiled`. Blocks that run together take the same columns, which DRAM then gives
// once; and each value is loaded sixteen steps before it is needed.
#include "problem.cuh"

namespace distance {
namespace {

constexpr int kQueries = 16;
constexpr int kAhead = 16;
constexpr int kBlock = 128;

__global__ void __launch_bounds__(kBlock, 4)
    distance_tuned(const double* __restrict__ query, const double* __restrict__ ref,
                   double* __restrict__ out, Shape s) {
  const int x = blockIdx.y * kBlock + threadIdx.x, y = blockIdx.x * kQueries;
  if (x >= s.columns) return;
  double mine[kQueries], sum[kQueries] = {};
  for (int q = 0; q < kQueries; ++q) mine[q] = query[min(y + q, s.queries - 1)];
  const auto add = [&](double value) {
    for (int q = 0; q < kQueries; ++q) sum[q] += fabs(mine[q] - value);
  };

  int i = 0;
  if (s.depth >= kAhead) {
    const double* batch = ref + x;
    double ahead[kAhead];
    for (int k = 0; k < kAhead; ++k) ahead[k] = batch[k * s.columns];
#pragma unroll 1
    for (; i + kAhead <= s.depth; i += kAhead) {
      if (i + 2 * kAhead <= s.depth) batch += kAhead * s.columns;  // The last is loaded twice.
#pragma unroll
      for (int k = 0; k < kAhead; ++k) {
        const double value = ahead[k];
        ahead[k] = batch[k * s.columns];
        add(value);
      }
    }
  }
  for (; i < s.depth; ++i) add(ref[i * s.columns + x]);
  for (int q = 0; q < kQueries; ++q) {
    if (y + q < s.queries) out[(y + q) * s.columns + x] = sum[q];
  }
}

void run(Problem<double>& p) {
  const dim3 grid{gpuwhy::blocks_for(p.shape.queries, kQueries),
                  gpuwhy::blocks_for(p.shape.columns, kBlock)};
  distance_tuned<<<grid, kBlock>>>(p.query.device(), p.ref.device(), p.out.device(), p.shape);
}

const gpuwhy::Variant<Problem<double>> kVariant{
    {.name = "tuned", .idea = "Sixteen queries a thread, in doubles, with loads made ahead."}, run};

}  // namespace
}  // namespace distance
