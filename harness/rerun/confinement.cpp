#include "rerun/confinement.hpp"

#include <sys/resource.h>
#include <sys/syscall.h>

#include <algorithm>
#include <csignal>
#include <system_error>

#include "rerun/filter.hpp"
#include "rerun/processes.hpp"

namespace gpuwhy::rerun {
namespace {

// The temporary folder may be held in memory.
constexpr std::uintmax_t kMaxScratchBytes = 4ULL << 30;

// gpuwhy made the folder before the first run, with an entry that has not changed since.
std::filesystem::file_time_type age_of(const std::string& work_folder) {
  auto oldest = std::filesystem::file_time_type::max();
  for (const auto& entry : std::filesystem::directory_iterator{work_folder}) {
    oldest = std::min(oldest, entry.last_write_time());
  }
  return oldest;
}

}  // namespace

Confinement::Confinement(const std::string& work_folder, Notes& notes)
    : notes_{&notes}, overlay_{work_folder}, files_{overlay_, notes, age_of(work_folder)} {}

void Confinement::enter() {
  // The kernel writes a core file itself. A limit of one byte also stops one that is piped.
  const rlimit no_core{1, 1};
  setrlimit(RLIMIT_CORE, &no_core);
  std::vector<long> supervised = FileCalls::numbers();
  for (const long number : SocketCalls::numbers()) supervised.push_back(number);
  listener_ = install_filter(supervised, private_network_);
}

void Confinement::answer_one() {
  std::optional<Request> request;
  try {
    request.emplace(listener_);
    if (!files_.answer(*request) && !sockets_.answer(*request)) answer_call_on_process(*request);
  } catch (const std::system_error& error) {
    if (request) request->fail(error.code().value());
  }
}

void Confinement::answer_call_on_process(const Request& request) {
  const pid_t target = std::abs(request.integer(0));  // A group goes by its leader.
  const bool only_asks = request.number() == SYS_kill && request.integer(1) == 0;
  if (only_asks || is_descendant(target)) return request.allow();
  if (kill(target, 0) != 0 && errno == ESRCH) return request.fail(ESRCH);
  notes_->refused("signal or change a process that it had not started");
  request.fail(EPERM);
}

bool Confinement::has_filled_scratch() {
  const std::uintmax_t allowed = std::min(room_at_start_ / 2, kMaxScratchBytes);
  if (std::filesystem::space(overlay_.scratch()).available + allowed >= room_at_start_)
    return false;
  notes_->refused("write more than there was room for in the temporary folder");
  return true;
}

}  // namespace gpuwhy::rerun
