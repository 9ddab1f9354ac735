// Kernels that pass data to each other. tests/python/synthetic_chains.py launches them on paper.
#define KERNEL extern "C" __global__ void

__device__ int thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

template <class Map>
__device__ float4 mapped(float4 v, Map map) {
  return {map(v.x), map(v.y), map(v.z), map(v.w)};
}

KERNEL squared(const float4* in, float4* out) {
  out[thread_index()] = mapped(in[thread_index()], [](float x) { return x * x; });
}

KERNEL shifted(const float4* in, float4* out) {
  out[thread_index()] = mapped(in[thread_index()], [](float x) { return x + 1; });
}

KERNEL copied(const float4* in, float4* out) { out[thread_index()] = in[thread_index()]; }

KERNEL blurred(const float4* in, float4* out) {
  const float4 a = in[thread_index()], b = in[thread_index() + 32], c = in[thread_index() + 64];
  out[thread_index()] = {a.x + b.x + c.x, a.y + b.y + c.y, a.z + b.z + c.z, a.w + b.w + c.w};
}

KERNEL warp_sums(const float4* in, float* sums) {
  const float4 v = in[thread_index()];
  float sum = v.x + v.y + v.z + v.w;
  for (int step = 16; step > 0; step /= 2) sum += __shfl_xor_sync(~0u, sum, step);
  if (threadIdx.x % 32 == 0) sums[thread_index() / 32] = sum;
}

KERNEL scaled_by_warp(const float4* in, float4* out, const float* sums) {
  const float scale = sums[thread_index() / 32];
  out[thread_index()] = mapped(in[thread_index()], [&](float x) { return scale * x; });
}

KERNEL scaled_by_total(const float4* in, float4* out, const float* total) {
  out[thread_index()] = mapped(in[thread_index()], [&](float x) { return *total * x; });
}
