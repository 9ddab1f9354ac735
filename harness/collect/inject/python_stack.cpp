#include "collect/inject/python_stack.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

namespace gpuwhy::collect {
namespace {

using Address = std::uintptr_t;

constexpr std::size_t kMaxFrames = 256;
// In a library's model, the user's line is many frames above a launch.
constexpr int kSignatureFrames = 96;
constexpr std::size_t kMaxPathLength = 4096;
constexpr std::size_t kMaxTableBytes = 1 << 20;
constexpr int kNone = -1;

// Byte offsets of fields, from each version's headers.
struct Layout {
  int minor;
  int thread_frame, cframe_frame;
  int frame_previous, frame_code, frame_position, frame_locals;
  int code_instructions, code_file, code_first_line, code_line_table;
  int ascii_data, compact_data;
};
constexpr Layout kLayouts[] = {{10, 24, kNone, 24, 32, 96, 352, kNone, 104, 40, 120, 48, 72},
                               {11, 56, 8, 48, 32, 56, 72, 184, 112, 72, 136, 48, 72},
                               {12, 56, 0, 8, 0, 56, 72, 192, 112, 68, 136, 40, 56},
                               {13, 72, kNone, 8, 0, 56, 72, 200, 112, 68, 136, 40, 56},
                               {14, 72, kNone, 8, 0, 56, 80, 208, 112, 68, 136, 40, 56}};
constexpr int kObjectType = 8, kObjectLength = 16, kStringState = 32, kBytesData = 32;
constexpr int kTypeName = 24, kNameAfterFile = 8;

// Empty in a process with no Python.
std::string_view python_version() {
  auto* version = reinterpret_cast<const char* (*)()>(dlsym(RTLD_DEFAULT, "Py_GetVersion"));
  return version != nullptr ? version() : "";
}

// Its objects have another header.
bool is_free_threaded(std::string_view version) {
  return version.find("free-threading") != std::string::npos;
}

const Layout* layout() {
  static const Layout* const found = []() -> const Layout* {
    const std::string_view version = python_version();
    if (!version.starts_with("3.") || is_free_threaded(version)) return nullptr;
    const auto minor = std::strtol(&version[2], nullptr, 10);
    for (const Layout& candidate : kLayouts) {
      if (candidate.minor == minor) return &candidate;
    }
    return nullptr;
  }();
  return found;
}

bool read_bytes(Address address, void* out, std::size_t bytes) {
  static const int memory = open("/proc/self/mem", O_RDONLY | O_CLOEXEC);
  return pread(memory, out, bytes, static_cast<off_t>(address)) == static_cast<ssize_t>(bytes);
}

// Zero where the memory cannot be read.
template <class T = Address>
T read(Address base, int offset) {
  T value{};
  return base != 0 && read_bytes(base + offset, &value, sizeof value) ? value : T{};
}

// Set once this thread's frames have led to a line, which shows that the layout is the right one.
thread_local bool has_known_layout = false;

template <class T = Address>
T read_directly(Address base, int offset) {
  T value{};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the interpreter's types are not known here.
  if (base != 0) std::memcpy(&value, reinterpret_cast<const void*>(base + offset), sizeof value);
  return value;
}

void append_utf8(std::uint32_t point, std::string& out) {
  constexpr std::uint8_t kLead[] = {0x00, 0xc0, 0xe0, 0xf0};
  int following = 0;
  for (const std::uint32_t limit : {0x80U, 0x800U, 0x10000U}) following += point >= limit ? 1 : 0;
  out += static_cast<char>(kLead[following] | (point >> (6 * following)));
  while (following-- > 0) out += static_cast<char>(0x80 | ((point >> (6 * following)) & 0x3f));
}

std::string read_string(Address string, const Layout& at) {
  const auto length = read<std::size_t>(string, kObjectLength);
  const auto state = read<std::uint32_t>(string, kStringState);
  const std::size_t width = (state >> 2) & 7;
  const bool compact = (state & 0x20) != 0;
  const bool ascii = (state & 0x40) != 0;
  if (!compact || length > kMaxPathLength || width == 0 || width > 4) return "";
  std::string units(length * width, '\0');
  const Address data = string + (ascii ? at.ascii_data : at.compact_data);
  if (!read_bytes(data, units.data(), units.size())) return "";
  if (ascii) return units;
  std::string text;
  for (std::size_t i = 0; i < length; ++i) {
    std::uint32_t point = 0;
    units.copy(reinterpret_cast<char*>(&point), width, i * width);
    append_utf8(point & 0x1fffff, text);
  }
  return text;
}

// 3.14 tags the low bits of a frame's references.
constexpr Address kUntagged = ~Address{3};

struct StackFrame {
  Address address = 0, code = 0, position = 0;
};

// Innermost first. Another thread's frames change as they are read, so each takes only one read.
std::vector<StackFrame> frames_of(Address thread, const Layout& at) {
  std::vector<StackFrame> frames;
  Address frame = read(thread, at.thread_frame);
  if (at.cframe_frame != kNone) frame = read(frame, at.cframe_frame);
  std::array<Address, 16> words{};
  const auto word = [&](int offset) { return words.at(offset / sizeof(Address)); };
  while (frame != 0 && frames.size() < kMaxFrames &&
         read_bytes(frame, words.data(), at.frame_position + sizeof(Address))) {
    frames.push_back({frame, word(at.frame_code) & kUntagged, word(at.frame_position)});
    frame = word(at.frame_previous);
  }
  return frames;
}

std::string type_name(Address object) {
  std::array<char, 64> name{};
  // The read stops short where the mapping ends, which is after the name's end.
  read_bytes(read(read(object, kObjectType), kTypeName), name.data(), name.size() - 1);
  return name.data();
}

int line_of(const StackFrame& frame, const Layout& at) {
  const Address code = frame.code;
  const int index = at.code_instructions == kNone
                        ? static_cast<int>(frame.position)
                        : static_cast<int>(frame.position - code - at.code_instructions) / 2;
  const Address object = read(code, at.code_line_table);
  std::vector<std::uint8_t> table(
      std::min(read<std::size_t>(object, kObjectLength), kMaxTableBytes));
  if (!read_bytes(object + kBytesData, table.data(), table.size())) return 0;
  return read<int>(code, at.code_first_line) + python_line_offset(at.minor, table, index);
}

// Pairs of a byte count and a line change, where -128 means no line.
int offset_in_pairs(std::span<const std::uint8_t> table, int index) {
  int line = 0;
  int end = 0;
  for (std::size_t i = 0; i + 1 < table.size() && end <= 2 * index; i += 2) {
    end += table[i];
    if (table[i + 1] != 0x80) line += static_cast<std::int8_t>(table[i + 1]);
  }
  return line;
}

// Entries whose first byte has its top bit set, and holds a form and a count of code units.
int offset_in_locations(std::span<const std::uint8_t> table, int index) {
  int line = 0;
  int end = 0;
  for (std::size_t i = 0; i < table.size() && end <= index; ++i) {
    if ((table[i] & 0x80) == 0) continue;
    const int form = (table[i] >> 3) & 15;
    end += (table[i] & 7) + 1;
    if (form == 11 || form == 12) line += form - 10;
    if (form != 13 && form != 14) continue;
    int change = 0;  // Six bits a byte, with the sign in the lowest bit.
    for (int shift = 0; shift < 24 && ++i < table.size(); shift += 6) {
      change |= (table[i] & 63) << shift;
      if ((table[i] & 64) == 0) break;
    }
    line += change % 2 == 1 ? -(change / 2) : change / 2;
  }
  return line;
}

// Inductor names the code that it generates by a hash, wherever the user keeps its cache.
bool is_generated_by_inductor(std::string_view file) {
  constexpr std::size_t kHashLength = 52;
  const std::string_view name = file.substr(file.rfind('/') + 1);
  return name.starts_with('c') &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz234567") == kHashLength &&
         name.substr(kHashLength) == ".py";
}

}  // namespace

int python_line_offset(int minor_version, std::span<const std::uint8_t> table, int index) {
  return minor_version == 10 ? offset_in_pairs(table, index) : offset_in_locations(table, index);
}

bool is_library_file(std::string_view file) {
  constexpr std::string_view kMarks[] = {"/site-packages/", "/dist-packages/", "/lib/python3.",
                                         "/lib64/python3.", "/torchinductor_"};
  return file.empty() || file.starts_with('<') || is_generated_by_inductor(file) ||
         std::any_of(std::begin(kMarks), std::end(kMarks), [&](std::string_view mark) {
           return file.find(mark) != std::string_view::npos;
         });
}

bool is_autograd_thread() {
  std::array<char, 16> name{};
  prctl(PR_GET_NAME, name.data());
  return std::string_view{name.data()}.starts_with("pt_autograd");
}

std::uintptr_t python_thread() {
  static auto* const current =
      reinterpret_cast<void* (*)()>(dlsym(RTLD_DEFAULT, "PyGILState_GetThisThreadState"));
  return layout() != nullptr && current != nullptr ? reinterpret_cast<Address>(current()) : 0;
}

std::optional<records::Site> python_site(std::uintptr_t thread, std::size_t max_callers) {
  if (thread == 0) return std::nullopt;
  const Layout& at = *layout();
  static const auto code_type = reinterpret_cast<Address>(dlsym(RTLD_DEFAULT, "PyCode_Type"));
  records::Site site;
  for (const StackFrame& frame : frames_of(thread, at)) {
    const Address code = frame.code;
    if (read(code, kObjectType) != code_type) continue;
    std::string file = read_string(read(code, at.code_file), at);
    if (file.find('\0') != std::string::npos) return std::nullopt;
    if (file.empty() || file == "<shim>") continue;
    if (is_library_file(file)) {
      if (site.python) break;
      // Making an optimizer imports the compiler, which compiles nothing.
      if (file.starts_with("<frozen importlib")) site.compiling = false;
      site.compiling = site.compiling || file.ends_with("/torch/_dynamo/convert_frame.py") ||
                       file.ends_with("/torch/_dynamo/symbolic_convert.py");
      site.callee = std::move(file);
      continue;
    }
    records::Frame line{std::move(file),
                        static_cast<std::uint64_t>(std::max(line_of(frame, at), 0))};
    if (site.python) {
      site.callers.push_back(std::move(line));
    } else {
      site.python = std::move(line);
    }
    if (site.callers.size() >= max_callers) break;
  }
  return site.python || !site.callee.empty() ? std::optional{site} : std::nullopt;
}

std::optional<records::Site> python_call_site() {
  // The last thread to make a call from the user's own code. It ran the forward pass.
  static std::atomic<Address> users_thread{0};
  const Address own = python_thread();
  std::optional<records::Site> site = python_site(own, kMaxPythonCallers);
  const bool has_line = site && site->python;
  has_known_layout = has_known_layout || (has_line && site->python->position > 0);
  if (!is_autograd_thread()) {
    if (has_line) users_thread = own;
    return site;
  }
  if (has_line) return site;
  auto waiting = python_site(users_thread, kMaxPythonCallers);
  const bool is_in_torch = waiting && waiting->callee.find("/torch/") != std::string::npos;
  return is_in_torch ? waiting : site;
}

TorchFrames torch_frames() {
  TorchFrames found;
  const Address thread = python_thread();
  if (thread == 0) return found;
  const Layout& at = *layout();
  for (const StackFrame& frame : frames_of(thread, at)) {
    const Address code = frame.code;
    const std::string function = read_string(read(code, at.code_file + kNameAfterFile), at);
    const auto begins = [&](const char* prefix) { return function.starts_with(prefix); };
    if ((begins("_single_tensor_") || begins("_multi_tensor_") || begins("_fused_")) &&
        read_string(read(code, at.code_file), at).find("/torch/optim/") != std::string::npos) {
      return {.optimizer = function};
    }
    // This is `Module.__call__`, whose first variable is the module.
    if (function != "_wrapped_call_impl") continue;
    const Address module = read(frame.address, at.frame_locals) & kUntagged;
    const bool is_outer = !found.modules.empty();
    found.modules.insert(0, type_name(module) + (is_outer ? "/" : ""));
    if (is_outer) break;
  }
  return found;
}

// A thread's frames stay as they are while it is in a call, except that an interpreter which shuts
// down frees those of its daemon threads. So only the main thread's can be read directly.
std::uint64_t python_signature() {
  thread_local const bool is_main = gettid() == getpid();
  if (!has_known_layout || !is_main) return 0;
  const Layout& at = *layout();
  Address frame = read_directly(python_thread(), at.thread_frame);
  if (at.cframe_frame != kNone) frame = read_directly(frame, at.cframe_frame);
  std::uint64_t hash = 0;
  for (int depth = 0; frame != 0 && depth < kSignatureFrames; ++depth) {
    hash = hash * 1000003 + read_directly(frame, at.frame_code);
    hash = hash * 1000003 + read_directly<std::uint32_t>(frame, at.frame_position);
    frame = read_directly(frame, at.frame_previous);
  }
  return hash;
}

std::optional<std::string> unknown_python() {
  const std::string_view version = python_version();
  if (version.empty() || layout() != nullptr) return std::nullopt;
  return (is_free_threaded(version) ? "free-threaded Python " : "Python ") +
         std::string{version.substr(0, version.find(' '))};
}

}  // namespace gpuwhy::collect
