// The processes below this one. It is their subreaper, so none can leave.
#pragma once

#include <sys/types.h>

#include <chrono>

namespace gpuwhy::rerun {

/// `id` is that of a process or of one of its threads.
bool is_descendant(pid_t id);

/// Returns once all of them have ended. With some `grace`, they get SIGTERM before SIGKILL.
void end_descendants(std::chrono::milliseconds grace);

}  // namespace gpuwhy::rerun
