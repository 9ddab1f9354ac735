#pragma once

#include <unistd.h>

#include <csignal>
#include <cstdint>
#include <thread>

namespace gpuwhy::collect {

inline std::uint32_t thread_id() {
  thread_local const auto id = static_cast<std::uint32_t>(gettid());
  return id;
}

/// The calling thread's own `T`. Null once the thread's destructors have run, as they have in an
/// exit handler.
template <class T>
T* of_this_thread() {
  thread_local bool destroyed = false;
  struct Owner {
    ~Owner() { destroyed = true; }
    T value;
  };
  thread_local Owner owner;
  return destroyed ? nullptr : &owner.value;
}

/// The calling thread takes no signal while this lives.
class [[nodiscard]] BlockedSignals {
 public:
  BlockedSignals() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before_);
  }
  ~BlockedSignals() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }
  BlockedSignals(const BlockedSignals&) = delete;
  BlockedSignals& operator=(const BlockedSignals&) = delete;

 private:
  sigset_t before_{};
};

/// Starts a thread that takes no signal, as the program's signals must go to its own threads.
template <class Work>
void start_quiet_thread(Work work) {
  const BlockedSignals blocked;
  std::thread{std::move(work)}.detach();
}

}  // namespace gpuwhy::collect
