// The softmax of each row of a matrix of bf16, computed in FP32.
#pragma once

#include "../rows.cuh"

namespace softmax {

struct Problem : rows::Matrices {
  static gpuwhy::CaseInfo info() {
    return rows::info("softmax", "Softmax needs three passes over a row, so how can it cost one?");
  }
  explicit Problem(gpuwhy::Setup& setup) : Matrices{setup, 8} {}

  gpuwhy::Work work() const { return {.bytes = 4.0 * in.size(), .flops = 4.0 * in.size()}; }
  void reference();
  void plain_cpu();
  void good_cpu();
};

}  // namespace softmax
