// A short kernel that launches a long one from the device. Prints the time by CUDA's events.
// With "queued" the host waits once, with "each" after every launch, and with "late" it first
// sleeps. With "graph", the short kernel launches a graph.
#include <chrono>
#include <string>
#include <thread>

#include "workload.cuh"

constexpr int kElements = 1 << 22;
constexpr int kStride = 32;
constexpr int kSteps = 100;

extern "C" __global__ void child(const float* in, float* out) {
  const size_t i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = in[i * kStride];
}

extern "C" __global__ void parent(const float* in, float* out) {
  child<<<kElements / kThreads, kThreads>>>(in, out);
}

extern "C" __global__ void graph_parent(cudaGraphExec_t graph) {
  cudaGraphLaunch(graph, cudaStreamGraphTailLaunch);
}

template <class Launch>
cudaGraphExec_t graph_of(cudaStream_t stream, Launch launch) {
  cudaGraph_t graph;
  cudaGraphExec_t ready;
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  launch();
  check(cudaStreamEndCapture(stream, &graph));
  check(cudaGraphInstantiate(&ready, graph, cudaGraphInstantiateFlagDeviceLaunch));
  check(cudaGraphUpload(ready, stream));
  return ready;
}

int main(int argc, char** argv) {
  const std::string mode = argc > 1 ? argv[1] : "queued";
  float *in = nullptr, *out = nullptr;
  cudaStream_t stream;
  cudaEvent_t start, end;
  check(cudaMalloc(&in, sizeof(float) * kElements * kStride));
  check(cudaMalloc(&out, sizeof(float) * kElements));
  check(cudaStreamCreate(&stream));
  check(cudaEventCreate(&start));
  check(cudaEventCreate(&end));
  cudaGraphExec_t outer = nullptr;
  if (mode == "graph") {
    const cudaGraphExec_t inner =
        graph_of(stream, [&] { child<<<kElements / kThreads, kThreads, 0, stream>>>(in, out); });
    outer = graph_of(stream, [&] { graph_parent<<<1, 1, 0, stream>>>(inner); });
  }

  for (int step = 0; step <= kSteps; ++step) {
    if (step == 1) check(cudaEventRecord(start, stream));  // The first is a warm-up.
    if (outer) {
      check(cudaGraphLaunch(outer, stream));
    } else {
      parent<<<1, 1, 0, stream>>>(in, out);
    }
    if (mode == "late") std::this_thread::sleep_for(std::chrono::milliseconds(2));
    if (mode != "queued") check(cudaStreamSynchronize(stream));
  }
  check(cudaEventRecord(end, stream));
  check(cudaDeviceSynchronize());
  float milliseconds = 0;
  check(cudaEventElapsedTime(&milliseconds, start, end));
  std::printf("seconds=%f\n", 1e-3 * milliseconds);
}
