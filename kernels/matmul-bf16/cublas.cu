// The peer: NVIDIA's own product. Its fast kernels need rows that are aligned to 16 bytes, so one
// row and one column less makes it several times slower.
#include "../cublas.hpp"
#include "problem.cuh"

namespace matmul_bf16 {
namespace {

template <class Sized>
void run(Sized& p) {
  const cublas::Product product{CUDA_R_16BF, p.n, p.n, p.n};
  const cublas::Matrix a{p.a.device(), p.n}, b{p.b.device(), p.n, /*is_transposed=*/true};
  cublas::multiply(product, a, b, p.c.device(), p.n);
}

const gpuwhy::Variant<Problem> kPeer{{.name = "cublas", .idea = "cuBLAS.", .peer = true}, run};
const gpuwhy::Variant<AnySide> kOdd{{.name = "cublas-odd",
                                     .idea = "cuBLAS, with an odd leading dimension.",
                                     .flaws = {{"unaligned-shape", "cublas"}},
                                     .size = 4095},
                                    run};

}  // namespace
}  // namespace matmul_bf16
