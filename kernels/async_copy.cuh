// cp.async copies from global to shared memory without passing through registers.
#pragma once

#include <cuda_pipeline.h>

#include "launch.cuh"

/// Starts a copy of a T, of 4 or 16 bytes. Unless `is_inside`, it reads nothing and writes zeros.
/// Before sm_80 it is an ordinary load and store.
template <class T>
__device__ void copy_async(T* to, const T* from, bool is_inside) {
  [[maybe_unused]] const unsigned address = launch::shared_address(to),
                                  bytes = is_inside ? sizeof(T) : 0;
  if constexpr (launch::kTarget < 80) {
    *to = is_inside ? *from : T{};
  } else if constexpr (sizeof(T) == 16) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(address), "l"(from),
                 "r"(bytes));
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4, %2;" ::"r"(address), "l"(from),
                 "r"(bytes));
  }
}
