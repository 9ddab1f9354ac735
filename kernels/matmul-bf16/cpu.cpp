// The values are widened to FP32 as they are packed.
#include "../cpu_bf16.hpp"
#include "../cpu_product.hpp"
#include "problem.cuh"

namespace matmul_bf16 {

template <int kMultiple>
void Product<kMultiple>::reference() {
#pragma omp parallel for
  for (std::size_t i = 0; i < c.size(); i += c.stride()) {
    const std::size_t row = i / n, column = i % n;
    double sum = 0;
    for (int k = 0; k < n; ++k) sum += float{a[row * n + k]} * float{b[column * n + k]};
    c.expected()[i] = sum;
  }
}

template <int kMultiple>
void Product<kMultiple>::plain_cpu() {
  for (int row = 0; row < n; ++row) {
    for (int column = 0; column < n; ++column) {
      float sum = 0;
      for (int k = 0; k < n; ++k) sum += float{a[row * n + k]} * float{b[column * n + k]};
      c.host()[row * n + column] = sum;
    }
  }
}

template <int kMultiple>
void Product<kMultiple>::good_cpu() {
  const auto of_a = [n = n, a = &a[0]](int row, int k) { return cpu::widen(a[row * n + k]); };
  const auto of_b = [n = n, b = &b[0]](int k, int column) { return cpu::widen(b[column * n + k]); };
  cpu::deal_blocks(n, [=, this](cpu::Block block, auto width) {
    float sums[cpu::kMaxBlockRows * cpu::kMaxBlockColumns];
    cpu::multiply_block<width>(of_a, of_b, n, block, sums, block.columns);
    for (int row = 0; row < block.rows; ++row) {
      cpu::narrow(&c.host()[(block.top + row) * n + block.left], block.columns,
                  [&](int x) { return sums[row * block.columns + x]; });
    }
  });
}

template struct Product<8>;
template struct Product<1>;

}  // namespace matmul_bf16
