#include "collect/inject/sudden_end.hpp"

#include <poll.h>
#include <semaphore.h>
#include <ucontext.h>

#include <atomic>
#include <cerrno>
#include <ctime>

#include "collect/inject/threads.hpp"

namespace gpuwhy::collect {
namespace {

constexpr int kMaxWaitMilliseconds = 1000;
constexpr int kFirstWaitMilliseconds = 250, kLaterWaitMilliseconds = 10;
constexpr long kResumeNanoseconds = 50000;

std::atomic<pid_t> prepared_process{0};
std::atomic<bool> finished{false};
std::atomic<int> waited_milliseconds{0};
sem_t asked;
timer_t repeat_timer;

// Returns whether there is nothing more to wait for.
bool wait_for_finish(int milliseconds) {
  if (getpid() != prepared_process) return true;
  sem_post(&asked);
  for (; !finished && waited_milliseconds < kMaxWaitMilliseconds; ++waited_milliseconds) {
    if (milliseconds-- == 0) return false;
    poll(nullptr, 0, 1);
  }
  return true;
}

bool interrupted_a_system_call([[maybe_unused]] const ucontext_t& context) {
#if defined(__x86_64__)
  return context.uc_mcontext.gregs[REG_RAX] == -EINTR;
#elif defined(__aarch64__)
  return static_cast<long>(context.uc_mcontext.regs[0]) == -EINTR;
#else
  return true;
#endif
}

// The interrupted thread may hold a lock that `finish` needs, such as malloc's. It then runs on
// for a moment, and the signal is sent again. To the program that is as if the signal had come a
// little later, unless it sent the signal itself or would see a system call fail.
void on_terminate(int number, siginfo_t* sender, void* context) {
  const int error = errno;
  const bool is_own = sender->si_code != SI_TIMER && sender->si_pid == getpid();
  const bool may_resume = !is_own && !interrupted_a_system_call(*static_cast<ucontext_t*>(context));
  const int patience = waited_milliseconds == 0 ? kFirstWaitMilliseconds : kLaterWaitMilliseconds;
  const itimerspec soon{.it_value = {.tv_nsec = kResumeNanoseconds}};
  if (may_resume && !wait_for_finish(patience) &&
      timer_settime(repeat_timer, 0, &soon, nullptr) == 0) {
    errno = error;
    return;
  }
  finish_before_sudden_end();
  std::signal(number, SIG_DFL);
  std::raise(number);  // It is blocked until this returns, and then ends the process.
}

}  // namespace

void prepare_for_sudden_end(void (*finish)()) {
  sem_init(&asked, 0, 0);
  start_quiet_thread([finish] {
    while (sem_wait(&asked) != 0) {
    }
    finish();
    finished = true;
  });
  prepared_process = getpid();

  struct sigaction action {};
  sigaction(SIGTERM, nullptr, &action);
  // The first process of a container is not ended by a signal with its default action.
  if (action.sa_handler != SIG_DFL || getpid() == 1) return;
  sigevent repeat{};
  repeat.sigev_notify = SIGEV_SIGNAL;
  repeat.sigev_signo = SIGTERM;
  if (timer_create(CLOCK_MONOTONIC, &repeat, &repeat_timer) != 0) return;
  action.sa_sigaction = on_terminate;
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  sigaction(SIGTERM, &action, nullptr);
}

void finish_before_sudden_end() { wait_for_finish(kMaxWaitMilliseconds); }

void hide_our_handler(struct sigaction& action) {
  if (action.sa_sigaction != on_terminate) return;
  action.sa_handler = SIG_DFL;
  action.sa_flags &= ~(SA_SIGINFO | SA_RESTART);
}

}  // namespace gpuwhy::collect
