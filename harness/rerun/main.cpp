// rerun-supervisor: runs a program again for gpuwhy, and leaves none of its processes behind.
//
// Usage: rerun-supervisor confined|unconfined PARENT_PID JOURNAL PROGRAM [ARGUMENT]...
//
// It ends as the program does. On SIGTERM, which it also gets if its parent dies, it ends the
// program first. The journal's folder is the one place where a confined program's writes are real.
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <future>
#include <thread>

#include "rerun/confinement.hpp"
#include "rerun/processes.hpp"

namespace gpuwhy::rerun {
namespace {

using namespace std::chrono_literals;

constexpr int kCannotRun = 125;
constexpr int kNotFound = 127;
constexpr auto kRoomCheckPeriod = 50ms;
// An unconfined program may have files to close.
constexpr auto kUnconfinedGrace = 2000ms;

pid_t fork_program(char** command, const sigset_t& mask) {
  const auto pid = static_cast<pid_t>(checked(fork(), "fork"));
  if (pid > 0) return pid;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  setsid();
  sigprocmask(SIG_SETMASK, &mask, nullptr);
  execvp(command[0], command);
  _exit(kNotFound);
}

// A filter applies to one thread, so the main one stays free to answer for it. That thread must
// live on, as the program is set to die with it.
pid_t start_confined(Confinement& confinement, char** command, const sigset_t& mask) {
  std::promise<pid_t> promise;
  std::future<pid_t> started = promise.get_future();
  std::thread{[&, promise = std::move(promise)]() mutable {
    try {
      confinement.enter();
      promise.set_value(fork_program(command, mask));
    } catch (const std::system_error&) {
      promise.set_exception(std::current_exception());
    }
    for (;;) pause();
  }}.detach();
  const pid_t pid = started.get();
  if (!Request::can_pass_descriptors(confinement.descriptor())) {
    throw std::runtime_error{"that needs Linux 5.9 or later"};
  }
  return pid;
}

/// The program's wait status, or that of a process killed by SIGTERM if it is to be stopped.
int supervise(pid_t program, const sigset_t& awaited, Confinement* confinement) {
  const auto signals = static_cast<int>(checked(signalfd(-1, &awaited, 0), "signalfd"));
  pollfd watched[] = {{signals, POLLIN},
                      {confinement != nullptr ? confinement->descriptor() : -1, POLLIN}};
  for (auto next_check = std::chrono::steady_clock::now();;) {
    poll(watched, std::size(watched), kRoomCheckPeriod.count());
    if ((watched[0].revents & POLLIN) != 0) {
      signalfd_siginfo signal{};
      if (read(signals, &signal, sizeof signal) > 0 && signal.ssi_signo == SIGTERM) return SIGTERM;
      int status = 0;
      for (pid_t ended = 0; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
        if (ended == program) return status;
      }
    }
    if (confinement == nullptr) continue;
    if ((watched[1].revents & POLLIN) != 0) confinement->answer_one();
    if (const auto now = std::chrono::steady_clock::now(); now >= next_check) {
      if (confinement->has_filled_scratch()) return SIGTERM;
      next_check = now + kRoomCheckPeriod;
    }
  }
}

int run(bool confined, pid_t parent, const std::filesystem::path& journal_path, char** command) {
  sigset_t awaited;
  sigset_t mask;
  sigemptyset(&awaited);
  for (const int number : {SIGTERM, SIGCHLD}) sigaddset(&awaited, number);
  sigprocmask(SIG_BLOCK, &awaited, &mask);
  setsid();  // The terminal's signals are for gpuwhy, which tells us what to do.
  prctl(PR_SET_CHILD_SUBREAPER, 1);

  const Journal journal{journal_path};
  Notes notes;
  std::optional<Confinement> confinement;
  int status = W_EXITCODE(kCannotRun, 0);
  try {
    if (confined) confinement.emplace(journal_path.parent_path(), notes);
    prctl(PR_SET_PDEATHSIG, SIGTERM);  // Only now, as entering a namespace can clear it.
    if (getppid() != parent) return SIGTERM;
    const pid_t program =
        confinement ? start_confined(*confinement, command, mask) : fork_program(command, mask);
    status = supervise(program, awaited, confinement ? &*confinement : nullptr);
  } catch (const std::exception& error) {
    journal.write(records::Status{"rerun", "impossible", error.what()});
  }
  end_descendants(confined ? 0ms : kUnconfinedGrace);
  notes.write(journal);
  return status;
}

[[noreturn]] void die_of(int number) {
  prctl(PR_SET_DUMPABLE, 0);
  std::signal(number, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  std::raise(number);
  _exit(kCannotRun);
}

}  // namespace
}  // namespace gpuwhy::rerun

int main(int argc, char** argv) try {
  if (argc < 5) throw std::invalid_argument{"this program is started by gpuwhy"};
  const bool confined = std::string_view{argv[1]} != "unconfined";
  const int status = gpuwhy::rerun::run(confined, std::stoi(argv[2]), argv[3], argv + 4);
  if (WIFSIGNALED(status)) gpuwhy::rerun::die_of(WTERMSIG(status));
  return WEXITSTATUS(status);
} catch (const std::exception& error) {
  std::fprintf(stderr, "rerun-supervisor: %s\n", error.what());
  return gpuwhy::rerun::kCannotRun;
}
