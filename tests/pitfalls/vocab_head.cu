// The last layer of a language model: a score for each word of the vocabulary, in bf16.
#include <cublas_v2.h>
#include <cuda_bf16.h>

#include "common.cuh"

constexpr int WORDS = 50257, WIDTH = 768, TOKENS = 4096, STEPS = 20;
const float ONE = 1.f, ZERO = 0.f;

__global__ void fill(__nv_bfloat16* out, uint32_t seed) {
  uint32_t i = blockIdx.x * WIDTH + threadIdx.x;
  out[i] = value_at(i, seed, -1.f, 1.f);
}

int main(int argc, char** argv) {
  const int words = pick_version(argc, argv) == 1 ? WORDS : (WORDS + 63) / 64 * 64;
  auto* weights = device_array<__nv_bfloat16>(size_t(words) * WIDTH);
  auto* tokens = device_array<__nv_bfloat16>(TOKENS * WIDTH);
  auto* scores = device_array<__nv_bfloat16>(size_t(words) * TOKENS);
  fill<<<words, WIDTH>>>(weights, 1);
  fill<<<TOKENS, WIDTH>>>(tokens, 2);
  cublasHandle_t blas;
  if (cublasCreate(&blas) != CUBLAS_STATUS_SUCCESS) return 2;
  constexpr cudaDataType T = CUDA_R_16BF;
  double seconds = device_seconds(STEPS, [&] {
    // clang-format off
    cublasGemmEx(blas, CUBLAS_OP_T, CUBLAS_OP_N, words, TOKENS, WIDTH, &ONE, weights, T, WIDTH, tokens, T, WIDTH, &ZERO, scores, T, words, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);  // gpuwhy: unaligned-shape
    // clang-format on
    CHECK(cudaGetLastError());
  });

  spot_check(scores, WORDS, 16, [](size_t word, __nv_bfloat16 got) {
    double want = 0;
    for (int k = 0; k < WIDTH; ++k)
      want += value_at(word * WIDTH + k, 1, -1.f, 1.f) * value_at(k, 2, -1.f, 1.f);
    expect(word, float(got), want, 0.01, 0.2);
  });
  return report(seconds);
}
