// Two changes from `grid-stride`. A block reads whole tiles, so that DRAM sees longer runs; and the
// block that finishes last adds up the partial sums, which saves the second launch.
#include <algorithm>

#include "problem.cuh"

namespace reduction {
namespace {

constexpr int kBlocksPerSm = 8;
constexpr int kLoads = 4;  // Of 16 bytes, that a thread has in flight.

// The last block wraps it round to zero. Two sums at once would each need their own.
__device__ unsigned finished_blocks;

__global__ void __launch_bounds__(kBlock)
    sum_one_pass(const float* __restrict__ in, float* partials, float* sum, int n) {
  const int tid = threadIdx.x, first = blockIdx.x * kBlock + tid;
  const auto* quads = reinterpret_cast<const float4*>(in);
  float total = first < n % 4 ? in[n - 1 - first] : 0.0f;
  for (int i = blockIdx.x * kLoads * kBlock + tid; i < n / 4; i += gridDim.x * kLoads * kBlock) {
    float4 loaded[kLoads];
    for (int k = 0; k < kLoads; ++k)
      loaded[k] = i + k * kBlock < n / 4 ? __ldcs(quads + i + k * kBlock) : float4{};
    for (const float4& quad : loaded) total += (quad.x + quad.y) + (quad.z + quad.w);
  }
  total = block_sum(total);

  bool is_last = false;
  if (tid == 0) {
    partials[blockIdx.x] = total;
    __threadfence();
    is_last = atomicInc(&finished_blocks, gridDim.x - 1) == gridDim.x - 1;
  }
  if (!__syncthreads_or(is_last)) return;
  total = 0;
#pragma unroll 8
  for (int block = tid; block < gridDim.x; block += kBlock) total += __ldcg(partials + block);
  total = block_sum(total);
  if (tid == 0) *sum = total;
}

void run(Problem& p) {
  const unsigned enough = kBlocksPerSm * gpuwhy::multiprocessors();
  const unsigned blocks = std::min(enough, gpuwhy::blocks_for(p.n, 4 * kLoads * kBlock));
  sum_one_pass<<<blocks, kBlock>>>(p.values.device(), p.scratch.get<float>(blocks), p.sum.device(),
                                   p.n);
}

const gpuwhy::Variant<Problem> kVariant{
    {.name = "one-pass", .idea = "The block that finishes last adds up the others' sums."}, run};

}  // namespace
}  // namespace reduction
