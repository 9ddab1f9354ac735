// Checks, test data and timing shared by the programs in this folder.
#pragma once
#include <cuda_runtime.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#define CHECK(call)                                                            \
  do {                                                                         \
    cudaError_t status_ = (call);                                              \
    if (status_ != cudaSuccess) {                                              \
      fprintf(stderr, "line %d: %s\n", __LINE__, cudaGetErrorString(status_)); \
      exit(2);                                                                 \
    }                                                                          \
  } while (0)

inline int pick_version(int argc, char** argv) {
  if (argc == 2 && !strcmp(argv[1], "slow")) return 1;
  if (argc == 2 && !strcmp(argv[1], "fixed")) return 2;
  fprintf(stderr, "usage: %s slow|fixed\n", argv[0]);
  exit(2);
}

// Test data is a pure function of (index, seed), so the host can rebuild any element.
__host__ __device__ inline uint32_t bits_at(uint32_t i, uint32_t seed) {
  uint32_t h = (i + seed * 0x3c6ef372u) * 0x9e3779b1u;
  h = (h ^ (h >> 15)) * 0x85ebca77u;
  h = (h ^ (h >> 13)) * 0xc2b2ae3du;
  return h ^ (h >> 16);
}

__host__ __device__ inline float value_at(uint32_t i, uint32_t seed, float lo = 0.f,
                                          float hi = 1.f) {
  return lo + (hi - lo) * ((bits_at(i, seed) >> 8) * (1.f / 16777216.f));
}

static __global__ void generate(float* out, uint32_t n, uint32_t seed, float lo, float hi) {
  for (uint32_t i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
    out[i] = value_at(i, seed, lo, hi);
}

// Combines the values of a block's threads by shuffles, and gives every thread the result.
template <class Combine>
__device__ float over_block(float value, float neutral, Combine combine) {
  __shared__ float of_warp[32];
  const auto over_warp = [&](float own) {
    for (int step = 16; step > 0; step /= 2) own = combine(own, __shfl_xor_sync(~0u, own, step));
    return own;
  };
  value = over_warp(value);
  __syncthreads();  // The last result has been read.
  if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = value;
  __syncthreads();
  return over_warp(threadIdx.x % 32 < blockDim.x / 32 ? of_warp[threadIdx.x % 32] : neutral);
}

template <class T>
T* device_array(size_t n) {
  T* p;
  CHECK(cudaMalloc(&p, n * sizeof(T)));
  return p;
}

inline float* device_values(size_t n, uint32_t seed, float lo = 0.f, float hi = 1.f) {
  float* p = device_array<float>(n);
  generate<<<(unsigned)((n + 1023) / 1024), 256>>>(p, (uint32_t)n, seed, lo, hi);
  CHECK(cudaGetLastError());
  return p;
}

template <class T>
T* upload(const std::vector<T>& v) {
  T* p = device_array<T>(v.size());
  CHECK(cudaMemcpy(p, v.data(), v.size() * sizeof(T), cudaMemcpyHostToDevice));
  return p;
}

template <class T>
std::vector<T> download(const T* p, size_t n) {
  std::vector<T> v(n);
  CHECK(cudaMemcpy(v.data(), p, n * sizeof(T), cudaMemcpyDeviceToHost));
  return v;
}

// Calls check(index, value) on a window at the start, the middle and the end of a device array.
template <class T, class F>
void spot_check(const T* p, size_t n, size_t window, F check) {
  for (size_t first : {size_t(0), (n - window) / 2, n - window}) {
    std::vector<T> v = download(p + first, window);
    for (size_t k = 0; k < window; ++k) check(first + k, v[k]);
  }
}

inline void expect(size_t where, double got, double want, double rel, double abs = 0) {
  if (std::fabs(got - want) <= abs + rel * std::fabs(want)) return;
  fprintf(stderr, "wrong result at %zu: got %.9g, want %.9g\n", where, got, want);
  exit(1);
}

// Calls step() once untimed, then `reps` times between two events.
template <class F>
double device_seconds(int reps, F step) {
  cudaEvent_t begin, end;
  CHECK(cudaEventCreate(&begin));
  CHECK(cudaEventCreate(&end));
  step();
  CHECK(cudaGetLastError());
  CHECK(cudaEventRecord(begin));
  for (int r = 0; r < reps; ++r) step();
  CHECK(cudaEventRecord(end));
  CHECK(cudaEventSynchronize(end));
  CHECK(cudaGetLastError());
  float ms;
  CHECK(cudaEventElapsedTime(&ms, begin, end));
  return ms * 1e-3;
}

template <class F>
double wall_seconds(F work) {
  CHECK(cudaDeviceSynchronize());
  auto begin = std::chrono::steady_clock::now();
  work();
  CHECK(cudaDeviceSynchronize());
  CHECK(cudaGetLastError());
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - begin).count();
}

inline int report(double seconds) {
  printf("seconds=%.6f\n", seconds);
  return 0;
}
