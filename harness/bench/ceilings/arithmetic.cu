// The rate of each arithmetic pipe.
#include "bench/ceilings/ceilings.hpp"
#include "gpuwhy/case.hpp"

namespace gpuwhy::bench {
namespace {

constexpr int kBlock = 256;
constexpr int kBlocksPerSm = 16;
constexpr int kChains = 8;
constexpr int kUnroll = 32;

// Each step is one instruction in volatile assembly, so that the compiler can fold none of them.
struct Fma32 {
  using Value = float;
  __device__ static void step(float& x, float y) {
    asm volatile("fma.rn.f32 %0, %0, %1, 0f3e800000;" : "+f"(x) : "f"(y));
  }
};
struct Fma64 {
  using Value = double;
  __device__ static void step(double& x, double y) {
    asm volatile("fma.rn.f64 %0, %0, %1, 0d3fd0000000000000;" : "+d"(x) : "d"(y));
  }
};
struct Shift {
  using Value = unsigned;
  __device__ static void step(unsigned& x, unsigned y) {
    asm volatile("shf.l.wrap.b32 %0, %0, %0, %1;" : "+r"(x) : "r"(y));
  }
};
struct Special {
  using Value = float;
  __device__ static void step(float& x, float) {
    asm volatile("rsqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
  }
};
struct Widen {
  using Value = float;
  __device__ static void step(float& x, float) {
    double wide;
    asm volatile("cvt.f64.f32 %0, %1;" : "=d"(wide) : "f"(x));
    x = __int_as_float(__double2hiint(wide));
  }
};

template <class Operation>
__global__ void repeat(float* sink, int rounds, unsigned seed) {
  using Value = typename Operation::Value;
  const unsigned t = threadIdx.x;
  Value chains[kChains] = {Value(t + 1), Value(t + 2), Value(t + 3), Value(t + 4),
                           Value(t + 5), Value(t + 6), Value(t + 7), Value(t + 8)};
  const Value operand(seed);
#pragma unroll 1
  for (int round = 0; round < rounds; ++round) {
#pragma unroll
    for (int i = 0; i < kUnroll * kChains; ++i) Operation::step(chains[i % kChains], operand);
  }
  float total = 0;
  for (const Value& chain : chains) total += static_cast<float>(chain);
  if (total == -1) *sink = total;
}

// Operations per second, counting each thread's separately.
template <class Operation>
double rate(Timer& timer, int rounds) {
  const DeviceBuffer sink{sizeof(float)};
  const int blocks = kBlocksPerSm * multiprocessors();
  const double seconds = best_seconds(
      timer, [&] { repeat<Operation><<<blocks, kBlock>>>(sink.get<float>(), rounds, 1); });
  return 1.0 * blocks * kBlock * rounds * kUnroll * kChains / seconds;
}

}  // namespace

void measure_arithmetic(Timer& timer, Values& values) {
  values["fp32_flops"] = 2 * rate<Fma32>(timer, 128);
  values["fp64_flops"] = 2 * rate<Fma64>(timer, 32);
  values["integer_ops"] = rate<Shift>(timer, 64);
  values["special_ops"] = rate<Special>(timer, 16);
  values["fp64_conversions"] = rate<Widen>(timer, 8);
}

}  // namespace gpuwhy::bench
