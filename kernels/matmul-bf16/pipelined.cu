// One change from `wgmma`: a producer warp keeps four stages of tiles on their way.
#include "pipeline.cuh"

namespace matmul_bf16 {
namespace {

using Stages = Ring<128, 256, 4>;
constexpr int kConsumers = 2;

__global__ void matmul_pipelined(const __grid_constant__ CUtensorMap a,
                                 const __grid_constant__ CUtensorMap b, bf16* c, int n) {
  multiply_pipelined<Stages, kConsumers>(a, b, c, n);
}

void run(Problem& p) { launch_pipelined<Stages>(matmul_pipelined, kConsumers, p); }

const gpuwhy::Variant<Problem> kVariant{
    {.name = "pipelined", .idea = "A producer warp copies ahead of two consumer warpgroups."}, run};

}  // namespace
}  // namespace matmul_bf16
