// signal-witness: tells gpuwhy whether a signal went to gpuwhy alone, or to the program as well.
//
// It runs beside the program, in the same process group and with the program's command among its
// arguments, so a terminal, a batch system or `pkill -f` reaches both or neither. It is started
// with the signals blocked. For each signal number that it reads as a byte, it writes 1 if it has
// had that signal too, and otherwise 0.
#include <unistd.h>

#include <csignal>

int main() {
  // A sender that goes through the processes one by one needs a moment.
  constexpr timespec kPatience{.tv_nsec = 100'000'000};
  for (unsigned char number = 0; read(STDIN_FILENO, &number, 1) == 1;) {
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, number);
    const char seen = sigtimedwait(&wanted, nullptr, &kPatience) == number ? 1 : 0;
    if (write(STDOUT_FILENO, &seen, 1) != 1) return 1;
  }
}
