#include "rerun/file_calls.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <system_error>

#include "rerun/processes.hpp"

namespace gpuwhy::rerun {

/// A call's layout. The numbers are indices of its arguments, and -1 stands for none.
struct FileCall {
  enum Effect : std::uint8_t {
    kLook,
    kLookAtLink,
    kOpen,
    kCreate,
    kRemove,
    kMove,
    kResize,
    kSetMode
  };

  long number;
  Effect effect;
  int path = 0;
  /// Whether the argument before each path is the descriptor of a folder.
  bool is_at = false;
  int flags = -1, second_path = -1;
  /// The text of a new symbolic link.
  int link_text = -1;
  /// The buffer that the call fills. With no size, the call returns how much it wrote.
  int out = -1;
  std::size_t out_size = 0;
};

namespace {

namespace fs = std::filesystem;
using Content = Overlay::Content;
using Arguments = std::array<std::uint64_t, 6>;
using enum FileCall::Effect;

constexpr std::size_t kStat = sizeof(struct stat);
constexpr FileCall kCalls[] = {
    {SYS_openat, kOpen, 1, true, 2},
    {SYS_newfstatat, kLook, 1, true, 3, -1, -1, 2, kStat},
    {SYS_statx, kLook, 1, true, 2, -1, -1, 4, sizeof(struct statx)},
    {SYS_faccessat, kLook, 1, true},
    {SYS_readlinkat, kLookAtLink, 1, true, -1, -1, -1, 2},
    {SYS_mkdirat, kCreate, 1, true},
    {SYS_mknodat, kCreate, 1, true},
    {SYS_symlinkat, kCreate, 2, true, -1, -1, 0},
    {SYS_unlinkat, kRemove, 1, true},
    {SYS_renameat, kMove, 1, true, -1, 3},
    {SYS_renameat2, kMove, 1, true, -1, 3},
    {SYS_linkat, kMove, 1, true, 4, 3},
    {SYS_truncate, kResize},
    {SYS_fchmodat, kSetMode, 1, true},
#ifdef __x86_64__
    {SYS_open, kOpen, 0, false, 1},
    {SYS_creat, kOpen},
    {SYS_stat, kLook, 0, false, -1, -1, -1, 1, kStat},
    {SYS_lstat, kLookAtLink, 0, false, -1, -1, -1, 1, kStat},
    {SYS_access, kLook},
    {SYS_readlink, kLookAtLink, 0, false, -1, -1, -1, 1},
    {SYS_mkdir, kCreate},
    {SYS_mknod, kCreate},
    {SYS_symlink, kCreate, 1, false, -1, -1, 0},
    {SYS_unlink, kRemove},
    {SYS_rmdir, kRemove},
    {SYS_chmod, kSetMode},
    {SYS_rename, kMove, 0, false, -1, 1},
    {SYS_link, kMove, 0, false, -1, 1},
#endif
};

// The GPU, as Linux, WSL and Jetson name it, and the devices that keep nothing.
constexpr std::string_view kHarmlessDevices[] = {
    "/dev/nvidia", "/dev/dri/render", "/dev/dxg",  "/dev/nvgpu",  "/dev/nvmap",  "/dev/nvhost",
    "/dev/null",   "/dev/zero",       "/dev/full", "/dev/random", "/dev/urandom"};

[[noreturn]] void fail(int error) { throw std::system_error{error, std::generic_category()}; }

Arguments arguments_of(const Request& request) {
  Arguments arguments{};
  for (int i = 0; i < std::ssize(arguments); ++i) arguments.at(i) = request.argument(i);
  return arguments;
}

std::uint64_t address(const void* pointer) { return reinterpret_cast<std::uint64_t>(pointer); }

// Our paths are absolute, so the program's descriptors among the arguments are not used.
long make_call(long number, const Arguments& in) {
  return checked(syscall(number, in[0], in[1], in[2], in[3], in[4], in[5]));
}

// Its name, its descriptors and its other entries in /proc end with a process.
bool belongs_to_confined_process(const std::string& path) {
  int pid = 0;
  return std::sscanf(path.c_str(), "/proc/%d/", &pid) == 1 && is_descendant(pid);
}

// Caches, the system's own files and the loader's searches would hide the program's in the notes.
bool is_incidental(const std::string& path) {
  constexpr std::string_view kMarks[] = {"/.", "/__pycache__", "/<", ".so.", "/torchinductor_"};
  return is_within(path, "/dev") || is_within(path, "/proc") || is_within(path, "/sys") ||
         path.ends_with(".so") || std::ranges::any_of(kMarks, [&](auto mark) {
           return path.find(mark) != std::string::npos;
         });
}

}  // namespace

FileCalls::FileCalls(Overlay& overlay, Notes& notes, fs::file_time_type first_run)
    : overlay_{&overlay},
      notes_{&notes},
      first_run_{first_run},
      start_folder_{fs::current_path()} {}

std::vector<long> FileCalls::numbers() {
  std::vector<long> numbers;
  for (const FileCall& call : kCalls) numbers.push_back(call.number);
  return numbers;
}

bool FileCalls::answer(const Request& request) {
  const FileCall* call = std::ranges::find(kCalls, request.number(), &FileCall::number);
  if (call == std::end(kCalls)) return false;
  if (call->effect == kLook || call->effect == kLookAtLink) {
    look(request, *call);
  } else if (call->effect == kOpen) {
    open(request, *call);
  } else {
    change(request, *call);
  }
  return true;
}

Overlay::Resolved FileCalls::resolve(const Request& request, const FileCall& call, int index,
                                     bool follow) {
  const std::string name = request.text(index);
  if (name.empty()) fail(ENOENT);
  const int folder = call.is_at ? request.integer(index - 1) : AT_FDCWD;
  return overlay_->resolve(request.thread(), folder, name, follow);
}

void FileCalls::note_input(const std::string& path) {
  std::error_code error;
  if (fs::last_write_time(path, error) > first_run_ && fs::is_regular_file(path, error) &&
      !is_incidental(path) && !overlay_->is_own(path)) {
    notes_->reread(path);
  }
}

void FileCalls::note_missing(const std::string& path) {
  if (is_within(path, start_folder_) && !is_incidental(path)) notes_->missed(path);
}

std::string FileCalls::writable(const std::string& path, Content content) {
  try {
    std::string copy = overlay_->writable(path, content);
    if (!is_incidental(path) && !overlay_->is_own(path)) notes_->changed(path);
    return copy;
  } catch (const std::system_error& error) {
    if (error.code().value() != EFBIG) throw;
    notes_->refused(
        fmt::format("change {}, which is too large to copy", fs::path{path}.filename().string()));
    throw;
  }
}

void FileCalls::look(const Request& request, const FileCall& call) {
  const int flags = call.flags < 0 ? 0 : request.integer(call.flags);
  const bool is_of_descriptor = (flags & AT_EMPTY_PATH) != 0 && (request.argument(call.path) == 0 ||
                                                                 request.text(call.path).empty());
  if (is_of_descriptor) return request.allow();
  const bool follow = call.effect == kLook && (flags & AT_SYMLINK_NOFOLLOW) == 0;
  const Overlay::Resolved found = resolve(request, call, call.path, follow);
  if (!found.diverted) {
    request.allow();
    return note_input(found.path);
  }

  const std::string path = overlay_->readable(found.path);
  std::array<std::byte, PATH_MAX> out{};
  Arguments arguments = arguments_of(request);
  arguments.at(call.path) = address(path.c_str());
  if (call.out < 0) return request.succeed(make_call(call.number, arguments));
  arguments.at(call.out) = address(out.data());
  const long result = make_call(call.number, arguments);  // No link's text exceeds PATH_MAX.
  request.write(call.out, std::span{out}.first(call.out_size > 0 ? call.out_size : result));
  request.succeed(result);
}

void FileCalls::open(const Request& request, const FileCall& call) {
  const int flags = call.flags < 0 ? O_CREAT | O_WRONLY | O_TRUNC : request.integer(call.flags);
  const int mode = request.integer(std::max(call.flags, call.path) + 1);
  const bool is_new = (flags & (O_CREAT | O_EXCL)) == (O_CREAT | O_EXCL);
  const auto [path, diverted] =
      resolve(request, call, call.path, !is_new && (flags & O_NOFOLLOW) == 0);
  std::string stored = overlay_->readable(path);
  std::error_code ignored;
  const fs::file_status status = fs::symlink_status(stored, ignored);
  const bool is_special = fs::is_other(status);
  const auto is_this = [&stored](std::string_view prefix) { return stored.starts_with(prefix); };
  const bool is_harmless = overlay_->is_own(path) || belongs_to_confined_process(path) ||
                           (is_special && std::ranges::any_of(kHarmlessDevices, is_this));
  if (is_harmless && !diverted) return request.allow();
  if (is_special && !is_harmless) {
    // Even reading a pipe or a terminal has an effect: it consumes another reader's data.
    if (path == "/dev/tty") fail(ENXIO);  // As for any process that has no terminal.
    notes_->refused("open " + fs::path{path}.filename().string() + ", which is a pipe or a device");
    fail(EACCES);
  }

  const bool creates = (flags & O_CREAT) != 0;
  const bool writes = (flags & O_ACCMODE) != O_RDONLY || (flags & O_TRUNC) != 0;
  if (!fs::exists(status) && !creates) {
    note_missing(path);
    fail(ENOENT);
  }
  if ((flags & O_TMPFILE) == O_TMPFILE) {
    stored = overlay_->scratch();
  } else if (!is_harmless && (writes || creates)) {
    const bool only_writes = (flags & O_ACCMODE) == O_WRONLY;
    stored = writable(path, (flags & O_TRUNC) != 0 ? Content::kNone
                            : only_writes          ? Content::kIfSmall
                                                   : Content::kAll);
  } else if (!diverted) {
    request.allow();
    return note_input(path);
  }
  // A descriptor made with O_PATH cannot be passed on, and waiting on a pipe would stop us.
  const int own_flags = (flags & ~(O_PATH | O_DIRECT)) | O_NOFOLLOW | (is_special ? O_NONBLOCK : 0);
  const auto descriptor = static_cast<int>(checked(::open(stored.c_str(), own_flags, mode)));
  const std::unique_ptr<const int, void (*)(const int*)> closer{&descriptor,
                                                                [](const int* fd) { close(*fd); }};
  request.succeed_with_descriptor(descriptor, (flags & O_CLOEXEC) != 0);
}

void FileCalls::change(const Request& request, const FileCall& call) {
  Arguments arguments = arguments_of(request);
  const bool follow = call.effect == kResize || call.effect == kSetMode ||
                      (call.flags >= 0 && (request.integer(call.flags) & AT_SYMLINK_FOLLOW) != 0);
  const std::string path = resolve(request, call, call.path, follow).path;
  std::error_code ignored;
  const bool exists = fs::exists(fs::symlink_status(overlay_->readable(path), ignored));
  if (!exists && call.effect == kMove) note_missing(path);
  if (exists == (call.effect == kCreate)) fail(exists ? EEXIST : ENOENT);
  // A mode matters only for what the program builds and then runs, in a private folder.
  if (call.effect == kSetMode && !overlay_->is_own(path)) return request.succeed(0);
  if (call.effect == kCreate && call.link_text < 0 && request.integer(call.path + 1) == S_IRWXU) {
    overlay_->adopt_if_temporary(path);  // It has the mode that mkdtemp gives.
  }

  const std::string first = writable(path, call.effect == kRemove ? Content::kNone : Content::kAll);
  arguments.at(call.path) = address(first.c_str());
  std::string second;
  if (call.link_text >= 0) {
    second = request.text(call.link_text);
    arguments.at(call.link_text) = address(second.c_str());
  } else if (call.second_path >= 0) {
    second = writable(resolve(request, call, call.second_path, false).path, Content::kNone);
    arguments.at(call.second_path) = address(second.c_str());
  }
  request.succeed(make_call(call.number, arguments));
}

}  // namespace gpuwhy::rerun
