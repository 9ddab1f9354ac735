// A kernel that makes every kind of call: inlined, to a subroutine, and to the driver's functions.
#include <curand_kernel.h>

#include <cstdio>

template <class T>
__device__ T load(const T* from) {
  return __ldcs(from);
}

__device__ inline float twice(const float* from) { return 2 * load(from); }

__device__ __noinline__ float settle(float x) {
  while (x > 1) x = 0.5f * x + __sinf(x);
  return x;
}

extern "C" __global__ void advance(float* values, int count) {
  curandState state;
  curand_init(1, threadIdx.x, 0, &state);
  float sum = curand_uniform(&state);
  for (int k = 0; k < count; ++k) {
    sum += twice(values + k);
  }
  sum = settle(sum);
  float* scratch = new float[count];
  printf("%p\n", scratch);
  values[threadIdx.x] = sum;
}
