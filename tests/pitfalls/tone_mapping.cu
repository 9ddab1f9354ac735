// Brings each frame of a film to the card, adjusts its tones, and brings it back.
#include "common.cuh"

constexpr int PIXELS = 1 << 22, FRAMES = 60, ROUNDS = 2000;
constexpr size_t BYTES = PIXELS * sizeof(float);

__host__ __device__ inline float mapped(float tone) {
  float level = 0;
  for (int round = 0; round < ROUNDS; ++round) level = fmaf(level, 0.99f, tone);
  return level;
}

__global__ void adjust(float* frame) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  frame[i] = mapped(frame[i]);
}

int main(int argc, char** argv) {
  const int lanes = pick_version(argc, argv) == 1 ? 1 : 3;
  float *film, *result, *frames = device_array<float>(3 * PIXELS);
  CHECK(cudaMallocHost(&film, BYTES + FRAMES * sizeof(float)));
  CHECK(cudaMallocHost(&result, 3 * BYTES));
  for (int i = 0; i < PIXELS + FRAMES; ++i) film[i] = value_at(i, 1);
  cudaStream_t streams[3];
  for (auto& stream : streams) CHECK(cudaStreamCreate(&stream));
  adjust<<<1, 256>>>(frames);
  double seconds = wall_seconds([&] {
    for (int f = 0; f < FRAMES; ++f) {
      const cudaStream_t s = streams[f % lanes];
      float *frame = frames + f % lanes * PIXELS, *out = result + f % 3 * PIXELS;
      CHECK(cudaMemcpyAsync(frame, film + f, BYTES, cudaMemcpyDefault, s));  // gpuwhy: no-overlap
      adjust<<<PIXELS / 256, 256, 0, s>>>(frame);
      CHECK(cudaMemcpyAsync(out, frame, BYTES, cudaMemcpyDefault, s));  // gpuwhy: no-overlap
    }
  });

  expect(0, result[(FRAMES - 1) % 3 * PIXELS], mapped(film[FRAMES - 1]), 1e-4);
  return report(seconds);
}
