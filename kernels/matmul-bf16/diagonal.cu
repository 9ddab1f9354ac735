// One change from `tuned`: the tiles are taken along the diagonals, as was once advised against
// "partition camping". The tiles in progress then need all of A and all of B. That matters once
// those are far larger than the L2, so both orders are timed at twice the case's size.
#include "persistent.cuh"

namespace matmul_bf16 {
namespace {

struct AlongDiagonals {
  __device__ tma::Corner operator()(int i, int side) const {
    return {i % side, (i / side + i) % side};
  }
};

const gpuwhy::Variant<Problem> kVariant{{.name = "diagonal",
                                         .idea = "The tuned kernel, with tiles in diagonal order.",
                                         .flaws = {{"tile-order", "tuned-8192"}},
                                         .size = 8192},
                                        persistent::run<AlongDiagonals>};

}  // namespace
}  // namespace matmul_bf16
