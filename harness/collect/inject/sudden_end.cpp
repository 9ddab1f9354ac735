#include "collect/inject/sudden_end.hpp"

#include <poll.h>
#include <semaphore.h>

#include <atomic>

#include "collect/inject/threads.hpp"

namespace gpuwhy::collect {
namespace {

constexpr int kMaxWaitMilliseconds = 1000;

std::atomic<pid_t> prepared_process{0};
std::atomic<bool> finished{false};
sem_t asked;

// The signal is blocked until this returns, and then ends the process.
void on_terminate(int number) {
  finish_before_sudden_end();
  std::signal(number, SIG_DFL);
  std::raise(number);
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
  action.sa_handler = on_terminate;
  sigaction(SIGTERM, &action, nullptr);
}

void finish_before_sudden_end() {
  if (getpid() != prepared_process) return;
  sem_post(&asked);
  for (int waited = 0; !finished && waited < kMaxWaitMilliseconds; ++waited) poll(nullptr, 0, 1);
}

sighandler_t as_the_program_set_it(sighandler_t handler) {
  return handler == on_terminate ? SIG_DFL : handler;
}

}  // namespace gpuwhy::collect
