// Counts the steps that each point of a picture takes to leave a Julia set's circle.
#include "common.cuh"

constexpr int SIDE = 4096, MAX_STEPS = 1000, RUN = 32;

__host__ __device__ int steps_from(int column, int row) {
  double x = 3.0 * column / SIDE - 1.5, y = 3.0 * row / SIDE - 1.5;
  int steps = 0;
  for (; steps < MAX_STEPS && x * x + y * y < 4; ++steps) {  // gpuwhy: divergence
    const double next = x * x - y * y - 0.12;
    y = 2 * x * y + 0.75, x = next;
  }
  return steps;
}

namespace v1 {
__global__ void draw(int* out) {
  const int first = (blockIdx.x * blockDim.x + threadIdx.x) * RUN;
  for (int i = first; i < first + RUN; ++i) out[i] = steps_from(i % SIDE, i / SIDE);
}
void launch(int* out) { draw<<<SIDE * SIDE / RUN / 128, 128>>>(out); }
}  // namespace v1

namespace v2 {
__global__ void draw(int* out) {
  const int column = blockIdx.x * 8 + threadIdx.x, row = blockIdx.y * 16 + threadIdx.y;
  out[row * SIDE + column] = steps_from(column, row);
}
void launch(int* out) { draw<<<dim3(SIDE / 8, SIDE / 16), dim3(8, 16)>>>(out); }
}  // namespace v2

int main(int argc, char** argv) {
  auto launch = pick_version(argc, argv) == 1 ? v1::launch : v2::launch;
  int* out = device_array<int>(SIDE * SIDE);
  double seconds = device_seconds(30, [&] { launch(out); });

  spot_check(out, SIDE * SIDE, 64,
             [](size_t i, int got) { expect(i, got, steps_from(i % SIDE, i / SIDE), 0, 1); });
  return report(seconds);
}
