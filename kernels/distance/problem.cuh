// out[y][x] = the sum over i of |query[y] - ref[i][x]|, for 400 queries and columns of 400 values.
#pragma once

#include <algorithm>
#include <cmath>
#include <gpuwhy/case.hpp>

namespace distance {

struct Shape {
  int queries, depth, columns;
};

template <class T>
struct Problem {
  static gpuwhy::CaseInfo info() {
    return {.name = "distance",
            .question = "Why does the write to global memory take 99.8% of my kernel?",
            .size = 10000,
            .unit = "columns",
            .max_size = 4000000};
  }
  explicit Problem(gpuwhy::Setup& setup)
      : shape{shape_of(static_cast<int>(setup.size()))},
        query{setup.random<T>(shape.queries, 0, 1)},
        ref{setup.random<T>(shape.depth * shape.columns, 0, 1)},
        out{setup.output<T>(shape.queries * shape.columns,
                            {.relative = sizeof(T) == 8 ? 1e-12 : 1e-5})} {}

  gpuwhy::Work work() const {
    return {.bytes = 1.0 * sizeof(T) * (query.size() + ref.size() + out.size()),
            .flops = 2.0 * shape.depth * out.size()};
  }
  void reference() {
    constexpr int kGroup = 16;  // Queries, whose sums stay in registers.
    for (int x = 0; x < shape.columns; ++x) {
      for (int y = 0; y < shape.queries; y += kGroup) {
        T mine[kGroup], sum[kGroup] = {};
        for (int q = 0; q < kGroup; ++q) mine[q] = query[std::min(y + q, shape.queries - 1)];
        for (int i = 0; i < shape.depth; ++i) {
          for (int q = 0; q < kGroup; ++q) sum[q] += std::abs(mine[q] - ref[i * shape.columns + x]);
        }
        for (int q = 0; q < std::min(kGroup, shape.queries - y); ++q)
          out.expected()[(y + q) * shape.columns + x] = sum[q];
      }
    }
  }
  void plain_cpu();
  void good_cpu();

  static Shape shape_of(int columns) {
    return {std::min(columns, 400), std::min(columns, 400), columns};
  }
  /// The launch with a thread for each output.
  dim3 block() const { return {16, 16}; }
  dim3 grid() const {
    return {gpuwhy::blocks_for(shape.columns, 16), gpuwhy::blocks_for(shape.queries, 16)};
  }

  Shape shape;
  gpuwhy::Input<T> query, ref;
  gpuwhy::Output<T> out;
};

}  // namespace distance
