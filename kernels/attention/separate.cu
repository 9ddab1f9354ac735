// Attention as its formula reads: cuBLAS writes all the scores, a kernel turns them into weights,
// and cuBLAS reads those. There are 32 times as many scores as results.
#include "../cublas.hpp"
#include "../rows.cuh"
#include "problem.cuh"

namespace attention {
namespace {

constexpr int kBlock = 128;

/// A block takes a row, in place. It reads the row twice, but only once from DRAM.
__global__ void causal_softmax(uint4* scores, int vectors) {
  const int query = blockIdx.x, needed = query / 8 + 1;
  uint4* row = scores + (std::size_t{blockIdx.y} * gridDim.x + query) * vectors;
  float largest = -1e30F, sum = 0;
  for (int i = threadIdx.x; i < needed; i += kBlock) {
    const rows::Eight eight{row[i]};
    const float before = largest;
    for (int j = 0; j < 8; ++j)
      largest = 8 * i + j <= query ? fmaxf(largest, eight.values[j]) : largest;
    sum *= fast_exp2(before - largest);
    for (int j = 0; j < 8; ++j)
      sum += 8 * i + j <= query ? fast_exp2(eight.values[j] - largest) : 0;
  }
  const float2 whole = rows::reduce<kBlock>({largest, sum}, rows::SumsOfPowers{});
  const float shift = whole.x + __log2f(whole.y);
  for (int i = threadIdx.x; i < vectors; i += kBlock) {
    const auto weight = [&](float score, int j) {
      return 8 * i + j <= query ? fast_exp2(score - shift) : 0;
    };
    row[i] = i < needed ? rows::Eight{row[i]}.packed(weight) : uint4{};
  }
}

void run(Problem& p) {
  const int n = p.length, padded = (n + 7) / 8 * 8;
  const long long head = 1LL * n * kHeadSize, of_head = 1LL * n * padded;
  bf16* scores = p.scratch.get<bf16>(p.heads * of_head);
  // With log2(e) in the scale, the softmax needs only powers of two.
  cublas::multiply({CUDA_R_16BF, n, n, kHeadSize, p.heads, kScale * kLog2E},
                   {p.q.device(), kHeadSize, false, head}, {p.k.device(), kHeadSize, true, head},
                   scores, padded);
  causal_softmax<<<dim3(n, p.heads), kBlock>>>(reinterpret_cast<uint4*>(scores), padded / 8);
  cublas::multiply({CUDA_R_16BF, n, kHeadSize, n, p.heads}, {scores, padded, false, of_head},
                   {p.v.device(), kHeadSize, false, head}, p.out.device(), kHeadSize);
}

const gpuwhy::Variant<Problem> kVariant{
    {.name = "separate",
     .idea = "Two products and a softmax, with the scores in DRAM between them."},
    run};

}  // namespace
}  // namespace attention
