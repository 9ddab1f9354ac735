// One change from `separate`: a row stays in registers between the passes, so it is read once. A
// row that is too long for one block is spread over a cluster.
#include "problem.cuh"

namespace rmsnorm {
namespace {

template <class Held>
__global__ void __launch_bounds__(Held::kThreads)
    rmsnorm_fused(const uint4* __restrict__ in, uint4* __restrict__ out, int vectors,
                  const uint4* __restrict__ weights) {
  const int first = Held::row() * vectors;
  uint4 own[Held::kVectors];
  for (int v = 0; v < Held::kVectors; ++v)
    own[v] = Held::column(v) < vectors ? in[first + Held::column(v)] : uint4{};
  float sum = 0;
  for (const uint4 vector : own) sum += squares(vector);
  sum = rows::reduce<Held::kThreads, Held::kBlocks>({sum, 0}, rows::Sums{}).x;
  const float scale = scale_of(sum, vectors);
  for (int v = 0; v < Held::kVectors; ++v) {
    if (Held::column(v) < vectors)
      out[first + Held::column(v)] = scaled(rows::reread(own[v]), scale, weights[Held::column(v)]);
  }
  rows::leave<Held::kBlocks>();
}

void run(Problem& p) {
  rows::with_room_for_a_row(
      [&]<class Held>(Held) { return Held::run(rmsnorm_fused<Held>, p, p.weight_vectors()); });
}

const gpuwhy::Variant<Problem> kVariant{
    {.name = "fused", .idea = "One kernel, which keeps the row in registers."}, run};

}  // namespace
}  // namespace rmsnorm
