#pragma once

#include <linux/seccomp.h>
#include <sys/types.h>

#include <cstdint>
#include <span>
#include <string>

namespace gpuwhy::rerun {

/// A system call that a confined thread has made, and that waits for our answer. Give exactly one.
/// Failures throw std::system_error.
class Request {
 public:
  /// Takes the next call from a seccomp listener.
  explicit Request(int listener);

  pid_t thread() const { return static_cast<pid_t>(call_.pid); }
  long number() const { return call_.data.nr; }
  std::uint64_t argument(int index) const { return call_.data.args[index]; }
  int integer(int index) const { return static_cast<int>(argument(index)); }

  /// These three reach the memory that the argument `index` points to.
  std::string text(int index) const;
  void read(int index, std::span<std::byte> out) const;
  void write(int index, std::span<const std::byte> bytes) const;

  /// The kernel makes the call as it is.
  void allow() const;
  void succeed(std::int64_t result) const;
  void fail(int error) const;
  /// The call returns a copy of our descriptor.
  void succeed_with_descriptor(int descriptor, bool close_on_exec) const;

  /// Whether this kernel can do `succeed_with_descriptor`, which came with Linux 5.9.
  static bool can_pass_descriptors(int listener);

 private:
  void answer(seccomp_notif_resp response) const;

  int listener_;
  seccomp_notif call_{};
};

/// Returns the result of a system call, or throws its error as std::system_error.
long checked(long result, const char* what = "");

}  // namespace gpuwhy::rerun
