// The instructions of thread block clusters. Cooperative groups has them too, but only in code that
// is compiled for sm_90 or later.
#pragma once

#include "launch.cuh"

namespace cluster {

/// A barrier for all the threads of a cluster, in two halves. After `arrive`, what this thread
/// wrote is visible to whoever has waited; `arrive_relaxed` promises no such thing, and costs less.
__device__ inline void arrive() { asm volatile("barrier.cluster.arrive;" ::: "memory"); }
__device__ inline void arrive_relaxed() { asm volatile("barrier.cluster.arrive.relaxed;"); }
__device__ inline void wait() { asm volatile("barrier.cluster.wait;" ::: "memory"); }

/// The address of the same variable in the shared memory of another block of the cluster.
__device__ inline unsigned address_in(unsigned block, const void* own) {
  unsigned address;
  asm("mapa.shared::cluster.u32 %0, %1, %2;"
      : "=r"(address)
      : "r"(launch::shared_address(own)), "r"(block));
  return address;
}

__device__ inline float2 read(unsigned block, const float2* own) {
  float2 value;
  asm volatile("ld.shared::cluster.v2.f32 {%0, %1}, [%2];"
               : "=f"(value.x), "=f"(value.y)
               : "r"(address_in(block, own))
               : "memory");
  return value;
}

}  // namespace cluster
