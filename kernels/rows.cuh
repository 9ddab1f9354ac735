// What the cases that normalise rows of bf16 share. The size is a row's length, rounded up to a
// multiple of eight so that every row is aligned to 16 bytes.
#pragma once

#include <algorithm>
#include <gpuwhy/case.hpp>

#include "bf16.cuh"
#ifdef __CUDACC__
#include "cluster.cuh"
#endif

namespace rows {

constexpr std::size_t kMaxWidth = 65536, kMaxElements = std::size_t{1} << 27;

inline gpuwhy::CaseInfo info(const char* name, const char* question) {
  return {.name = name,
          .question = question,
          .size = 8192,
          .unit = "elements in a row",
          .max_size = kMaxWidth,
          .check_sizes = {1, 100, 1031}};
}

/// Four times as many rows as columns, as far as that makes no more than 256 MB.
struct Matrices {
  Matrices(gpuwhy::Setup& setup, double largest)
      : width{static_cast<int>((setup.size() + 7) / 8 * 8)},
        height{static_cast<int>(std::min(4 * setup.size(), kMaxElements / width))},
        in{setup.random<bf16>(width * height, -largest, largest)},
        out{setup.output<bf16>(width * height)},
        scratch{setup.scratch()} {}

#ifdef __CUDACC__
  /// As vectors of eight values.
  const uint4* from() const { return reinterpret_cast<const uint4*>(in.device()); }
  uint4* to() const { return reinterpret_cast<uint4*>(out.device()); }
  int vectors() const { return width / 8; }
#endif

  int width, height;
  gpuwhy::Input<bf16> in;
  gpuwhy::Output<bf16> out;
  gpuwhy::Scratch scratch;
};

#ifdef __CUDACC__
struct Eight {
  __device__ explicit Eight(uint4 vector) {
    const unsigned pairs[] = {vector.x, vector.y, vector.z, vector.w};
    for (int i = 0; i < 4; ++i) {
      values[2 * i] = unpack_bf16(pairs[i]).x;
      values[2 * i + 1] = unpack_bf16(pairs[i]).y;
    }
  }
  /// Packs `change(value, index)` of each.
  template <class Change>
  __device__ uint4 packed(Change change) const {
    const auto pair = [&](int i) {
      return pack_bf16(change(values[i], i), change(values[i + 1], i + 1));
    };
    return {pair(0), pair(2), pair(4), pair(6)};
  }

  float values[8];
};

/// The same vector, but the compiler must unpack it again, as it does not know that blockIdx.y is
/// 0. It would otherwise keep the floats, in twice the registers.
__device__ inline uint4 reread(uint4 vector) {
  return {vector.x + blockIdx.y, vector.y + blockIdx.y, vector.z + blockIdx.y,
          vector.w + blockIdx.y};
}

/// Combines a pair of floats from each thread of the `kBlocks` blocks of a cluster. Every thread
/// gets the result. A kernel calls this once, and then `leave` before it ends.
template <int kThreads, int kBlocks = 1, class Combine>
__device__ float2 reduce(float2 own, Combine combine) {
  constexpr int kWarps = kThreads / 32;
  __shared__ float2 of_warps[kWarps];
  const auto among_lanes = [&](int lanes) {
    for (int offset = lanes / 2; offset > 0; offset /= 2)
      own =
          combine(own, {__shfl_xor_sync(~0u, own.x, offset), __shfl_xor_sync(~0u, own.y, offset)});
  };
  among_lanes(32);
  if (threadIdx.x % 32 == 0) of_warps[threadIdx.x / 32] = own;
  __syncthreads();
  own = of_warps[threadIdx.x % kWarps];
  among_lanes(kWarps);
  if constexpr (kBlocks > 1 && launch::kTarget >= 90) {
    __shared__ float2 of_block;
    if (threadIdx.x == 0) of_block = own;
    cluster::arrive();
    cluster::wait();
    own = cluster::read(threadIdx.x % kBlocks, &of_block);
    among_lanes(kBlocks);
    cluster::arrive_relaxed();
  }
  return own;
}

/// A block's shared memory must last until the others have read it.
template <int kBlocks>
__device__ void leave() {
  if constexpr (kBlocks > 1 && launch::kTarget >= 90) cluster::wait();
}

struct Sums {
  __device__ float2 operator()(float2 a, float2 b) const { return {a.x + b.x, 0}; }
};

/// Joins two parts of a row, each as its maximum and its sum of 2^(value - maximum).
struct SumsOfPowers {
  __device__ float2 operator()(float2 a, float2 b) const {
    const float largest = fmaxf(a.x, b.x);
    return {largest, a.y * fast_exp2(a.x - largest) + b.y * fast_exp2(b.x - largest)};
  }
};

/// How a row is held in registers: by so many blocks and threads, each with so many vectors.
template <int kClusterBlocks, int kBlockThreads, int kThreadVectors>
struct Held {
  static constexpr int kBlocks = kClusterBlocks, kThreads = kBlockThreads,
                       kVectors = kThreadVectors;

  __device__ static int row() { return blockIdx.x / kBlocks; }
  __device__ static int column(int vector) {
    return (blockIdx.x % kBlocks * kVectors + vector) * kThreads + threadIdx.x;
  }

  /// Runs `kernel` if a row fits.
  template <class Kernel, class... Arguments>
  static bool run(Kernel* kernel, const Matrices& p, Arguments... arguments) {
    if (p.vectors() > kBlocks * kThreads * kVectors) return false;
    if (kBlocks > 1) launch::require(launch::kClusters, kernel);
    launch::queue(kernel, {static_cast<unsigned>(p.height * kBlocks), kThreads, 0, kBlocks},
                  p.from(), p.to(), p.vectors(), arguments...);
    return true;
  }
};

/// Calls `run` with ever larger ways to hold a row, until it returns true.
template <class Run>
void with_room_for_a_row(Run run) {
  static_cast<void>(run(Held<1, 128, 4>{}) || run(Held<1, 256, 4>{}) || run(Held<1, 256, 8>{}) ||
                    run(Held<1, 512, 8>{}) || run(Held<8, 128, 8>{}));
}
#endif

}  // namespace rows
