// Brings a window of a scanned microscope slide to the card and measures its staining, as the
// viewer pans.
#include "common.cuh"

constexpr int SLIDE_W = 4096, W = 2048, H = 2048, PANS = 16;

__global__ void stain(float* window) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  window[i] = 1.f - 0.5f * window[i];
}

namespace v1 {
void bring(float* window, const float* corner) {
  constexpr size_t ROW = W * sizeof(float);
  for (int y = 0; y < H; ++y, window += W, corner += SLIDE_W) {
    CHECK(cudaMemcpyAsync(window, corner, ROW, cudaMemcpyHostToDevice));  // gpuwhy: transfer-bound
  }
}
}  // namespace v1

namespace v2 {
void bring(float* window, const float* corner) {
  CHECK(cudaMemcpy2DAsync(window, W * sizeof(float), corner, SLIDE_W * sizeof(float),
                          W * sizeof(float), H, cudaMemcpyHostToDevice));
}
}  // namespace v2

int main(int argc, char** argv) {
  auto bring = pick_version(argc, argv) == 1 ? v1::bring : v2::bring;
  float* slide;
  CHECK(cudaMallocHost(&slide, SLIDE_W * H * sizeof(float)));
  CHECK(cudaMemcpy(slide, device_values(SLIDE_W * H, 1), SLIDE_W * H * sizeof(float),
                   cudaMemcpyDeviceToHost));
  float* window = device_array<float>(W * H);
  auto show = [&](int pan) {
    bring(window, slide + 64 * pan);
    stain<<<W * H / 256, 256>>>(window);
  };
  show(0);
  double seconds = wall_seconds([&] {
    for (int pan = 1; pan <= PANS; ++pan) show(pan);
  });

  spot_check(window, W * H, W, [](size_t i, float got) {
    expect(i, got, 1 - 0.5 * value_at(i / W * SLIDE_W + 64 * PANS + i % W, 1), 1e-5);
  });
  return report(seconds);
}
