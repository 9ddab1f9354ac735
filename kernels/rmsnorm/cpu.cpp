// A row is still in the cache when it is read for the second time.
#include <cmath>

#include "../cpu_bf16.hpp"
#include "problem.cuh"

namespace rmsnorm {

void Problem::reference() {
#pragma omp parallel for
  for (int first = 0; first < width * height; first += width) {
    double sum = 0;
    for (int i = first; i < first + width; ++i) sum += float{in[i]} * float{in[i]};
    const auto scale = static_cast<float>(1 / std::sqrt(sum / width + kEpsilon));
    for (int i = 0; i < width; ++i)
      out.expected()[first + i] = float{in[first + i]} * scale * float{weights[i]};
  }
}

void Problem::plain_cpu() {
  for (int first = 0; first < width * height; first += width) {
    float sum = 0;
    for (int i = first; i < first + width; ++i) sum += float{in[i]} * float{in[i]};
    const float scale = 1 / std::sqrt(sum / width + kEpsilon);
    for (int i = 0; i < width; ++i)
      out.host()[first + i] = float{in[first + i]} * scale * float{weights[i]};
  }
}

void Problem::good_cpu() {
  cpu::split(
      height, 1,
      [in = &in[0], weights = &weights[0], out = out, n = width](int begin, int end, auto bytes) {
        for (int first = begin * n; first < end * n; first += n) {
          const auto value = [=](int i) { return cpu::widen(in[first + i]); };
          const float sum =
              cpu::fold<bytes>(0, n, 0, std::plus{}, [=](int i) { return value(i) * value(i); });
          const float scale = 1 / std::sqrt(sum / n + kEpsilon);
          cpu::narrow(&out.host()[first], n,
                      [=](int i) { return value(i) * scale * cpu::widen(weights[i]); });
        }
      });
}

}  // namespace rmsnorm
