// As a framework does it without a fused operator: a kernel for the maximum, one for the sum of the
// exponentials, and one to scale. Each is at the limit of DRAM, and the matrix is read three times.
#include "problem.cuh"

namespace softmax {
namespace {

constexpr int kBlock = 256;

__global__ void row_maximum(const uint4* __restrict__ in, float* __restrict__ maxima, int vectors) {
  float largest = -INFINITY;
#pragma unroll 4
  for (int i = threadIdx.x; i < vectors; i += kBlock) {
    for (const float value : rows::Eight{in[blockIdx.x * vectors + i]}.values)
      largest = fmaxf(largest, value);
  }
  const auto larger = [](float2 a, float2 b) { return float2{fmaxf(a.x, b.x), 0}; };
  largest = rows::reduce<kBlock>({largest, 0}, larger).x;
  if (threadIdx.x == 0) maxima[blockIdx.x] = largest;
}

__global__ void row_sum(const uint4* __restrict__ in, const float* __restrict__ maxima,
                        float* __restrict__ sums, int vectors) {
  const float shift = -kLog2E * maxima[blockIdx.x];
  float sum = 0;
#pragma unroll 4
  for (int i = threadIdx.x; i < vectors; i += kBlock) {
    for (const float value : rows::Eight{in[blockIdx.x * vectors + i]}.values)
      sum += fast_exp2(kLog2E * value + shift);
  }
  sum = rows::reduce<kBlock>({sum, 0}, rows::Sums{}).x;
  if (threadIdx.x == 0) sums[blockIdx.x] = sum;
}

__global__ void scale_row(const uint4* __restrict__ in, const float* __restrict__ maxima,
                          const float* __restrict__ sums, uint4* __restrict__ out, int vectors) {
  const float shift = -kLog2E * maxima[blockIdx.x], scale = __fdividef(1, sums[blockIdx.x]);
#pragma unroll 4
  for (int i = threadIdx.x; i < vectors; i += kBlock) {
    out[blockIdx.x * vectors + i] = rows::Eight{in[blockIdx.x * vectors + i]}.packed(
        [&](float value, int) { return scale * fast_exp2(kLog2E * value + shift); });
  }
}

void run(Problem& p) {
  float *maxima = p.scratch.get<float>(p.height), *sums = p.scratch.get<float>(p.height, 1);
  row_maximum<<<p.height, kBlock>>>(p.from(), maxima, p.vectors());
  row_sum<<<p.height, kBlock>>>(p.from(), maxima, sums, p.vectors());
  scale_row<<<p.height, kBlock>>>(p.from(), maxima, sums, p.to(), p.vectors());
}

const gpuwhy::Variant<Problem> kVariant{{.name = "separate",
                                         .idea = "A kernel for each pass.",
                                         .flaws = {{"unfused-kernels", "fused"}}},
                                        run};

}  // namespace
}  // namespace softmax
