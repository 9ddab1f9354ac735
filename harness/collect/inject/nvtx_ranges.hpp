#pragma once

namespace gpuwhy::collect {

/// Has one copy of NVTX report its ranges to the trace. Each library of a program has its own copy.
/// CUPTI could do this too, but it would have to start before CUDA, and would not survive a fork.
bool hook_nvtx(void* get_export_table);

}  // namespace gpuwhy::collect
