// The rate of the tensor cores, for each instruction and type that the card has. The operands are
// random, because the card's power limits these rates and zeros need less of it.
#include <cstdint>

#include "bench/ceilings/ceilings.hpp"
#include "gpuwhy/case.hpp"

namespace gpuwhy::bench {
// It has a name, since nvcc warns of what a target leaves unused in an unnamed one.
namespace tensor {

constexpr int kBlock = 256, kBlocksPerSm = 2;
// Products in a row take turns among so many operands, and mma.sync's among so many sums.
constexpr int kOperands = 4, kChains = 8;
constexpr double kFlopsPerRun = 3e11;

#ifdef __CUDA_ARCH__
constexpr int kTarget = __CUDA_ARCH__ / 10;
#else
constexpr int kTarget = 0;
#endif
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
constexpr bool kTargetHasWgmma = true;
#else
constexpr bool kTargetHasWgmma = false;
#endif

// These keep random bits finite, and small enough for their sums to be.
constexpr unsigned kAsTf32 = 0xbf7fffff, kAsF16 = 0xbbffbbff, kAsFp8 = 0xb7b7b7b7, kAsInt8 = ~0U;

__device__ unsigned random_bits(unsigned index) {
  unsigned bits = (index * kBlock + threadIdx.x + 1) * 0x9e3779b1U;
  bits = (bits ^ bits >> 15) * 0x85ebca77U;
  return bits ^ bits >> 13;
}

struct Fragment {
  __device__ void fill(unsigned index, unsigned mask) {
    for (unsigned i = 0; i < 4; ++i) words[i] = random_bits(4 * index + i) & mask;
  }
  unsigned words[4];
};

// Each of these gives its depth, and whether a compute capability has it in hardware.
// clang-format off
#define GPUWHY_MMA(Name, mask, depth, condition, form, operands)                                  \
  struct Name {                                                                                   \
    static constexpr unsigned kMask = mask;                                                       \
    static constexpr double kFlops = 2.0 * 16 * 8 * depth;                                        \
    __host__ __device__ static constexpr bool is_on(int card) { return condition; }               \
    using Sum = unsigned;                                                                         \
    __device__ static void step(Sum* d, const unsigned* a, const unsigned* b) {                   \
      asm volatile("mma.sync.aligned.m16n8k" #depth ".row.col." form " {%0,%1,%2,%3}, " operands  \
                   ", {%0,%1,%2,%3};" : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3])            \
                   : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));           \
    }                                                                                             \
  }
GPUWHY_MMA(ShortF16, kAsF16, 8, card >= 75, "f32.f16.f16.f32", "{%4,%5}, {%8}");
GPUWHY_MMA(MmaF16, kAsF16, 16, card >= 80, "f32.f16.f16.f32", "{%4,%5,%6,%7}, {%8,%9}");
GPUWHY_MMA(MmaTf32, kAsTf32, 8, card >= 80, "f32.tf32.tf32.f32", "{%4,%5,%6,%7}, {%8,%9}");
GPUWHY_MMA(MmaInt8, kAsInt8, 32, card >= 80, "s32.s8.s8.s32", "{%4,%5,%6,%7}, {%8,%9}");
// The cards in between convert to FP16 first.
GPUWHY_MMA(MmaFp8, kAsFp8, 32, card == 89 || card >= 120, "f32.e4m3.e4m3.f32", "{%4,%5,%6,%7}, {%8,%9}");
// clang-format on

// Two of Ampere's products, or the one of twice the size that later cards need for their full rate.
struct MmaFp64 {
  static constexpr unsigned kMask = kAsTf32;
  static constexpr double kFlops = 2.0 * 16 * 8 * 4;
  __host__ __device__ static constexpr bool is_on(int card) {
    return card == 80 || card == 90 || card == 100;
  }
  using Sum = double;
  __device__ static void step(Sum* d, const unsigned* a, const unsigned* b) {
    const auto wide = [](const unsigned* words) {
      return __hiloint2double(static_cast<int>(words[1]), static_cast<int>(words[0]));
    };
    if (kTarget >= 90) {
      asm volatile(
          "mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0,%1,%2,%3}, {%4,%5}, {%6}, "
          "{%0,%1,%2,%3};"
          : "+d"(d[0]), "+d"(d[1]), "+d"(d[2]), "+d"(d[3])
          : "d"(wide(a)), "d"(wide(a + 2)), "d"(wide(b)));
    } else {
      for (int i = 0; i < 4; i += 2) {
        asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"
                     : "+d"(d[i]), "+d"(d[i + 1])
                     : "d"(wide(a + i)), "d"(wide(b)));
      }
    }
  }
};

template <class Mma>
__device__ void repeat_mma(unsigned* sink, int rounds) {
  Fragment a[kOperands], b[kChains / 2];
  for (int i = 0; i < kOperands; ++i) a[i].fill(i, Mma::kMask);
  for (int i = 0; i < kChains / 2; ++i) b[i].fill(kOperands + i, Mma::kMask);
  typename Mma::Sum sums[kChains][4] = {};
#pragma unroll 1
  for (int round = 0; round < rounds; ++round) {
    for (const Fragment& own : a) {
      for (int i = 0; i < kChains; ++i) Mma::step(sums[i], own.words, b[i / 2].words + i % 2 * 2);
    }
  }
  typename Mma::Sum total = 0;
  for (const auto& chain : sums) total += chain[0] + chain[1] + chain[2] + chain[3];
  if (total == 1) *sink = 1;
}

template <class Mma>
__global__ void __launch_bounds__(kBlock)
    mma_rate([[maybe_unused]] unsigned* sink, [[maybe_unused]] int rounds) {
  if constexpr (Mma::is_on(kTarget)) repeat_mma<Mma>(sink, rounds);
}

// Products of 64 x 128, with A in registers and B in shared memory.
// clang-format off
#define GPUWHY_TEN(t) "%" #t "0,%" #t "1,%" #t "2,%" #t "3,%" #t "4,%" #t "5,%" #t "6,%" #t "7,%" #t "8,%" #t "9,"
#define GPUWHY_SUMS_4(i) "+r"(d[i]), "+r"(d[i + 1]), "+r"(d[i + 2]), "+r"(d[i + 3])
#define GPUWHY_SUMS_16(i) GPUWHY_SUMS_4(i), GPUWHY_SUMS_4(i + 4), GPUWHY_SUMS_4(i + 8), GPUWHY_SUMS_4(i + 12)
#define GPUWHY_WGMMA(Name, mask, depth, form, options)                                            \
  struct Name {                                                                                   \
    static constexpr unsigned kMask = mask;                                                       \
    static constexpr double kFlops = 2.0 * 16 * 128 * depth;                                      \
    static constexpr bool is_on(int card) { return card == 90; }                                  \
    __device__ static void step(unsigned* d, const unsigned* a, std::uint64_t b) {                \
      asm volatile("wgmma.mma_async.sync.aligned.m64n128k" #depth "." form " {" GPUWHY_TEN()      \
                   GPUWHY_TEN(1) GPUWHY_TEN(2) GPUWHY_TEN(3) GPUWHY_TEN(4) GPUWHY_TEN(5)          \
                   "%60,%61,%62,%63}, {%64,%65,%66,%67}, %68, 1" options ";"                      \
                   : GPUWHY_SUMS_16(0), GPUWHY_SUMS_16(16), GPUWHY_SUMS_16(32), GPUWHY_SUMS_16(48) \
                   : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b));                         \
    }                                                                                             \
  }
GPUWHY_WGMMA(WgmmaF16, kAsF16, 16, "f32.f16.f16", ", 1, 1, 0");
GPUWHY_WGMMA(WgmmaTf32, kAsTf32, 8, "f32.tf32.tf32", ", 1, 1");
GPUWHY_WGMMA(WgmmaFp8, kAsFp8, 32, "f32.e4m3.e4m3", ", 1, 1");
GPUWHY_WGMMA(WgmmaInt8, kAsInt8, 32, "s32.s8.s8", "");
// clang-format on

template <class Wgmma>
__device__ void repeat_wgmma(unsigned* sink, int rounds) {
  constexpr int kWords = 128 * 32;  // 128 swizzled rows of 128 bytes. A product takes 32 of each.
  __shared__ __align__(1024) unsigned b[kWords];
  for (int i = 0; i < kWords / kBlock; ++i)
    b[i * kBlock + threadIdx.x] = random_bits(4 * kOperands + i) & Wgmma::kMask;
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  __syncthreads();
  const std::uint64_t descriptor =
      (__cvta_generic_to_shared(b) & 0x3ffff) >> 4 | 1ULL << 16 | 64ULL << 32 | 1ULL << 62;
  Fragment a[kOperands];
  for (int i = 0; i < kOperands; ++i) a[i].fill(i, Wgmma::kMask);
  unsigned sums[64] = {};
#pragma unroll 1
  for (int round = 0; round < rounds; ++round) {
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
    for (int i = 0; i < kOperands; ++i) Wgmma::step(sums, a[i].words, descriptor + 2 * i);
    asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" ::: "memory");
  }
  unsigned total = 0;
  for (const unsigned sum : sums) total += sum;
  if (total == 1) *sink = 1;
}

template <class Wgmma>
__global__ void __launch_bounds__(kBlock, kBlocksPerSm)
    wgmma_rate([[maybe_unused]] unsigned* sink, [[maybe_unused]] int rounds) {
  if constexpr (kTargetHasWgmma) repeat_wgmma<Wgmma>(sink, rounds);
}

class Rates {
 public:
  Rates(Timer& timer, Values& values) : timer_{&timer}, values_{&values} {}

  template <class Mma>
  void of_mma(const char* name) const {
    measure<Mma>(name, mma_rate<Mma>, kOperands * kChains);
  }
  template <class Wgmma>
  void of_wgmma(const char* name) const {
    measure<Wgmma>(name, wgmma_rate<Wgmma>, kOperands);
  }

 private:
  template <class Operation>
  void measure(const char* name, void (*kernel)(unsigned*, int), int products_a_round) const {
    // The code may have been compiled for an older card, and the card may lack what a later one
    // has.
    cudaFuncAttributes code{};
    check(cudaFuncGetAttributes(&code, kernel), "reading a kernel's attributes");
    const bool is_empty = code.numRegs < 4 * kChains;
    if (is_empty || !Operation::is_on(code.binaryVersion)) return;
    const int blocks = kBlocksPerSm * multiprocessors();
    const double flops_a_round = Operation::kFlops * products_a_round * blocks * kBlock / 32;
    const int rounds = static_cast<int>(kFlopsPerRun / flops_a_round) + 1;
    const double seconds =
        best_seconds(*timer_, [&] { kernel<<<blocks, kBlock>>>(sink_.get<unsigned>(), rounds); });
    (*values_)[name] = flops_a_round * rounds / seconds;
  }

  Timer* timer_;
  Values* values_;
  DeviceBuffer sink_{sizeof(unsigned)};
};

}  // namespace tensor

void measure_tensor_cores(Timer& timer, Values& values) {
  using namespace tensor;
  const Rates rates{timer, values};
  rates.of_mma<ShortF16>("tensor_flops");
  rates.of_mma<MmaF16>("mma_f16");
  rates.of_mma<MmaTf32>("mma_tf32");
  rates.of_mma<MmaFp8>("mma_fp8");
  rates.of_mma<MmaInt8>("mma_int8");
  rates.of_mma<MmaFp64>("mma_fp64");
  rates.of_wgmma<WgmmaF16>("wgmma_f16");
  rates.of_wgmma<WgmmaTf32>("wgmma_tf32");
  rates.of_wgmma<WgmmaFp8>("wgmma_fp8");
  rates.of_wgmma<WgmmaInt8>("wgmma_int8");
}

}  // namespace gpuwhy::bench
