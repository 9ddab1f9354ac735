// A kernel for each row's scale, and one to apply it. Each is at the limit of DRAM, and the matrix
// is read twice.
#include "problem.cuh"

namespace rmsnorm {
namespace {

constexpr int kBlock = 256;

__global__ void row_scale(const uint4* __restrict__ in, float* __restrict__ scales, int vectors) {
  float sum = 0;
#pragma unroll 4
  for (int i = threadIdx.x; i < vectors; i += kBlock) sum += squares(in[blockIdx.x * vectors + i]);
  sum = rows::reduce<kBlock>({sum, 0}, rows::Sums{}).x;
  if (threadIdx.x == 0) scales[blockIdx.x] = scale_of(sum, vectors);
}

__global__ void apply_scale(const uint4* __restrict__ in, const float* __restrict__ scales,
                            const uint4* __restrict__ weights, uint4* __restrict__ out,
                            int vectors) {
  const float scale = scales[blockIdx.x];
#pragma unroll 4
  for (int i = threadIdx.x; i < vectors; i += kBlock)
    out[blockIdx.x * vectors + i] = scaled(in[blockIdx.x * vectors + i], scale, weights[i]);
}

void run(Problem& p) {
  float* scales = p.scratch.get<float>(p.height);
  row_scale<<<p.height, kBlock>>>(p.from(), scales, p.vectors());
  apply_scale<<<p.height, kBlock>>>(p.from(), scales, p.weight_vectors(), p.to(), p.vectors());
}

const gpuwhy::Variant<Problem> kVariant{{.name = "separate",
                                         .idea = "A kernel for each pass.",
                                         .flaws = {{"unfused-kernels", "fused"}}},
                                        run};

}  // namespace
}  // namespace rmsnorm
