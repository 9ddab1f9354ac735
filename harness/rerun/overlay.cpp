#include "rerun/overlay.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <system_error>

namespace gpuwhy::rerun {
namespace {

namespace fs = std::filesystem;

constexpr std::uintmax_t kMaxCopiedBytes = 512 << 20;
constexpr int kMaxLinks = 40;  // The kernel's own limit.

[[noreturn]] void fail(int error) { throw std::system_error{error, std::generic_category()}; }

std::string parent_of(const std::string& path) { return path.substr(0, path.rfind('/')); }

// A link in /proc can stand for a pipe or a deleted file, which only the kernel can follow.
bool is_nameless(std::string_view target) {
  return target.ends_with(" (deleted)") ||
         (!target.starts_with('/') && target.find(':') != std::string_view::npos);
}

}  // namespace

bool is_within(std::string_view path, std::string_view folder) {
  return path.starts_with(folder) && (path.size() == folder.size() || path[folder.size()] == '/');
}

Overlay::Overlay(const std::string& work_folder)
    : work_folder_{fs::canonical(work_folder)}, scratch_{work_folder_ + "/scratch"} {
  fs::remove_all(scratch_);
  fs::create_directory(scratch_);
  temporary_folders_ = {parent_of(work_folder_), "/tmp", "/var/tmp", "/dev/shm"};
}

Overlay::~Overlay() {
  std::error_code ignored;
  fs::remove_all(scratch_, ignored);
  for (const std::string& folder : private_folders_) fs::remove_all(folder, ignored);
}

bool Overlay::is_changed(std::string_view path) const {
  for (; !path.empty(); path = path.substr(0, path.rfind('/'))) {
    if (changed_.contains(path)) return true;
  }
  return false;
}

bool Overlay::is_own(std::string_view path) const {
  const auto holds = [&](const std::string& folder) { return is_within(path, folder); };
  return !is_changed(path) && (holds(work_folder_) || std::ranges::any_of(private_folders_, holds));
}

void Overlay::adopt_if_temporary(const std::string& path) {
  if (temporary_folders_.contains(parent_of(path)) && !is_changed(path) &&
      !fs::exists(fs::symlink_status(path))) {
    private_folders_.insert(path);
  }
}

std::string Overlay::without_scratch(std::string path) const {
  return is_within(path, scratch_) ? path.substr(scratch_.size()) : std::move(path);
}

std::string Overlay::readable(const std::string& path) const {
  return is_changed(path) ? scratch_ + path : path;
}

std::optional<std::string> Overlay::link_target(const std::string& path) {
  const std::string stored = readable(path);
  if (known_folders_.contains(stored)) return std::nullopt;
  std::error_code error;
  const fs::file_status status = fs::symlink_status(stored, error);
  // The program cannot replace a real folder, so one look at it is enough.
  if (fs::is_directory(status) && !is_own(stored)) known_folders_.insert(stored);
  if (!fs::is_symlink(status)) return std::nullopt;
  std::string target = fs::read_symlink(stored);
  if (is_within(path, "/proc") && is_nameless(target)) return std::nullopt;
  return target;
}

Overlay::Resolved Overlay::resolve(pid_t thread, int folder, std::string_view name,
                                   bool follow_last) {
  const std::string process = fmt::format("/proc/{}", thread);
  std::string rest{name};
  if (!name.starts_with('/')) {
    rest = process + (folder == AT_FDCWD ? "/cwd/" : fmt::format("/fd/{}/", folder)) + rest;
  }
  Resolved found;  // The root is the empty string until the end.
  for (int links = 0; !rest.empty();) {
    const std::size_t slash = rest.find('/');
    const std::string part = rest.substr(0, slash);
    rest.erase(0, slash == std::string::npos ? slash : slash + 1);
    if (part == "..") found.path = parent_of(found.path);
    if (part.empty() || part == "." || part == "..") continue;

    std::string next = without_scratch(found.path + '/' + part);
    if (next == "/proc/self" || next == "/proc/thread-self") next = process;
    found.diverted = found.diverted || changed_.contains(next);
    const bool is_last = slash == std::string::npos;
    const auto target = is_last && !follow_last ? std::nullopt : link_target(next);
    if (!target) {
      found.path = std::move(next);
      continue;
    }
    if (++links > kMaxLinks) fail(ELOOP);
    if (target->starts_with('/')) found.path.clear();
    rest.insert(0, is_last ? *target : *target + '/');
  }
  if (found.path.empty()) found.path = '/';
  return found;
}

std::string Overlay::writable(const std::string& path, Content content) {
  if (is_own(path)) return path;
  if (!is_changed(path)) copy_up(path, content);
  return scratch_ + path;
}

void Overlay::copy_up(const std::string& path, Content content) {
  const std::string copy = scratch_ + path;
  const fs::file_status status = fs::symlink_status(path);
  // What the program could not have made alone, it cannot make here either.
  if (!fs::exists(status) && access((parent_of(path) + '/').c_str(), W_OK) != 0) fail(errno);
  fs::create_directories(parent_of(copy));
  if (fs::is_directory(status)) {
    fs::create_directory(copy);
    for (const fs::directory_entry& entry : fs::directory_iterator{path}) {
      if (changed_.contains(entry.path().native())) continue;
      if (content != Content::kAll) fail(ENOTEMPTY);
      copy_up(entry.path(), content);
    }
  } else if (fs::is_symlink(status)) {
    fs::copy_symlink(path, copy);
  } else if (fs::exists(status)) {
    const bool has_content = content != Content::kNone && fs::is_regular_file(status);
    if (has_content && copied_bytes_ + fs::file_size(path) <= kMaxCopiedBytes) {
      copied_bytes_ += fs::file_size(path);
      fs::copy_file(path, copy, fs::copy_options::overwrite_existing);
    } else if (has_content && content == Content::kAll) {
      fail(EFBIG);
    } else if (!std::ofstream{copy}) {
      fail(errno);
    }
  }
  changed_.insert(path);
}

}  // namespace gpuwhy::rerun
