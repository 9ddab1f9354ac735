// The energy of each short frame of a recording.
#include "common.cuh"

constexpr int FRAME = 512, FRAMES = 1 << 17, BLOCKS = 2048;

namespace v1 {
__global__ void energies(const float* __restrict__ samples, float* __restrict__ out) {
  __shared__ float partial[FRAME];
  for (int frame = blockIdx.x; frame < FRAMES; frame += gridDim.x) {
    const float sample = samples[frame * FRAME + threadIdx.x];
    partial[threadIdx.x] = sample * sample;
    __syncthreads();
    for (int half = FRAME / 2, t = threadIdx.x; half > 0; half /= 2) {
      if (t < half) partial[t] += partial[t + half];  // gpuwhy: barrier-bound
      __syncthreads();
    }
    if (threadIdx.x == 0) out[frame] = partial[0];
  }
}
}  // namespace v1

namespace v2 {
__global__ void energies(const float* __restrict__ samples, float* __restrict__ out) {
  for (int frame = blockIdx.x; frame < FRAMES; frame += gridDim.x) {
    const float sample = samples[frame * FRAME + threadIdx.x];
    const float total = over_block(sample * sample, 0, [](float a, float b) { return a + b; });
    if (threadIdx.x == 0) out[frame] = total;
  }
}
}  // namespace v2

int main(int argc, char** argv) {
  auto energies = pick_version(argc, argv) == 1 ? v1::energies : v2::energies;
  float* samples = device_values(FRAMES * FRAME, 1);
  float* out = device_array<float>(FRAMES);
  double seconds = device_seconds(60, [&] { energies<<<BLOCKS, FRAME>>>(samples, out); });

  spot_check(out, FRAMES, 16, [](size_t frame, float got) {
    double want = 0;
    for (int s = 0; s < FRAME; ++s) want += std::pow(value_at(frame * FRAME + s, 1), 2);
    expect(frame, got, want, 1e-4);
  });
  return report(seconds);
}
