#include "rerun/processes.hpp"

#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <string>
#include <thread>

namespace gpuwhy::rerun {
namespace {

pid_t parent_of(pid_t id) {
  std::ifstream status{fmt::format("/proc/{}/status", id)};
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("PPid:")) return std::stoi(line.substr(5));
  }
  return 0;
}

void signal_descendants(int number) {
  for (const auto& entry : std::filesystem::directory_iterator{"/proc"}) {
    const auto id = static_cast<pid_t>(std::strtol(entry.path().filename().c_str(), nullptr, 10));
    if (is_descendant(id)) kill(id, number);
  }
}

bool reap_and_see_if_any_is_left() {
  pid_t ended = 0;
  while ((ended = waitpid(-1, nullptr, WNOHANG)) > 0) {
  }
  return ended == 0;
}

}  // namespace

bool is_descendant(pid_t id) {
  while (id > 1) {
    id = parent_of(id);
    if (id == getpid()) return true;
  }
  return false;
}

void end_descendants(std::chrono::milliseconds grace) {
  const auto deadline = std::chrono::steady_clock::now() + grace;
  if (grace.count() > 0 && reap_and_see_if_any_is_left()) signal_descendants(SIGTERM);
  while (reap_and_see_if_any_is_left()) {
    if (std::chrono::steady_clock::now() >= deadline) signal_descendants(SIGKILL);
    std::this_thread::sleep_for(std::chrono::milliseconds{10});
  }
}

}  // namespace gpuwhy::rerun
