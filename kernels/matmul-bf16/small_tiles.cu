// One change from `pipelined`: tiles of 64 x 64. Each byte that is loaded then serves 32 FLOPs,
// where it served 85.
#include "pipeline.cuh"

namespace matmul_bf16 {
namespace {

using Stages = Ring<64, 64, 4>;
constexpr int kConsumers = 1;

__global__ void matmul_small_tiles(const __grid_constant__ CUtensorMap a,
                                   const __grid_constant__ CUtensorMap b, bf16* c, int n) {
  multiply_pipelined<Stages, kConsumers>(a, b, c, n);
}

void run(Problem& p) { launch_pipelined<Stages>(matmul_small_tiles, kConsumers, p); }

const gpuwhy::Variant<Problem> kVariant{{.name = "small-tiles",
                                         .idea = "The pipeline, with tiles of 64 x 64.",
                                         .flaws = {{"repeated-loads", "pipelined"}}},
                                        run};

}  // namespace
}  // namespace matmul_bf16
