// The host: its threads, its caches and its ceilings. None of this needs a card.
#pragma once

#include <cstddef>

#include "profile/records.hpp"

namespace gpuwhy::bench {

/// OpenMP's number of threads, or fewer where a container's quota would not let them all run.
int cpu_threads();

/// So much data fits in no cache of the host or of a card.
std::size_t beyond_caches();

records::Cpu measure_cpu();

}  // namespace gpuwhy::bench
