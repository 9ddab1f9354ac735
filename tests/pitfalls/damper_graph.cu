// Lets many vibrations die down, with the stages of each step in a CUDA graph.
#include "common.cuh"

constexpr int POINTS = 1 << 16, STAGES = 12, STEPS = 400;

__global__ void damp(float* swing) { swing[blockIdx.x * blockDim.x + threadIdx.x] *= 0.9999f; }

cudaGraphExec_t step_as_graph(float* swing, cudaStream_t stream) {
  cudaGraph_t graph;
  cudaGraphExec_t step;
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  for (int stage = 0; stage < STAGES; ++stage) damp<<<POINTS / 256, 256, 0, stream>>>(swing);
  CHECK(cudaStreamEndCapture(stream, &graph));
  CHECK(cudaGraphInstantiate(&step, graph));  // gpuwhy: setup-in-loop
  CHECK(cudaGraphDestroy(graph));
  return step;
}

int main(int argc, char** argv) {
  const int version = pick_version(argc, argv);
  float* swing = device_values(POINTS, 1);
  cudaStream_t stream;
  CHECK(cudaStreamCreate(&stream));
  cudaGraphExec_t step = step_as_graph(swing, stream);
  double seconds = wall_seconds([&] {
    for (int s = 0; s < STEPS; ++s) {
      if (version == 1) {
        CHECK(cudaGraphExecDestroy(step));
        step = step_as_graph(swing, stream);
      }
      CHECK(cudaGraphLaunch(step, stream));
    }
  });

  spot_check(swing, POINTS, 16, [](size_t i, float got) {
    expect(i, got, value_at(i, 1) * std::pow(0.9999f, STAGES * STEPS), 1e-2);
  });
  return report(seconds);
}
