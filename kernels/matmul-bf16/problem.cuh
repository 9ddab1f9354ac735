// C = A B' for square, row-major matrices of bf16, with sums in FP32: the product of a linear
// layer.
#pragma once

#include <gpuwhy/case.hpp>

#include "../bf16.cuh"

namespace matmul_bf16 {

/// The side is rounded up to a multiple of `kMultiple`.
template <int kMultiple>
struct Product {
  static gpuwhy::CaseInfo info() {
    return {.name = "matmul-bf16",
            .question = "What does it take to keep the tensor cores busy?",
            .size = 4096,
            .unit = "rows and columns",
            .max_size = 32768,
            .check_sizes = {1, 100, 331, 3100}};
  }
  explicit Product(gpuwhy::Setup& setup)
      : n{static_cast<int>((setup.size() + kMultiple - 1) / kMultiple * kMultiple)},
        a{setup.random<bf16>(n * n, -1, 1)},
        b{setup.random<bf16>(n * n, -1, 1)},
        c{setup.output<bf16>(n * n,
                             {.absolute = allowed_error(), .stride = n > 512 ? 1031u : 1u})} {}

  /// For odd sides, cuBLAS may add up partial sums that it has already rounded to bf16.
  double allowed_error() const { return kMultiple == 1 ? 5e-5 * n : 1e-6 * n; }
  gpuwhy::Work work() const { return {.bytes = 6.0 * n * n, .flops = 2.0 * n * n * n}; }
  void reference();
  void plain_cpu();
  void good_cpu();

  int n;
  gpuwhy::Input<bf16> a, b;
  gpuwhy::Output<bf16> c;
};

/// Every row is aligned to 16 bytes, which TMA and the widest loads need.
using Problem = Product<8>;
using AnySide = Product<1>;

#ifdef __CUDACC__
/// A warp stores its sums for 16 rows, which it holds as `mma.sync` and `wgmma` leave them.
template <int kCount>
__device__ void store_sums(const float (&sums)[kCount], bf16* c, int top, int left, int n) {
  const int lane = threadIdx.x % 32;
#pragma unroll
  for (int i = 0; i < kCount; i += 2) {
    const int row = top + lane / 4 + i % 4 * 4, column = left + i / 4 * 8 + lane % 4 * 2;
    if (row < n && column < n)
      *reinterpret_cast<unsigned*>(&c[row * n + column]) = pack_bf16(sums[i], sums[i + 1]);
  }
}

/// sums += A B, for one warp: 16 x 16 by 16 x 8.
__device__ inline void mma(float* sums, uint4 a, uint2 b) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7},"
      " {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));
}

/// Eight values of a row, from column k on; zeros beyond its end. Rows beyond the last repeat it.
__device__ inline uint4 load_eight(const bf16* matrix, int row, int k, int n) {
  return k < n ? *reinterpret_cast<const uint4*>(&matrix[min(row, n - 1) * n + k]) : uint4{};
}
#endif

}  // namespace matmul_bf16
