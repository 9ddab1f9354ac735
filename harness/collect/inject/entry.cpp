// libgpuwhy-inject.so: the collector, inside a program that knows nothing of it. This file holds
// all that it exports.
//
// The driver loads it through CUDA_INJECTION64_PATH, and NVTX through NVTX_INJECTION64_PATH. It is
// preloaded too, so that our CUPTI gets in before a framework's own. GPUWHY_PASS names the pass,
// and GPUWHY_FOLDER the folder for its files: each process writes its own, as children inherit all
// this. With GPUWHY_KEEP_CODE=1, the trace also keeps machine code and parameters.
#include <dlfcn.h>
#include <unistd.h>

#include "collect/inject/collector.hpp"
#include "collect/inject/forwarding.hpp"
#include "collect/inject/nvtx_ranges.hpp"
#include "collect/inject/sudden_end.hpp"
#include "collect/machine.hpp"

namespace gpuwhy::collect {
namespace {

// CUPTI does not see NVRTC, so its one slow call is wrapped.
int timed_compile(const char* version, const void* caller, void* program, int count,
                  const char* const* options) noexcept {
  constexpr int kNvrtcInternalError = 11;
  auto* compile = reinterpret_cast<int (*)(void*, int, const char* const*)>(
      original_of({"nvrtcCompileProgram", version, "nvrtcCreateProgram"}, caller));
  if (compile == nullptr) return kNvrtcInternalError;
  const std::uint64_t begin = now();
  const int status = compile(program, count, options);
  if (is_traced_run()) {
    log_host_event({.start = begin, .end = now(), .kind = EventKind::kCompile},
                   "nvrtcCompileProgram");
  }
  return status;
}

// CUPTI refuses a second subscriber without telling the first. We subscribe by its _v2 form.
CUptiResult watched_subscribe(const char* version, const void* caller,
                              CUpti_SubscriberHandle* handle, CUpti_CallbackFunc callback,
                              void* context) noexcept {
  if (TracePass* trace = tracer()) trace->note_other_profiler();
  if (is_collecting()) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  auto* subscribe = reinterpret_cast<decltype(&cuptiSubscribe)>(
      original_of({"cuptiSubscribe", version, "cuptiGetVersion"}, caller));
  return subscribe != nullptr ? subscribe(handle, callback, context) : CUPTI_ERROR_NOT_INITIALIZED;
}

// A process has one C library, so the next definition is the right one.
struct CLibrary {
  decltype(&::sigaction) sigaction = next<decltype(sigaction)>("sigaction");
  sighandler_t (*signal)(int, sighandler_t) = next<decltype(signal)>("signal");
  void (*exit)(int) = next<decltype(exit)>("_exit");

  template <class Function>
  static Function next(const char* name) {
    return reinterpret_cast<Function>(dlsym(RTLD_NEXT, name));
  }
};

// An earlier library's constructor may need it first, and a signal handler must never be the first.
const CLibrary& c_library() {
  static const CLibrary functions;
  return functions;
}
[[gnu::constructor]] void find_c_library() { c_library(); }

}  // namespace
}  // namespace gpuwhy::collect

namespace collect = gpuwhy::collect;

#pragma GCC visibility push(default)
extern "C" {

int InitializeInjection() {
  collect::start();
  if (collect::TracePass* trace = collect::tracer()) trace->note_driver_start();
  return 1;
}

int InitializeInjectionNvtx2(void* get_export_table) {
  return static_cast<int>(collect::is_traced_run() && collect::hook_nvtx(get_export_table));
}

// Checks the machine, and exits. Only gpuwhy's own helper process calls it.
[[noreturn]] void gpuwhyCheckMachine(const char* journal) {
  try {
    collect::check_machine(gpuwhy::Journal{journal});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    _exit(1);
  }
  _exit(0);
}

// A failing status may come from a crash handler, where nothing is to be trusted.
void _exit(int status) {
  if (status == 0) collect::finish_before_sudden_end();
  collect::c_library().exit(status);
  __builtin_unreachable();
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the header's are reserved.
int sigaction(int number, const struct sigaction* action, struct sigaction* old) noexcept {
  const int result = collect::c_library().sigaction(number, action, old);
  if (result == 0 && old != nullptr) collect::hide_our_handler(*old);
  return result;
}

sighandler_t signal(int number, sighandler_t handler) noexcept {
  struct sigaction old {};
  old.sa_handler = collect::c_library().signal(number, handler);
  collect::hide_our_handler(old);
  return old.sa_handler;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

// Each of these is exported under one symbol version alone, and not as the default. So a call comes
// with the version that it wants, and neither dlsym nor a call to any other version finds it.
#define GPUWHY_WRAP_NVRTC(name, version)                                                          \
  int gpuwhy_##name(void* program, int count, const char* const* options) {                       \
    return collect::timed_compile(version, __builtin_return_address(0), program, count, options); \
  }                                                                                               \
  asm(".symver gpuwhy_" #name ", nvrtcCompileProgram@" version);
#define GPUWHY_WRAP_CUPTI(name, version)                                                           \
  CUptiResult gpuwhy_##name(CUpti_SubscriberHandle* handle, CUpti_CallbackFunc call, void* data) { \
    return collect::watched_subscribe(version, __builtin_return_address(0), handle, call, data);   \
  }                                                                                                \
  asm(".symver gpuwhy_" #name ", cuptiSubscribe@" version);

GPUWHY_WRAP_NVRTC(nvrtc_11, "libnvrtc.so.11.2")
GPUWHY_WRAP_NVRTC(nvrtc_12, "libnvrtc.so.12")
GPUWHY_WRAP_NVRTC(nvrtc_13, "libnvrtc.so.13")
GPUWHY_WRAP_NVRTC(nvrtc_alt_12, "libnvrtc.alt.so.12")
GPUWHY_WRAP_NVRTC(nvrtc_alt_13, "libnvrtc.alt.so.13")
GPUWHY_WRAP_CUPTI(cupti_12, "libcupti.so.12")
GPUWHY_WRAP_CUPTI(cupti_13, "libcupti.so.13")
}
#pragma GCC visibility pop
