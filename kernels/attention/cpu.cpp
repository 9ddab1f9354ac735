// The good baseline takes a block of queries at a time, so that their scores stay in the cache.
#include <cmath>
#include <vector>

#include "../cpu_bf16.hpp"
#include "../cpu_product.hpp"
#include "problem.cuh"

namespace attention {
namespace {

/// Writes one query's result. Rows are counted through all the heads.
template <class Real>
void attend(const Problem& p, int row, std::span<bf16> out) {
  Real sums[kHeadSize] = {}, total = 0;
  for (int key = row / p.length * p.length; key <= row; ++key) {
    Real score = 0;
    for (int i = 0; i < kHeadSize; ++i)
      score += float{p.q[row * kHeadSize + i]} * float{p.k[key * kHeadSize + i]};
    const Real weight = std::exp(kScale * score);
    total += weight;
    for (int i = 0; i < kHeadSize; ++i) sums[i] += weight * float{p.v[key * kHeadSize + i]};
  }
  for (int i = 0; i < kHeadSize; ++i) out[row * kHeadSize + i] = sums[i] / total;
}

template <int kBytes>
void attend_block(const Problem& p, int head, int top, int queries) {
  const int first = head * p.length * kHeadSize, keys = top + queries;
  const auto q = [q = &p.q[first]](int row, int i) {
    return kScale * kLog2E * cpu::widen(q[row * kHeadSize + i]);
  };
  const auto k = [k = &p.k[first]](int i, int key) { return cpu::widen(k[key * kHeadSize + i]); };
  const auto v = [v = &p.v[first]](int key, int i) { return cpu::widen(v[key * kHeadSize + i]); };
  std::vector<float> scores(queries * keys), results(queries * kHeadSize), totals(queries);
  cpu::multiply_block<kBytes>(q, k, kHeadSize, {top, queries, 0, keys}, scores.data(), keys);
  for (int row = 0; row < queries; ++row) {
    float* own = &scores[row * keys];
    totals[row] = cpu::to_powers<kBytes>(own, top + row + 1);
    std::fill(own + top + row + 1, own + keys, 0.0F);
  }
  const auto weights = [all = scores.data(), keys](int row, int key) {
    return all[row * keys + key];
  };
  cpu::multiply_block<kBytes>(weights, v, keys, {0, queries, 0, kHeadSize}, results.data(),
                              kHeadSize);
  cpu::narrow(&p.out.host()[first + top * kHeadSize], queries * kHeadSize,
              [&](int i) { return results[i] / totals[i / kHeadSize]; });
}

}  // namespace

void Problem::reference() {
  const std::size_t step = std::max<std::size_t>(out.stride(), kHeadSize);
#pragma omp parallel for schedule(dynamic)
  for (std::size_t i = 0; i < out.size(); i += step)
    attend<double>(*this, i / kHeadSize, out.expected());
}

void Problem::plain_cpu() {
  for (int row = 0; row < heads * length; ++row) attend<float>(*this, row, out.host());
}

void Problem::good_cpu() {
  constexpr int kQueries = cpu::kMaxBlockRows / 2;
  const int blocks = (length + kQueries - 1) / kQueries;
  cpu::deal(heads * blocks, 1, [=, this](int block, int, auto width) {
    const int top = block % blocks * kQueries;
    attend_block<width>(*this, block / blocks, top, std::min(kQueries, length - top));
  });
}

}  // namespace attention
