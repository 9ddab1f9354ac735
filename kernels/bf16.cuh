// What the bf16 cases share.
#pragma once

#include <cuda_bf16.h>

using bf16 = __nv_bfloat16;

constexpr float kLog2E = 1.4426950408889634F;

#ifdef __CUDACC__
/// Two values in one register, the first in its low half.
__device__ inline unsigned pack_bf16(float first, float second) {
  const __nv_bfloat162 pair = __floats2bfloat162_rn(first, second);
  return *reinterpret_cast<const unsigned*>(&pair);
}

__device__ inline float2 unpack_bf16(unsigned pair) {
  return {__uint_as_float(pair << 16), __uint_as_float(pair & 0xffff0000)};
}

/// 2 to the power x, in one instruction. `exp2f` takes three more, for the smallest results.
__device__ inline float fast_exp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
#endif
