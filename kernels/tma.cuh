// Hopper's tensor memory accelerator (TMA), which copies tiles between global and shared memory,
// and the mbarriers that tell when a copy has arrived.
#pragma once

#include <cuda.h>

#include <cstdint>
#include <stdexcept>

#include "bf16.cuh"
#include "cluster.cuh"

namespace tma {

using launch::shared_address;

/// A tile's rows are 128 bytes long. TMA swizzles them: the 16-byte piece p of row r lies at
/// p ^ (r % 8), so that a column of pieces covers all the banks.
constexpr int kColumns = 64;

template <int kRows>
struct alignas(1024) Tile {
  bf16 values[kRows][kColumns];
};

/// Describes `planes` row-major matrices that are copied `tile_rows` at a time. What lies outside
/// them reads as zeros, and is not written.
inline CUtensorMap map_of(const bf16* values, std::uint64_t rows, std::uint64_t columns,
                          unsigned tile_rows, std::uint64_t planes = 1) {
  static const auto encode = [] {
    void* function = nullptr;
    cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &function, 12000, cudaEnableDefault);
    return reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(function);
  }();
  const std::uint64_t extents[] = {columns, rows, planes};
  const std::uint64_t strides[] = {sizeof(bf16) * columns, sizeof(bf16) * columns * rows};
  const unsigned tile[] = {kColumns, tile_rows, 1}, steps[] = {1, 1, 1};
  CUtensorMap map;
  if (encode == nullptr ||
      encode(&map, CU_TENSOR_MAP_DATA_TYPE_BFLOAT16, 3, const_cast<bf16*>(values), extents, strides,
             tile, steps, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
             CU_TENSOR_MAP_L2_PROMOTION_L2_256B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE) != CUDA_SUCCESS)
    throw std::runtime_error{"cuTensorMapEncodeTiled failed"};
  return map;
}

/// An mbarrier. A phase ends once so many threads have arrived, and all the expected bytes.
class Barrier {
 public:
  __device__ void init(int arrivals) {
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(shared_address(this)), "r"(arrivals));
  }
  __device__ void arrive() {
    asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(shared_address(this)) : "memory");
  }
  __device__ void arrive_in(unsigned block) {
    asm volatile(
        "mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(cluster::address_in(block, this))
        : "memory");
  }
  __device__ void arrive_and_expect(int bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(shared_address(this)),
                 "r"(bytes)
                 : "memory");
  }
  /// Waits for the end of the phase with this number, of which only the lowest bit counts. A new
  /// barrier passes for having ended phase -1. If that takes seconds, the kernel fails.
  __device__ void wait(unsigned phase) const {
    constexpr long long kMaxCycles = 10'000'000'000;
    if (has_ended(phase)) return;
    for (const long long start = clock64(); !has_ended(phase);) {
      // A store to address 0, since with __trap() ptxas would not use what setmaxnreg grants.
      if (clock64() - start > kMaxCycles) asm volatile("st.global.u32 [%0], 0;" ::"l"(0LL));
    }
  }

 private:
  __device__ bool has_ended(unsigned phase) const {
    int result;
    asm volatile(
        "{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], %2; selp.b32 %0, 1, 0, p; }"
        : "=r"(result)
        : "r"(shared_address(this)), "r"(phase & 1)
        : "memory");
    return result != 0;
  }

  [[maybe_unused]] std::uint64_t state_;
};

/// Makes this thread's writes to shared memory, and its new barriers, visible to TMA.
__device__ inline void fence() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

/// Where a tile starts.
struct Corner {
  int row, column, plane = 0;
};

__device__ inline void load(void* tile, const CUtensorMap& map, Corner at, Barrier& arrived) {
  asm volatile(
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
      " [%0], [%1, {%2, %3, %4}], [%5];" ::"r"(shared_address(tile)),
      "l"(&map), "r"(at.column), "r"(at.row), "r"(at.plane), "r"(shared_address(&arrived))
      : "memory");
}

/// Reads a tile once, and writes it to each of the cluster's blocks, whose own barriers count it.
__device__ inline void multicast(void* tile, const CUtensorMap& map, Corner at, Barrier& arrived,
                                 int blocks) {
  asm volatile(
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
      ".multicast::cluster [%0], [%1, {%2, %3, %4}], [%5], %6;" ::"r"(shared_address(tile)),
      "l"(&map), "r"(at.column), "r"(at.row), "r"(at.plane), "r"(shared_address(&arrived)),
      "h"(static_cast<unsigned short>((1 << blocks) - 1))
      : "memory");
}

__device__ inline void store(const void* tile, const CUtensorMap& map, Corner at) {
  asm volatile(
      "cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%1, {%2, %3, %4}], [%0];"
      "cp.async.bulk.commit_group;" ::"r"(shared_address(tile)),
      "l"(&map), "r"(at.column), "r"(at.row), "r"(at.plane)
      : "memory");
}

/// Waits until all but so many of this thread's stores have read their tiles.
template <int kLeft>
__device__ void wait_for_stores() {
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(kLeft) : "memory");
}

/// A warp writes 16 rows of a tile, which it holds as `wgmma` leaves them but packed in pairs.
__device__ inline void write_rows(Tile<16>& tile, const unsigned* pairs) {
  const int row = threadIdx.x % 16, half = threadIdx.x / 16 % 2;
#pragma unroll
  for (int piece = 0; piece < 8; piece += 2, pairs += 4) {
    asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(
                     shared_address(&tile.values[row][8 * ((piece + half) ^ (row % 8))])),
                 "r"(pairs[0]), "r"(pairs[1]), "r"(pairs[2]), "r"(pairs[3])
                 : "memory");
  }
  fence();
  __syncwarp();
}

}  // namespace tma
