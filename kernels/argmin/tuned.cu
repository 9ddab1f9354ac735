// A thread meets its values in rising order of index, so a strict comparison keeps the first of a
// tie. The block that finishes last picks among the others' candidates, which saves a launch.
#include "problem.cuh"

namespace argmin {
namespace {

constexpr int kBlocksPerSm = 4;
constexpr int kLoads = 4;  // Of 16 bytes, that a thread has in flight.

// The last block wraps it round to zero. Two searches at once would each need their own.
__device__ unsigned finished_blocks;

__global__ void __launch_bounds__(kBlock)
    argmin_tuned(const float* __restrict__ in, Candidate* found, std::int64_t* index, int n) {
  const int tid = threadIdx.x, first = blockIdx.x * kBlock + tid;
  const auto* quads = reinterpret_cast<const float4*>(in);
  const float4 beyond{INFINITY, INFINITY, INFINITY, INFINITY};
  Candidate best = nothing();
  for (int i = blockIdx.x * kLoads * kBlock + tid; i < n / 4; i += gridDim.x * kLoads * kBlock) {
    float4 loaded[kLoads];
    for (int k = 0; k < kLoads; ++k)
      loaded[k] = i + k * kBlock < n / 4 ? __ldcs(quads + i + k * kBlock) : beyond;
    for (int k = 0; k < kLoads; ++k) {
      const int at = 4 * (i + k * kBlock);
      if (loaded[k].x < best.value) best = {loaded[k].x, at};
      if (loaded[k].y < best.value) best = {loaded[k].y, at + 1};
      if (loaded[k].z < best.value) best = {loaded[k].z, at + 2};
      if (loaded[k].w < best.value) best = {loaded[k].w, at + 3};
    }
  }
  if (first < n % 4) best = lesser(best, {in[n - 1 - first], n - 1 - first});
  best = block_least(best);

  bool is_last = false;
  if (tid == 0) {
    found[blockIdx.x] = best;
    __threadfence();
    is_last = atomicInc(&finished_blocks, gridDim.x - 1) == gridDim.x - 1;
  }
  if (!__syncthreads_or(is_last)) return;
  best = nothing();
#pragma unroll 4
  for (int block = tid; block < gridDim.x; block += kBlock)
    best = lesser(best, {__ldcg(&found[block].value), __ldcg(&found[block].index)});
  best = block_least(best);
  if (tid == 0) *index = best.index;
}

void run(Problem& p) {
  const unsigned enough = kBlocksPerSm * gpuwhy::multiprocessors();
  const unsigned blocks = std::min(enough, gpuwhy::blocks_for(p.n, 4 * kLoads * kBlock));
  argmin_tuned<<<blocks, kBlock>>>(p.values.device(), p.scratch.get<Candidate>(blocks),
                                   p.index.device(), p.n);
}

const gpuwhy::Variant<Problem> kVariant{
    {.name = "tuned",
     .idea = "Each thread makes many 16-byte loads; the tree runs once, in registers."},
    run};

}  // namespace
}  // namespace argmin
