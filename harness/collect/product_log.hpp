// The sizes and types of cuBLAS's products, from cuBLASLt's own logger. Every product of cuBLAS
// goes through cuBLASLt, which logs it on the calling thread just before it launches the kernel.
#pragma once

#include <string>

namespace gpuwhy::collect::product_log {

/// Starts the log, if cuBLASLt has been loaded and the program does not use its logger. This takes
/// the dynamic loader's lock, so it must not be called from a resource callback.
void listen();

/// Stops it, if so many products have been logged since it was last started or resumed. Logging
/// takes cuBLAS about as long as a launch.
void pause_after(unsigned products);
void resume();

/// The message of this thread's last product, if no earlier launch has taken it.
std::string take();

}  // namespace gpuwhy::collect::product_log
