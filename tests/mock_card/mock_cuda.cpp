// A MOCK of a card: the few calls of the CUDA runtime, the driver and CUPTI that checking, timing
// and the CPU comparison make. It lets the harness's control flow run with no GPU, and says nothing
// of real times.
//
// Preload it into a program that uses the shared runtime. "Device" memory is the host's, and a
// launch runs nothing, so a mock case computes on the host and calls `mock_kernel`.
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <cupti_activity.h>
#include <cupti_callbacks.h>
#include <cupti_version.h>

#include <chrono>
#include <cstdlib>
#include <cstring>
#include <set>
#include <vector>

namespace {

constexpr double kStartSeconds = 0.02, kSyncSeconds = 20e-6;
constexpr double kPageableRate = 0.2e9, kPinnedRate = 0.5e9;
constexpr std::size_t kMemory = 40 << 20;

cudaError_t fault = cudaSuccess;
std::set<std::pair<const char*, std::size_t>> pinned;
std::vector<CUpti_ActivityKernel10> traced;
CUpti_BuffersCallbackCompleteFunc deliver = nullptr;

std::uint64_t now() { return std::chrono::steady_clock::now().time_since_epoch().count(); }

void spend(double seconds) {
  for (const std::uint64_t end = now() + 1e9 * seconds; now() < end;) continue;
}

bool is_pinned(const void* address) {
  for (const auto& [start, bytes] : pinned) {
    if (address >= start && address < start + bytes) return true;
  }
  return false;
}

}  // namespace

extern "C" {

/// Puts a kernel in the trace.
void mock_kernel(double seconds) {
  if (deliver == nullptr) return;
  CUpti_ActivityKernel10 kernel{};
  kernel.kind = CUPTI_ACTIVITY_KIND_KERNEL;
  kernel.name = "mock_kernel";
  kernel.gridX = kernel.gridY = kernel.gridZ = kernel.blockX = kernel.blockY = kernel.blockZ = 1;
  kernel.start = traced.empty() ? 1 : traced.back().end;
  kernel.end = kernel.start + 1e9 * seconds;
  traced.push_back(kernel);
}

/// As on a card, every later call of the process fails.
void mock_fault() { fault = cudaErrorIllegalAddress; }

cudaError_t cudaMalloc(void** address, std::size_t bytes) {
  if (bytes > kMemory) return cudaErrorMemoryAllocation;
  *address = std::malloc(bytes);
  return fault;
}
cudaError_t cudaFree(void* address) {
  std::free(address);
  return fault;
}
cudaError_t cudaMallocHost(void** address, std::size_t bytes) {
  if (std::getenv("MOCK_NO_PINNING") != nullptr) return cudaErrorMemoryAllocation;
  *address = std::malloc(bytes);
  pinned.emplace(static_cast<const char*>(*address), bytes);
  return fault;
}
cudaError_t cudaFreeHost(void* address) {
  std::erase_if(pinned, [&](const auto& range) { return range.first == address; });
  return cudaFree(address);
}
cudaError_t cudaMemcpy(void* to, const void* from, std::size_t bytes, cudaMemcpyKind) {
  std::memcpy(to, from, bytes);
  spend(bytes / (is_pinned(to) || is_pinned(from) ? kPinnedRate : kPageableRate));
  return fault;
}
cudaError_t cudaMemset(void* to, int value, std::size_t bytes) {
  std::memset(to, value, bytes);
  return fault;
}
cudaError_t cudaDeviceSynchronize() {
  spend(kSyncSeconds);
  return fault;
}
cudaError_t cudaGetLastError() { return cudaSuccess; }
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr, int) {
  *value = 1024;
  return fault;
}
cudaError_t __cudaGetKernel(cudaKernel_t*, const void*) { return cudaSuccess; }
cudaError_t __cudaLaunchKernel(cudaKernel_t, dim3, dim3, void**, std::size_t, cudaStream_t) {
  mock_kernel(1e-6);
  return fault;
}
unsigned __cudaPushCallConfiguration(dim3, dim3, std::size_t, void*) { return 0; }
cudaError_t __cudaPopCallConfiguration(dim3*, dim3*, std::size_t*, void*) { return cudaSuccess; }

CUresult cuDriverGetVersion(int* version) {
  *version = 13000;
  return CUDA_SUCCESS;
}
CUresult cuInit(unsigned) {
  spend(kStartSeconds);
  return CUDA_SUCCESS;
}
CUresult cuDeviceGetName(char* name, int length, CUdevice) {
  std::strncpy(name, "a mock card", length);
  return CUDA_SUCCESS;
}
CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute, CUdevice) {
  *value = 9;
  return CUDA_SUCCESS;
}

CUptiResult cuptiGetVersion(std::uint32_t* version) {
  *version = CUPTI_API_VERSION;
  return CUPTI_SUCCESS;
}
CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
  deliver = complete;
  return CUPTI_SUCCESS;
}
CUptiResult cuptiActivityFlushAll(std::uint32_t) {
  for (const CUpti_ActivityKernel10& kernel : traced) {
    void* buffer = std::memcpy(std::malloc(sizeof kernel), &kernel, sizeof kernel);
    deliver(nullptr, 0, static_cast<std::uint8_t*>(buffer), sizeof kernel, sizeof kernel);
  }
  traced.clear();
  return CUPTI_SUCCESS;
}
CUptiResult cuptiActivityGetNextRecord(std::uint8_t* buffer, std::size_t, CUpti_Activity** record) {
  if (*record != nullptr) return CUPTI_ERROR_MAX_LIMIT_REACHED;
  *record = reinterpret_cast<CUpti_Activity*>(buffer);
  return CUPTI_SUCCESS;
}

#define MOCK_DOES_NOTHING(name, ...) \
  CUptiResult name(__VA_ARGS__) { return CUPTI_SUCCESS; }
MOCK_DOES_NOTHING(cuptiActivityDisable, CUpti_ActivityKind)
MOCK_DOES_NOTHING(cuptiActivityEnable, CUpti_ActivityKind)
MOCK_DOES_NOTHING(cuptiActivityGetNumDroppedRecords, CUcontext, std::uint32_t, std::size_t*)
MOCK_DOES_NOTHING(cuptiActivityRegisterTimestampCallback, CUpti_TimestampCallbackFunc)
MOCK_DOES_NOTHING(cuptiEnableCallback, std::uint32_t, CUpti_SubscriberHandle, CUpti_CallbackDomain,
                  CUpti_CallbackId)
MOCK_DOES_NOTHING(cuptiSetThreadIdType, CUpti_ActivityThreadIdType)
MOCK_DOES_NOTHING(cuptiSubscribe_v2, CUpti_SubscriberHandle*, CUpti_CallbackFunc, void*,
                  CUpti_SubscriberParams*)
MOCK_DOES_NOTHING(cuptiUnsubscribe, CUpti_SubscriberHandle)
}
