// The card's side of the CPU comparison, by the host's clock. No profiler may be attached, as it
// slows launches.
#pragma once

#include "bench/instance.hpp"
#include "profile/records.hpp"

namespace gpuwhy::bench {

/// Puts in `sample` the times from launch to result: with the data resident, and with its copies.
void time_end_to_end(const Instance& problem, const detail::Registered& variant,
                     records::SweepSample& sample);

/// One end-to-end run with pageable memory, less the upload that constructing `problem` made.
double finish_first_call(const Instance& problem, const detail::Registered& variant);

}  // namespace gpuwhy::bench
