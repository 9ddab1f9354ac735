// Causal attention in bf16, with a head size of 128: softmax(Q K' / sqrt(128)) V for each head. The
// size is the sequence's length. There is a head for each 64 tokens, up to 64 heads, which are as
// much work as a batch of 4 with 16 heads.
#pragma once

#include <algorithm>
#include <gpuwhy/case.hpp>

#include "../bf16.cuh"

namespace attention {

constexpr int kHeadSize = 128;
constexpr float kScale = 0.08838834764831845F;

struct Problem {
  static gpuwhy::CaseInfo info() {
    return {.name = "attention",
            .question = "Both products run at cuBLAS's speed, so why is my attention slow?",
            .size = 4096,
            .unit = "tokens",
            .max_size = 8192,
            .check_sizes = {1, 100, 331}};
  }
  // The weights are rounded to bf16 before the second product, and in `separate` the scores too.
  explicit Problem(gpuwhy::Setup& setup)
      : length{static_cast<int>(setup.size())},
        heads{std::min((length + 63) / 64, 64)},
        q{setup.random<bf16>(elements(), -2, 2)},
        k{setup.random<bf16>(elements(), -2, 2)},
        v{setup.random<bf16>(elements(), -1, 1)},
        out{setup.output<bf16>(elements(),
                               {.absolute = 8e-3, .stride = length > 512 ? 32771u : 1u})},
        scratch{setup.scratch()} {}

  std::size_t elements() const { return std::size_t{kHeadSize} * heads * length; }
  gpuwhy::Work work() const {
    return {.bytes = 8.0 * elements(), .flops = 2.0 * elements() * (length + 1)};
  }
  void reference();
  void plain_cpu();
  void good_cpu();

  int length, heads;
  gpuwhy::Input<bf16> q, k, v;
  gpuwhy::Output<bf16> out;
  gpuwhy::Scratch scratch;
};

}  // namespace attention
