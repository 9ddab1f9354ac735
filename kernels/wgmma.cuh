// Hopper's asynchronous matrix instruction. Four warps, a warpgroup, add a product of 64 x 16 by
// 16 x N to sums in their registers. A thread's sums 4j and 4j + 1 are in row 16 * warp + lane / 4,
// from column 8j + 2 * (lane % 4); sums 4j + 2 and 4j + 3 are eight rows below.
#pragma once

#include <cstdint>

#include "tma.cuh"

namespace wgmma {

/// Whether the code is being compiled for sm_90a. Kernels return at once if not.
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
constexpr bool kIsTarget = true;
#else
constexpr bool kIsTarget = false;
#endif

constexpr int kThreads = 128, kRows = 64, kDepth = 16;

/// Describes the part of a TMA tile that starts at this element. Where the tile's rows run along N
/// and N is over 64, the other columns are in a tile that lies `next_tile` bytes on.
__device__ inline std::uint64_t describe(const bf16* first, std::uint64_t next_tile = 16) {
  constexpr std::uint64_t kEightRows = 1024, kSwizzle128 = 1;
  return (launch::shared_address(first) & 0x3ffff) >> 4 | next_tile >> 4 << 16 |
         kEightRows >> 4 << 32 | kSwizzle128 << 62;
}

/// The description of the part that starts so many elements further on.
__device__ inline std::uint64_t advanced(std::uint64_t description, int elements) {
  return description + elements * sizeof(bf16) / 16;
}

// The assembly names each register, so the lists are built from tens and from eights.
// clang-format off
#define WGMMA_TEN(t) "%" #t "0,%" #t "1,%" #t "2,%" #t "3,%" #t "4,%" #t "5,%" #t "6,%" #t "7,%" #t "8,%" #t "9,"
#define WGMMA_30 WGMMA_TEN() WGMMA_TEN(1) WGMMA_TEN(2)
#define WGMMA_60 WGMMA_30 WGMMA_TEN(3) WGMMA_TEN(4) WGMMA_TEN(5)
#define WGMMA_120 WGMMA_60 WGMMA_TEN(6) WGMMA_TEN(7) WGMMA_TEN(8) WGMMA_TEN(9) WGMMA_TEN(10) WGMMA_TEN(11)
#define WGMMA_SUMS_8(i) "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3]), "+f"(d[i + 4]), "+f"(d[i + 5]), "+f"(d[i + 6]), "+f"(d[i + 7])
#define WGMMA_SUMS_32(i) WGMMA_SUMS_8(i), WGMMA_SUMS_8(i + 8), WGMMA_SUMS_8(i + 16), WGMMA_SUMS_8(i + 24)
#define WGMMA(n, adds, operands) "{ .reg .pred p; setp.ne.b32 p, " adds ", 0; wgmma.mma_async.sync.aligned.m64n" #n "k16.f32.bf16.bf16 " operands "; }"

/// d = A B', plus d if `adds`. The rows of both A and B run along the depth.
__device__ inline void multiply(float (&d)[32], std::uint64_t a, std::uint64_t b, int adds) {
  asm volatile(WGMMA(64, "%34", "{" WGMMA_30 "%30,%31}, %32, %33, p, 1, 1, 0, 0")
               : WGMMA_SUMS_32(0) : "l"(a), "l"(b), "r"(adds));
}
__device__ inline void multiply(float (&d)[64], std::uint64_t a, std::uint64_t b, int adds) {
  asm volatile(WGMMA(128, "%66", "{" WGMMA_60 "%60,%61,%62,%63}, %64, %65, p, 1, 1, 0, 0")
               : WGMMA_SUMS_32(0), WGMMA_SUMS_32(32) : "l"(a), "l"(b), "r"(adds));
}
__device__ inline void multiply(float (&d)[128], std::uint64_t a, std::uint64_t b, int adds) {
  asm volatile(WGMMA(256, "%130", "{" WGMMA_120 "%120,%121,%122,%123,%124,%125,%126,%127}, %128, %129, p, 1, 1, 0, 0")
               : WGMMA_SUMS_32(0), WGMMA_SUMS_32(32), WGMMA_SUMS_32(64), WGMMA_SUMS_32(96)
               : "l"(a), "l"(b), "r"(adds));
}

/// d += A B, where A is in four registers of each thread, and the rows of B run along N.
__device__ inline void multiply_registers(float (&d)[64], const unsigned* a, std::uint64_t b) {
  asm volatile(WGMMA(128, "1", "{" WGMMA_60 "%60,%61,%62,%63}, {%64,%65,%66,%67}, %68, p, 1, 1, 1")
               : WGMMA_SUMS_32(0), WGMMA_SUMS_32(32)
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b));
}
// clang-format on

/// These go before and after a group of products.
__device__ inline void begin() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
__device__ inline void commit() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

/// Waits until all but so many groups are done.
template <int kLeft>
__device__ void wait() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kLeft) : "memory");
}

/// Keeps the compiler from moving a use of these sums across a `begin` or a `wait`.
template <int kCount>
__device__ void pin(float (&sums)[kCount]) {
#pragma unroll
  for (float& sum : sums) asm volatile("" : "+f"(sum)::"memory");
}

/// Queues the product over all 64 columns of two tiles, as one group.
template <int kCount>
__device__ void multiply_tiles(float (&sums)[kCount], const bf16* a, const bf16* b, bool adds) {
  const std::uint64_t first_a = describe(a), first_b = describe(b);
  begin();
#pragma unroll
  for (int k = 0; k < tma::kColumns; k += kDepth)
    multiply(sums, advanced(first_a, k), advanced(first_b, k), adds || k > 0);
  commit();
}

/// In a block of three warpgroups, the one that only starts copies gives its registers to the
/// others.
__device__ inline void give_registers() { asm volatile("setmaxnreg.dec.sync.aligned.u32 40;"); }
__device__ inline void take_registers() { asm volatile("setmaxnreg.inc.sync.aligned.u32 232;"); }

/// This thread's warpgroup, in a form that shows the compiler that a warp's lanes agree on it.
__device__ inline int warpgroup() { return __shfl_sync(~0u, threadIdx.x / kThreads, 0); }

}  // namespace wgmma
