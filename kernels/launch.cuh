// For kernels that need more than <<<...>>>: a recent card, much shared memory, or clusters.
#pragma once

#include <gpuwhy/case.hpp>
#include <string>

namespace launch {

/// The compute capability that the code is being compiled for, as 80 or 90. A kernel returns at
/// once if this is too low, so that the rest of it is never assembled.
#ifdef __CUDA_ARCH__
constexpr int kTarget = __CUDA_ARCH__ / 10;
#else
constexpr int kTarget = 0;
#endif

/// The compute capabilities that have an instruction.
struct Feature {
  const char* name;
  int first;
  bool is_on_later_cards = true;
};
constexpr Feature kBf16Mma{"mma.sync on bf16", 80};
constexpr Feature kClusters{"thread block clusters", 90};
constexpr Feature kWgmma{"wgmma", 90, false};

/// Skips the variant unless the code of `kernel` for this card can have the feature.
template <class Kernel>
void require(Feature feature, Kernel* kernel) {
  cudaFuncAttributes code{};
  if (cudaFuncGetAttributes(&code, kernel) != cudaSuccess) return;  // The launch reports that.
  if (code.ptxVersion >= feature.first &&
      (feature.is_on_later_cards || code.binaryVersion == feature.first))
    return;
  throw gpuwhy::Unavailable{
      std::string{"it uses "} + feature.name + ", for which a card needs compute capability " +
      std::to_string(feature.first / 10) + "." + std::to_string(feature.first % 10) +
      (feature.is_on_later_cards ? " or later" : "")};
}

struct Shape {
  dim3 grid, block;
  std::size_t shared_bytes = 0;
  unsigned cluster = 1;
};

template <class... Parameters, class... Arguments>
void queue(void (*kernel)(Parameters...), const Shape& shape, const Arguments&... arguments) {
  cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                       static_cast<int>(shape.shared_bytes));
  cudaLaunchAttribute cluster{.id = cudaLaunchAttributeClusterDimension};
  cluster.val.clusterDim = {shape.cluster, 1, 1};
  const cudaLaunchConfig_t config{shape.grid, shape.block, shape.shared_bytes,
                                  nullptr,    &cluster,    shape.cluster > 1};
  cudaLaunchKernelEx(&config, kernel, arguments...);
}

/// The block's dynamic shared memory.
template <class T>
__device__ T& shared() {
  extern __shared__ __align__(1024) unsigned char dynamic_shared[];
  return *reinterpret_cast<T*>(dynamic_shared);
}

/// The form in which PTX takes an address in shared memory.
__device__ inline unsigned shared_address(const void* pointer) {
  return static_cast<unsigned>(__cvta_generic_to_shared(pointer));
}

}  // namespace launch
