// One change from `pipelined`: each warpgroup keeps its 128 sums a thread in two parts, under a
// limit of 128 registers. Sums are spilled between products, and so each product must end before
// the next.
#include "pipeline.cuh"

namespace matmul_bf16 {
namespace {

using Stages = Ring<256, 128, 4>;
constexpr int kConsumers = 2;

__global__ void __maxnreg__(128)
    matmul_spilled(const __grid_constant__ CUtensorMap a, const __grid_constant__ CUtensorMap b,
                   bf16* c, int n) {
  multiply_pipelined<Stages, kConsumers>(a, b, c, n);
}

void run(Problem& p) { launch_pipelined<Stages>(matmul_spilled, kConsumers, p); }

const gpuwhy::Variant<Problem> kVariant{
    {.name = "spilled",
     .idea = "The pipeline, with too few registers for its sums.",
     .flaws = {{"local-memory", "pipelined"}}},
    run};

}  // namespace
}  // namespace matmul_bf16
