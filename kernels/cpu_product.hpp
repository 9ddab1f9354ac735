// A matrix product for the CPU baselines, as a BLAS does it: blocks of A and B are packed to stay
// in the caches, and a tile of C in registers.
#pragma once

#include "cpu.hpp"

namespace cpu {

constexpr int kTileRows = 6;
constexpr int kDepth = 256;
constexpr int kMaxBlockRows = 32 * kTileRows, kMaxBlockColumns = 512;

struct Block {
  int top, rows, left, columns;
};

/// Adds `a` times `b` to the part of a tile that lies inside C.
template <int kBytes, int kColumns>
void add_tile(const float (*a)[kDepth], const float (*b)[kColumns], int depth, float* c, int n,
              int rows, int columns) {
  typedef float Vector __attribute__((vector_size(kBytes), may_alias));
  constexpr int kVectors = kColumns * sizeof(float) / kBytes;
  Vector sums[kTileRows][kVectors] = {};
  for (int k = 0; k < depth; ++k) {
#pragma GCC unroll 6
    for (int row = 0; row < kTileRows; ++row) {
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v)
        sums[row][v] += a[row][k] * reinterpret_cast<const Vector*>(b[k])[v];
    }
  }
  alignas(64) float tile[kTileRows][kColumns];
#pragma GCC unroll 24
  for (int i = 0; i < kTileRows * kVectors; ++i)
    reinterpret_cast<Vector*>(tile)[i] = sums[i / kVectors][i % kVectors];
  for (int row = 0; row < rows; ++row) {
    for (int x = 0; x < columns; ++x) c[row * n + x] += tile[row][x];
  }
}

/// Writes a block of the product of `a(row, k)` and `b(k, column)` to `c`, whose rows have the
/// length `n`. The block has at most `kMaxBlockRows`.
template <int kBytes, class A, class B>
void multiply_block(A a, B b, int full_depth, Block block, float* c, int n) {
  constexpr int kColumns = kBytes == 64 ? 64 : kBytes / 2;  // AVX-512 has twice the registers.
  alignas(64) float of_a[kMaxBlockRows][kDepth], of_b[kDepth][kColumns];
  for (int row = 0; row < block.rows; ++row) std::fill_n(c + row * n, block.columns, 0.0f);
  for (int first = 0; first < full_depth; first += kDepth) {
    const int depth = std::min(kDepth, full_depth - first);
    for (int row = 0; row < block.rows || row % kTileRows != 0; ++row) {
      const int from = block.top + std::min(row, block.rows - 1);
      for (int k = 0; k < depth; ++k) of_a[row][k] = a(from, first + k);
    }
    for (int left = 0; left < block.columns; left += kColumns) {
      const int columns = std::min(kColumns, block.columns - left);
      for (int k = 0; k < depth; ++k) {
        for (int x = 0; x < kColumns; ++x)
          of_b[k][x] = x < columns ? b(first + k, block.left + left + x) : 0;
      }
      for (int row = 0; row < block.rows; row += kTileRows) {
        add_tile<kBytes>(of_a + row, of_b, depth, c + row * n + left, n,
                         std::min(kTileRows, block.rows - row), columns);
      }
    }
  }
}

/// Deals the blocks of a square matrix to the threads, as `body(block, width)`.
template <class Body>
void deal_blocks(int n, Body body) {
  int rows = kMaxBlockRows, columns = kMaxBlockColumns;
  const auto along = [n](int side) { return (n + side - 1) / side; };
  // Smaller blocks, until there are a few for each thread.
  while (along(rows) * along(columns) < 4 * (omp_get_max_threads() - 1) && rows > 4 * kTileRows)
    (columns > std::max(rows, 64) ? columns : rows) /= 2;
  const int across = along(columns);
  deal(along(rows) * across, 1, [=](int block, int, auto width) {
    const int top = block / across * rows, left = block % across * columns;
    body(Block{top, std::min(rows, n - top), left, std::min(columns, n - left)}, width);
  });
}

}  // namespace cpu
