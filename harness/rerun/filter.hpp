#pragma once

#include <vector>

namespace gpuwhy::rerun {

/// Confines the calling thread, and all that it starts, by a seccomp filter. Calls that reach
/// nothing outside the program pass. Those in `supervised` wait for an answer on the descriptor
/// that is returned, as do those that signal or change the process in their first argument. All
/// others fail, so a call that a later kernel adds opens no hole. Throws std::system_error where
/// the system does not allow this.
int install_filter(const std::vector<long>& supervised, bool private_network);

}  // namespace gpuwhy::rerun
