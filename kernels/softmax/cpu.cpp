// A row is widened once, and stays in the cache for its passes.
#include <cmath>
#include <vector>

#include "../cpu_bf16.hpp"
#include "problem.cuh"

namespace softmax {

void Problem::reference() {
#pragma omp parallel for
  for (int first = 0; first < width * height; first += width) {
    double sum = 0;
    for (int i = first; i < first + width; ++i) sum += std::exp(float{in[i]});
    for (int i = first; i < first + width; ++i)
      out.expected()[i] = static_cast<float>(std::exp(float{in[i]}) / sum);
  }
}

void Problem::plain_cpu() {
  for (int first = 0; first < width * height; first += width) {
    float largest = -INFINITY, sum = 0;
    for (int i = first; i < first + width; ++i) largest = std::max(largest, float{in[i]});
    for (int i = first; i < first + width; ++i) sum += std::exp(float{in[i]} - largest);
    for (int i = first; i < first + width; ++i)
      out.host()[i] = std::exp(float{in[i]} - largest) / sum;
  }
}

void Problem::good_cpu() {
  cpu::split(height, 1, [in = &in[0], out = out, n = width](int begin, int end, auto bytes) {
    std::vector<float> buffer(n);
    float* row = buffer.data();
    for (int first = begin * n; first < end * n; first += n) {
      for (int i = 0; i < n; ++i) row[i] = kLog2E * cpu::widen(in[first + i]);
      const float scale = 1 / cpu::to_powers<bytes>(row, n);
      cpu::narrow(&out.host()[first], n, [=](int i) { return scale * row[i]; });
    }
  });
}

}  // namespace softmax
