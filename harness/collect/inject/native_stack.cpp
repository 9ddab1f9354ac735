#include "collect/inject/native_stack.hpp"

#include <execinfo.h>
#include <link.h>

#include <array>
#include <filesystem>
#include <span>
#include <string_view>

namespace gpuwhy::collect {
namespace {

constexpr int kMaxFrames = 40;

struct Stack {
  std::span<void*> returns;
  std::vector<records::Frame> frames;
};

bool is_ours(std::string_view binary) {
  const std::string_view name = binary.substr(binary.rfind('/') + 1);
  return name.starts_with("libcuda.so") || name.starts_with("libcupti") ||
         name.starts_with("libgpuwhy");
}

// dladdr would do this too, but it searches a framework's million symbols on the way.
int claim_frames(dl_phdr_info* binary, std::size_t /*size*/, void* context) {
  static const std::string& program =
      *new std::string{std::filesystem::read_symlink("/proc/self/exe")};
  auto& stack = *static_cast<Stack*>(context);
  for (const auto& segment : std::span{binary->dlpi_phdr, binary->dlpi_phnum}) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) continue;
    for (std::size_t i = 0; i < stack.returns.size(); ++i) {
      // One byte back from the return address is inside the call, and so on the call's line.
      const std::uint64_t call =
          reinterpret_cast<std::uintptr_t>(stack.returns[i]) - 1 - binary->dlpi_addr;
      if (call - segment.p_vaddr >= segment.p_memsz) continue;
      stack.frames[i] = {*binary->dlpi_name != '\0' ? binary->dlpi_name : program, call};
    }
  }
  return 0;
}

}  // namespace

std::vector<records::Frame> native_stack() {
  std::array<void*, kMaxFrames> returns{};
  const auto depth = static_cast<std::size_t>(backtrace(returns.data(), kMaxFrames));
  Stack stack{std::span{returns}.first(depth), std::vector<records::Frame>(depth)};
  dl_iterate_phdr(claim_frames, &stack);
  std::erase_if(stack.frames, [](const records::Frame& frame) {
    return frame.file.empty() || is_ours(frame.file);
  });
  return std::move(stack.frames);
}

}  // namespace gpuwhy::collect
