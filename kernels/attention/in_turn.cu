// One change from `fused`: no warp copies ahead. The block fetches each tile of keys and values
// when it needs them, and waits.
#include "fused.cuh"

namespace attention::fused {
namespace {

constexpr int kThreads = kConsumers * wgmma::kThreads;

__global__ void __launch_bounds__(kThreads, 1)
    attention_in_turn(const __grid_constant__ Maps maps) {
  if (!wgmma::kIsTarget) return;
  auto& shared = launch::shared<Shared>();
  const int tile = begin(shared);
  if (threadIdx.x == 0) fetch(shared.q, shared.of_q, 0, maps.q, tile);
  consume(shared, wgmma::warpgroup(), tile, maps.out, [&](int step) {
    __syncthreads();
    if (threadIdx.x == 0) fetch_step(shared, maps, tile, step);
    __syncwarp();
  });
}

void run(Problem& p) {
  attend(p.q.device(), p.k.device(), p.v.device(), p.out.device(), p.length, p.heads,
         attention_in_turn, kThreads);
}

const gpuwhy::Variant<Problem> kVariant{{.name = "in-turn",
                                         .idea = "The fused kernel, with no copies ahead of time.",
                                         .flaws = {{"no-pipelining", "fused"}}},
                                        run};

}  // namespace
}  // namespace attention::fused
