// Twenty kernels of like length, some of them flawed, for timing a profiler.
#include <utility>

#include "workload.cuh"

constexpr int kValues = 1 << 25;
constexpr int kSteps = 10;

template <int kStride>
__global__ void gather(const float* in, float* out) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = in[i * kStride % kValues];
}

template <int kRadius>
__global__ void smooth(const float* in, float* out) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = 0;
  for (int k = -kRadius; k <= kRadius; ++k) sum += in[(i + k) & (kValues - 1)];
  out[i] = sum / (2 * kRadius + 1);
}

template <int kStride>
__global__ void exchange(const float* in, float* out) {
  __shared__ float tile[kThreads * kStride];
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  tile[threadIdx.x * kStride] = in[i];
  __syncthreads();
  out[i] = tile[(kThreads - 1 - threadIdx.x) * kStride];
}

template <int kRounds>
__global__ void relax(const float* in, float* out) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  float value = in[i];
  for (int round = 0; round < kRounds; ++round) value = 0.3 * value + 0.7;
  out[i] = value;
}

template <int kRounds>
__global__ void soften(const float* in, float* out) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  float value = in[i];
  for (int round = 0; round < kRounds; ++round) value = logf(2 + value) / (1 + value);
  out[i] = value;
}

int main() {
  void (*const kernels[])(const float*, float*) = {
      gather<1>, gather<3>,   gather<5>,   gather<9>,    smooth<1>,    smooth<2>, smooth<4>,
      smooth<8>, exchange<1>, exchange<4>, exchange<16>, exchange<32>, relax<1>,  relax<2>,
      relax<4>,  relax<8>,    soften<1>,   soften<2>,    soften<3>,    soften<4>};
  float *in = nullptr, *out = nullptr;
  check(cudaMalloc(&in, kValues * sizeof(float)));
  check(cudaMalloc(&out, kValues * sizeof(float)));
  check(cudaMemset(in, 0, kValues * sizeof(float)));
  for (int step = 0; step < kSteps; ++step) {
    for (const auto kernel : kernels) {
      kernel<<<kValues / kThreads, kThreads>>>(in, out);
      std::swap(in, out);
    }
  }
  check(cudaGetLastError());
  float result = 0;
  check(cudaMemcpy(&result, in, sizeof(float), cudaMemcpyDeviceToHost));
  std::printf("result=%.4f\n", result);
}
