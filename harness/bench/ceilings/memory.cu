// The bandwidth of each level of memory, and the rate of atomics.
#include <bit>

#include "bench/ceilings/ceilings.hpp"
#include "gpuwhy/case.hpp"

namespace gpuwhy::bench {
namespace {

constexpr unsigned kBlock = 256;
constexpr unsigned kPerThread = 4;
constexpr unsigned kSharedRounds = 4096;
constexpr std::size_t kMaxBytes = std::size_t{1} << 30;

// The kernels below sweep `mask + 1` elements, wrapping round as often as the grid requires.
__device__ unsigned element(unsigned k, unsigned stride, unsigned mask) {
  return ((blockIdx.x * kPerThread + k) * kBlock + threadIdx.x) * stride & mask;
}

// Data that is all zeros can move faster than real data will.
__global__ void fill(uint4* data, unsigned stride, unsigned mask) {
  for (unsigned k = 0; k < kPerThread; ++k) {
    const unsigned i = element(k, stride, mask), noise = i * 2654435761U;
    __stcg(data + i, {noise | 1, ~noise, noise * 3, noise * 5});
  }
}

__global__ void read(uint4* data, unsigned stride, unsigned mask) {
  unsigned any = 0;
  for (unsigned k = 0; k < kPerThread; ++k) {
    const uint4 value = __ldcg(data + element(k, stride, mask));
    any |= value.x | value.y | value.z | value.w;
  }
  if (any == 0) *data = {};
}

__global__ void combine(const uint4* a, const uint4* b, uint4* out) {
  const unsigned i = blockIdx.x * kBlock + threadIdx.x;
  const uint4 u = a[i], v = b[i];
  out[i] = {u.x + v.x, u.y + v.y, u.z + v.z, u.w + v.w};
}

__global__ void read_shared(unsigned* sink) {
  __shared__ uint4 tile[2 * kBlock];
  tile[threadIdx.x] = tile[threadIdx.x + kBlock] = {1, 2, 3, threadIdx.x};
  __syncthreads();
  const auto base = static_cast<unsigned>(__cvta_generic_to_shared(tile + threadIdx.x));
  unsigned any = 0;
#pragma unroll 16
  for (unsigned round = 0; round < kSharedRounds; ++round) {
    uint4 v;
    asm volatile("ld.volatile.shared.v4.u32 {%0,%1,%2,%3}, [%4];"
                 : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w)
                 : "r"(base + round % 16 * 128));
    any |= v.x | v.y | v.z | v.w;
  }
  if (any == 0) *sink = 0;
}

// One lane per warp, as the compiler would merge a warp's atomics on one address.
__global__ void add_to_one(float* total) {
  if (threadIdx.x % 32 == 0) atomicAdd(total, 1.0f);
}

__global__ void add_to_many(unsigned* totals, unsigned stride, unsigned mask) {
  for (unsigned k = 0; k < kPerThread; ++k) atomicAdd(totals + element(k, stride, mask), k + 1);
}

unsigned mask_for(std::size_t bytes, std::size_t element_bytes) {
  return static_cast<unsigned>(bytes / element_bytes - 1);
}

// Accesses per second, of `accesses` made at `stride` over the first `bytes` of `buffer`.
template <class T>
double sweep(Timer& timer, void (*kernel)(T*, unsigned, unsigned), const DeviceBuffer& buffer,
             std::size_t bytes, unsigned stride, std::size_t accesses) {
  return accesses / best_seconds(timer, [&] {
           kernel<<<blocks_for(accesses, kPerThread * kBlock), kBlock>>>(
               buffer.get<T>(), stride, mask_for(bytes, sizeof(T)));
         });
}

void measure_dram(Timer& timer, const DeviceBuffer& a, Values& values) {
  const std::size_t bytes = a.bytes(), count = bytes / sizeof(uint4);
  const DeviceBuffer b{bytes}, c{bytes};
  values["dram_write"] = sizeof(uint4) * sweep(timer, fill, a, bytes, 1, count);
  values["dram_read"] = sizeof(uint4) * sweep(timer, read, a, bytes, 1, count);
  values["device_copy"] =
      2.0 * bytes / best_seconds(timer, [&] {
        check(cudaMemcpyAsync(b.get(), a.get(), bytes, cudaMemcpyDeviceToDevice), "copying");
      });
  values["dram_mixed"] = 3.0 * bytes / best_seconds(timer, [&] {
                           combine<<<blocks_for(count, kBlock), kBlock>>>(
                               a.get<uint4>(), b.get<uint4>(), c.get<uint4>());
                         });
}

void measure_l2(Timer& timer, const DeviceBuffer& buffer, Values& values) {
  // A quarter of the L2: a card with two L2 partitions keeps a copy of the data in each.
  const std::size_t bytes = std::bit_floor(attribute(cudaDevAttrL2CacheSize) / 4U);
  const std::size_t accesses = std::size_t{1 << 20} * multiprocessors();
  constexpr unsigned kNextLine = 9;  // 144 bytes on: a line of its own for every lane.
  values["l2_read"] = sizeof(uint4) * sweep(timer, read, buffer, bytes, 1, accesses);
  values["l2_write"] = sizeof(uint4) * sweep(timer, fill, buffer, bytes, 1, accesses);
  values["l2_read_requests"] = sweep(timer, read, buffer, bytes, kNextLine, accesses / 4);
  values["l2_write_requests"] = sweep(timer, fill, buffer, bytes, kNextLine, accesses / 4);
  values["atomics_spread"] =
      sweep(timer, add_to_many, buffer, bytes, 4 * kNextLine + 1, accesses / 8);
  constexpr unsigned kBlocks = 1 << 15;
  values["atomics_one_address"] = kBlocks * (kBlock / 32) / best_seconds(timer, [&] {
                                    add_to_one<<<kBlocks, kBlock>>>(buffer.get<float>());
                                  });
}

}  // namespace

void measure_memory(Timer& timer, Values& values) {
  std::size_t free = 0, total = 0;
  check(cudaMemGetInfo(&free, &total), "asking for the free memory");
  const DeviceBuffer buffer{std::min(kMaxBytes, std::bit_floor(free / 4))};
  if (buffer.bytes() < 4 * static_cast<std::size_t>(attribute(cudaDevAttrL2CacheSize))) {
    throw Refused{"the card has too little free memory to measure its bandwidth"};
  }
  measure_dram(timer, buffer, values);
  measure_l2(timer, buffer, values);
  const unsigned blocks = 8 * multiprocessors();
  values["shared_read"] =
      1.0 * sizeof(uint4) * blocks * kBlock * kSharedRounds /
      best_seconds(timer, [&] { read_shared<<<blocks, kBlock>>>(buffer.get<unsigned>()); });
}

}  // namespace gpuwhy::bench
