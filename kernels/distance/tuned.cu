// Two changes from `tiled`. Blocks that run together take the same columns, which DRAM then gives
// once; and a thread has twenty loads in flight, each for twenty queries.
#include "problem.cuh"

namespace distance {
namespace {

constexpr int kQueries = 20;
constexpr int kLoads = 20;
constexpr int kBlock = 128;

__global__ void __launch_bounds__(kBlock, 4)
    distance_tuned(const double* __restrict__ query, const double* __restrict__ ref,
                   double* __restrict__ out, Shape s) {
  const int x = blockIdx.y * kBlock + threadIdx.x, y = blockIdx.x * kQueries;
  if (x >= s.columns) return;
  double mine[kQueries], sum[kQueries] = {};
  for (int q = 0; q < kQueries; ++q) mine[q] = query[min(y + q, s.queries - 1)];
  const double* next = ref + x;
#pragma unroll kLoads
  for (int i = 0; i < s.depth; ++i, next += s.columns) {
    const double value = *next;
    for (int q = 0; q < kQueries; ++q) sum[q] += fabs(mine[q] - value);
  }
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
    {.name = "tuned", .idea = "Twenty queries a thread, in doubles, with many loads in flight."},
    run};

}  // namespace
}  // namespace distance
