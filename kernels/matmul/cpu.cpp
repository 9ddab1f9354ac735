#include "../cpu_product.hpp"
#include "problem.cuh"

namespace matmul {

void Problem::plain_cpu() {
  for (int row = 0; row < n; ++row) {
    for (int column = 0; column < n; ++column) {
      float sum = 0;
      for (int k = 0; k < n; ++k) sum += a[row * n + k] * b[k * n + column];
      c.host()[row * n + column] = sum;
    }
  }
}

void Problem::good_cpu() {
  const auto of = [n = n](const float* values) {
    return [=](int row, int column) { return values[row * n + column]; };
  };
  cpu::deal_blocks(n, [=, this](cpu::Block block, auto width) {
    cpu::multiply_block<width>(of(&a[0]), of(&b[0]), n, block,
                               &c.host()[block.top * n + block.left], n);
  });
}

}  // namespace matmul
