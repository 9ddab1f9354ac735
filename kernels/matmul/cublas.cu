// The peer: NVIDIA's own product.
#include "../cublas.hpp"
#include "problem.cuh"

namespace matmul {
namespace {

void run(Problem& p) {
  cublas::multiply({CUDA_R_32F, p.n, p.n, p.n}, {p.a.device(), p.n}, {p.b.device(), p.n},
                   p.c.device(), p.n);
}

const gpuwhy::Variant<Problem> kVariant{
    {.name = "cublas", .idea = "cuBLAS, in FP32.", .peer = true}, run};

}  // namespace
}  // namespace matmul
