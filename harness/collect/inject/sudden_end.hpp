// Saves the trace of a process that ends normally, but without its exit handlers.
//
// That is how the workers of Python's multiprocessing end: by `_exit(0)`, or by the SIGTERM that
// their pool sends when it is closed. The process still ends in the same way, a moment later.
#pragma once

#include <csignal>

namespace gpuwhy::collect {

/// `finish` will be called on a thread of its own. If SIGTERM has its default action, it gets a
/// handler that finishes first.
void prepare_for_sudden_end(void (*finish)());

/// Has `finish` called, and waits for that for a second at most: the caller may hold a lock that it
/// needs. Safe in a signal handler, and does nothing in a forked child.
void finish_before_sudden_end();

/// Puts SIG_DFL in place of our handler, so that a program neither sees it nor calls it.
void hide_our_handler(struct sigaction& action);

}  // namespace gpuwhy::collect
