#include "collect/product_log.hpp"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>

namespace gpuwhy::collect::product_log {
namespace {

constexpr int kLaunchesOnly = 2;  // The logger's mask for "Trace".

using SetMask = int (*)(int);
std::atomic<SetMask> set_mask{nullptr};
std::atomic<bool> is_settled{false}, is_on{false};
std::atomic<unsigned> logged{0};
// Not a string, which would be destroyed before a product in an exit handler.
thread_local std::array<char, 1024> last{};

void on_message(int /*level*/, const char* /*function*/, const char* message) {
  std::snprintf(last.data(), last.size(), "%s", message);
  ++logged;
}

// Whether an object other than cuBLAS itself has one of the logger's functions among its symbols.
int links_to_logger(dl_phdr_info* object, std::size_t /*size*/, void* /*data*/) {
  if (std::strstr(object->dlpi_name, "libcublas") != nullptr) return 0;
  ElfW(Addr) names = 0;
  std::size_t bytes = 0;
  for (int i = 0; i < object->dlpi_phnum; ++i) {
    if (object->dlpi_phdr[i].p_type != PT_DYNAMIC) continue;
    const ElfW(Addr) table = object->dlpi_addr + object->dlpi_phdr[i].p_vaddr;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as integers.
    const auto* entry = reinterpret_cast<const ElfW(Dyn)*>(table);
    for (; entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag == DT_STRTAB) names = entry->d_un.d_ptr;
      if (entry->d_tag == DT_STRSZ) bytes = entry->d_un.d_val;
    }
  }
  if (names < object->dlpi_addr) names += object->dlpi_addr;  // The vDSO's is not relocated.
  constexpr std::string_view kPrefix = "cublasLtLogger";
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return memmem(reinterpret_cast<const void*>(names), bytes, kPrefix.data(), kPrefix.size()) !=
                 nullptr
             ? 1
             : 0;
}

bool program_uses_logger() {
  constexpr std::array kVariables{"CUBLASLT_LOG_LEVEL", "CUBLASLT_LOG_MASK", "CUBLASLT_LOG_FILE"};
  return std::ranges::any_of(kVariables,
                             [](const char* name) { return std::getenv(name) != nullptr; }) ||
         dl_iterate_phdr(links_to_logger, nullptr) != 0;
}

void attach(void* library) {
  auto* set_file = reinterpret_cast<int (*)(std::FILE*)>(dlsym(library, "cublasLtLoggerSetFile"));
  auto* set_callback =
      reinterpret_cast<int (*)(decltype(&on_message))>(dlsym(library, "cublasLtLoggerSetCallback"));
  if (set_file == nullptr || set_callback == nullptr || program_uses_logger()) return;
  // With a callback alone, each message would go to the program's stdout as well.
  std::FILE* nowhere = std::fopen("/dev/null", "we");
  if (nowhere == nullptr || set_file(nowhere) != 0 || set_callback(on_message) != 0) return;
  set_mask = reinterpret_cast<SetMask>(dlsym(library, "cublasLtLoggerSetMask"));
}

}  // namespace

void listen() {
  for (const char* name : {"libcublasLt.so.13", "libcublasLt.so.12"}) {
    if (is_settled) break;
    void* library = dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
    if (library == nullptr) dlerror();  // Or the program would take this failure for its own.
    if (library != nullptr && !is_settled.exchange(true)) attach(library);
  }
  resume();
}

void resume() {
  logged = 0;
  if (const SetMask set = set_mask; set != nullptr && !is_on.exchange(true)) set(kLaunchesOnly);
}

void pause_after(unsigned products) {
  if (logged >= products && is_on.exchange(false)) set_mask.load()(0);
}

std::string take() {
  std::string message = last.data();
  last[0] = '\0';
  return message;
}

}  // namespace gpuwhy::collect::product_log
