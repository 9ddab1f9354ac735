#include "rerun/request.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/uio.h>

#include <array>
#include <cerrno>
#include <climits>
#include <system_error>

namespace gpuwhy::rerun {
namespace {

iovec remote(std::uint64_t address, std::size_t size) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the address is another process's.
  return {reinterpret_cast<void*>(address), size};
}

}  // namespace

long checked(long result, const char* what) {
  if (result < 0) throw std::system_error{errno, std::generic_category(), what};
  return result;
}

Request::Request(int listener) : listener_{listener} {
  checked(ioctl(listener_, SECCOMP_IOCTL_NOTIF_RECV, &call_));
}

std::string Request::text(int index) const {
  std::array<char, PATH_MAX + 1> buffer{};
  const iovec to{buffer.data(), PATH_MAX};
  // In two parts, as the page after the text's own need not exist.
  const std::size_t first = PATH_MAX - argument(index) % PATH_MAX;
  const iovec from[] = {remote(argument(index), first),
                        remote(argument(index) + first, PATH_MAX - first)};
  checked(process_vm_readv(thread(), &to, 1, from, 2, 0));
  return buffer.data();
}

void Request::read(int index, std::span<std::byte> out) const {
  const iovec to{out.data(), out.size()};
  const iovec from = remote(argument(index), out.size());
  checked(process_vm_readv(thread(), &to, 1, &from, 1, 0));
}

void Request::write(int index, std::span<const std::byte> bytes) const {
  // A signal may have ended the call, and its buffer may then be in other use.
  checked(ioctl(listener_, SECCOMP_IOCTL_NOTIF_ID_VALID, &call_.id));
  const iovec from{const_cast<std::byte*>(bytes.data()), bytes.size()};
  const iovec to = remote(argument(index), bytes.size());
  checked(process_vm_writev(thread(), &from, 1, &to, 1, 0));
}

// This fails only if the thread is no longer waiting.
void Request::answer(seccomp_notif_resp response) const {
  response.id = call_.id;
  ioctl(listener_, SECCOMP_IOCTL_NOTIF_SEND, &response);
}

void Request::allow() const { answer({.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE}); }
void Request::succeed(std::int64_t result) const { answer({.val = result}); }
void Request::fail(int error) const { answer({.error = -error}); }

void Request::succeed_with_descriptor(int descriptor, bool close_on_exec) const {
  seccomp_notif_addfd addition{.id = call_.id,
                               .srcfd = static_cast<std::uint32_t>(descriptor),
                               .newfd_flags = close_on_exec ? O_CLOEXEC : 0U};
  succeed(checked(ioctl(listener_, SECCOMP_IOCTL_NOTIF_ADDFD, &addition)));
}

bool Request::can_pass_descriptors(int listener) {
  seccomp_notif_addfd to_nobody{.srcfd = static_cast<std::uint32_t>(listener)};
  return ioctl(listener, SECCOMP_IOCTL_NOTIF_ADDFD, &to_nobody) < 0 && errno == ENOENT;
}

}  // namespace gpuwhy::rerun
