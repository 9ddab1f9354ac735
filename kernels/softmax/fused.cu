// One change from `separate`: a row stays in registers between the passes, so it is read once. A
// row that is too long for one block is spread over a cluster.
#include <cfloat>

#include "problem.cuh"

namespace softmax {
namespace {

template <class Held>
__global__ void __launch_bounds__(Held::kThreads)
    softmax_fused(const uint4* __restrict__ in, uint4* __restrict__ out, int vectors) {
  const unsigned nothing = pack_bf16(-INFINITY, -INFINITY);
  const int first = Held::row() * vectors;
  uint4 own[Held::kVectors];
  for (int v = 0; v < Held::kVectors; ++v) {
    own[v] = {nothing, nothing, nothing, nothing};
    if (Held::column(v) < vectors) own[v] = in[first + Held::column(v)];
  }
  // Each thread starts from its own maximum, so that one reduction is enough.
  __nv_bfloat162 maxima = __float2bfloat162_rn(-FLT_MAX / 2);
  for (const uint4 vector : own) {
    for (const unsigned pair : {vector.x, vector.y, vector.z, vector.w})
      maxima = __hmax2(maxima, reinterpret_cast<const __nv_bfloat162&>(pair));
  }
  const float largest = kLog2E * fmaxf(maxima.x, maxima.y);
  float sum = 0;
  for (const uint4 vector : own) {
    for (const float value : rows::Eight{vector}.values) sum += fast_exp2(kLog2E * value - largest);
  }
  const float2 row =
      rows::reduce<Held::kThreads, Held::kBlocks>({largest, sum}, rows::SumsOfPowers{});
  // Working the exponentials out again takes fewer registers than keeping them.
  const float shift = row.x + __log2f(row.y);
  for (int v = 0; v < Held::kVectors; ++v) {
    if (Held::column(v) >= vectors) break;
    out[first + Held::column(v)] = rows::Eight{rows::reread(own[v])}.packed(
        [&](float value, int) { return fast_exp2(kLog2E * value - shift); });
  }
  rows::leave<Held::kBlocks>();
}

void run(Problem& p) {
  rows::with_room_for_a_row([&]<class Held>(Held) { return Held::run(softmax_fused<Held>, p); });
}

const gpuwhy::Variant<Problem> kVariant{
    {.name = "fused", .idea = "One kernel, which keeps the row in registers."}, run};

}  // namespace
}  // namespace softmax
