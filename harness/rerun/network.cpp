#include "rerun/network.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/capability.h>
#include <net/if.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <fstream>

namespace gpuwhy::rerun {
namespace {

// The C library and the CUDA driver try these by themselves, and do without them.
constexpr std::string_view kOptionalServers[] = {"/run/nscd", "/run/nvidia", "/run/systemd",
                                                 "/var/lib/sss"};

bool has_capabilities() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, 2> sets{};
  syscall(SYS_capget, &header, sets.data());
  return (sets[0].effective | sets[1].effective) != 0;
}

bool write_file(const char* path, const std::string& text) {
  return static_cast<bool>(std::ofstream{path} << text << std::flush);
}

bool enter_user_namespace() {
  const uid_t user = geteuid();
  const gid_t group = getegid();
  return unshare(CLONE_NEWUSER) == 0 && write_file("/proc/self/setgroups", "deny") &&
         write_file("/proc/self/uid_map", fmt::format("{0} {0} 1", user)) &&
         write_file("/proc/self/gid_map", fmt::format("{0} {0} 1", group));
}

bool try_private_network() {
  // In a user namespace, a process loses the capability that the driver's counters may need.
  if ((!has_capabilities() && !enter_user_namespace()) || unshare(CLONE_NEWNET) != 0) return false;
  ifreq loopback{};
  std::memcpy(loopback.ifr_name, "lo", sizeof "lo");
  loopback.ifr_flags = IFF_UP;
  const int handle = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  const bool is_up = ioctl(handle, SIOCSIFFLAGS, &loopback) == 0;
  close(handle);
  return is_up;
}

// Binding a name that a server already has fails, and must not make that server the program's own.
bool is_bound(const std::string& abstract_name) {
  sockaddr_un address{.sun_family = AF_UNIX};
  abstract_name.copy(address.sun_path, sizeof address.sun_path);
  return std::ranges::any_of(std::array{SOCK_STREAM, SOCK_SEQPACKET}, [&](int type) {
    const int handle = socket(AF_UNIX, type | SOCK_CLOEXEC, 0);
    const bool taken = bind(handle, reinterpret_cast<const sockaddr*>(&address),
                            sizeof(sa_family_t) + abstract_name.size()) != 0;
    close(handle);
    return taken;
  });
}

}  // namespace

// A child tries first, as some systems allow the first steps and refuse the last.
bool enter_private_network() {
  const pid_t child = fork();
  if (child == 0) _exit(try_private_network() ? 0 : 1);
  int status = 1;
  return child > 0 && waitpid(child, &status, 0) == child && status == 0 && try_private_network();
}

std::vector<long> SocketCalls::numbers() { return {SYS_socket, SYS_bind, SYS_connect}; }

bool SocketCalls::answer(const Request& request) {
  const long number = request.number();
  if (number != SYS_socket && number != SYS_bind && number != SYS_connect) return false;
  const bool allowed = number == SYS_socket ? may_create(request.integer(0), request.integer(1))
                                            : may_use_address(request);
  allowed ? request.allow() : request.fail(number == SYS_connect ? ECONNREFUSED : EACCES);
  return true;
}

bool SocketCalls::may_create(int family, int type) {
  // Datagrams need no connection, so we would not see where they go.
  const int kind = type & ~(SOCK_CLOEXEC | SOCK_NONBLOCK);
  if (family == AF_UNIX) return kind == SOCK_STREAM || kind == SOCK_SEQPACKET;
  const bool is_internet = family == AF_INET || family == AF_INET6;
  if (is_internet && !private_network_) notes_->refused("use the network");
  return private_network_ && (is_internet || family == AF_NETLINK);
}

bool SocketCalls::may_use_address(const Request& request) {
  sockaddr_un address{};
  const std::size_t size = std::min<std::size_t>(request.integer(2), sizeof address);
  request.read(1, std::as_writable_bytes(std::span{&address, 1}).first(size));
  if (address.sun_family == AF_UNIX) {
    return may_use_name(request, {address.sun_path, size - std::min(size, sizeof(sa_family_t))});
  }
  if (request.number() == SYS_connect && address.sun_family != AF_NETLINK) {
    in_port_t port = 0;  // Both versions of IP have it right after the family.
    std::memcpy(&port, address.sun_path, sizeof port);
    if (port != 0) notes_->refused(fmt::format("reach a server on port {}", ntohs(port)));
  }
  return private_network_;
}

bool SocketCalls::may_use_name(const Request& request, const std::string& name) {
  const bool binds = request.number() == SYS_bind;
  if (name.empty() || name[0] == '\0') {
    if (binds && !is_bound(name)) abstract_names_.insert(name);
    return binds || private_network_ || abstract_names_.contains(name);
  }
  const auto [path, diverted] =
      overlay_->resolve(request.thread(), AT_FDCWD, name.substr(0, name.find('\0')), !binds);
  if (overlay_->is_own(path) && !diverted) return true;
  const auto is_this = [&path = path](std::string_view prefix) { return path.starts_with(prefix); };
  std::error_code ignored;
  if (binds ||
      (std::filesystem::exists(path, ignored) && std::ranges::none_of(kOptionalServers, is_this))) {
    notes_->refused("use the socket " + std::filesystem::path{path}.filename().string());
  }
  return false;
}

}  // namespace gpuwhy::rerun
