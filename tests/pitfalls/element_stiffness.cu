// Rotates each finite element's stiffness matrix into the global frame.
#include <cublas_v2.h>

#include "common.cuh"

constexpr int DOF = 24, SIZE = DOF * DOF, ELEMENTS = 4000, LOAD_STEPS = 8;
const float ONE = 1.f, ZERO = 0.f;

namespace v1 {
void rotate(cublasHandle_t blas, const float* frame, const float* local, float* global) {
  constexpr cublasOperation_t N = CUBLAS_OP_N;
  constexpr int D = DOF;
  for (int e = 0; e < ELEMENTS; ++e) {
    const float *a = frame + e * SIZE, *b = local + e * SIZE;
    float* c = global + e * SIZE;
    cublasSgemm(blas, N, N, D, D, D, &ONE, a, D, b, D, &ZERO, c, D);  // gpuwhy: launch-overhead
  }
}
}  // namespace v1

namespace v2 {
void rotate(cublasHandle_t blas, const float* frame, const float* local, float* global) {
  cublasSgemmStridedBatched(blas, CUBLAS_OP_N, CUBLAS_OP_N, DOF, DOF, DOF, &ONE, frame, DOF, SIZE,
                            local, DOF, SIZE, &ZERO, global, DOF, SIZE, ELEMENTS);
}
}  // namespace v2

int main(int argc, char** argv) {
  auto turn = pick_version(argc, argv) == 1 ? v1::rotate : v2::rotate;
  float* frame = device_values(ELEMENTS * SIZE, 1);
  float* local = device_values(ELEMENTS * SIZE, 2);
  float* global = device_array<float>(ELEMENTS * SIZE);
  cublasHandle_t blas;
  if (cublasCreate(&blas) != CUBLAS_STATUS_SUCCESS) return 2;
  turn(blas, frame, local, global);
  double seconds = wall_seconds([&] {
    for (int s = 0; s < LOAD_STEPS; ++s) turn(blas, frame, local, global);
  });

  spot_check(global, ELEMENTS * SIZE, SIZE, [](size_t i, float got) {
    int base = i / SIZE * SIZE, row = i % DOF, column = i % SIZE / DOF;
    double want = 0;
    for (int k = 0; k < DOF; ++k)
      want += value_at(base + k * DOF + row, 1) * value_at(base + column * DOF + k, 2);
    expect(i, got, want, 1e-3);
  });
  return report(seconds);
}
