// Three changes from `padded`. A tile has twice the side, so DRAM sees longer runs. Neighbouring
// blocks write along the same rows, since DRAM minds scattered writes more than scattered reads.
// And where the rows are aligned, each access moves 16 bytes.
#include "problem.cuh"

namespace transpose {
namespace {

constexpr int kSide = 64, kBlock = 512;

template <int kWidth>
struct alignas(4 * kWidth) Floats {
  float values[kWidth];
};

template <int kWidth>
__global__ void __launch_bounds__(kBlock)
    transpose_tuned(const float* __restrict__ in, float* __restrict__ out, int n) {
  using Vector = Floats<kWidth>;
  constexpr int kAcross = kSide / kWidth, kRowsAtOnce = kBlock / kAcross;
  __shared__ float tile[kSide][kSide + 1];
  const int top = blockIdx.x * kSide, left = blockIdx.y * kSide;
  const int y = threadIdx.x / kAcross, x = threadIdx.x % kAcross * kWidth;
  Vector own[kSide / kRowsAtOnce];
  for (int k = 0; k < kSide / kRowsAtOnce; ++k) {
    const int row = min(top + y + k * kRowsAtOnce, n - 1);
    own[k] = *reinterpret_cast<const Vector*>(&in[row * n + min(left + x, n - kWidth)]);
  }
  for (int k = 0; k < kSide / kRowsAtOnce; ++k) {
    for (int i = 0; i < kWidth; ++i) tile[y + k * kRowsAtOnce][x + i] = own[k].values[i];
  }
  __syncthreads();
  for (int k = 0; k < kSide; k += kRowsAtOnce) {
    Vector column;
    for (int i = 0; i < kWidth; ++i) column.values[i] = tile[x + i][y + k];
    if (left + y + k < n && top + x < n)
      *reinterpret_cast<Vector*>(&out[(left + y + k) * n + top + x]) = column;
  }
}

void run(Problem& p) {
  const unsigned tiles = gpuwhy::blocks_for(p.n, kSide);
  const auto kernel = p.n % 4 == 0 ? transpose_tuned<4> : transpose_tuned<1>;
  kernel<<<dim3{tiles, tiles}, kBlock>>>(p.in.device(), p.out.device(), p.n);
}

const gpuwhy::Variant<Problem> kVariant{
    {.name = "tuned", .idea = "Padded tiles of 64 x 64, taken along the rows of the output."}, run};

}  // namespace
}  // namespace transpose
