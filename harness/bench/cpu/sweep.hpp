// The sizes at which a variant is compared with the CPU.
#pragma once

#include <functional>
#include <optional>

#include "gpuwhy/case.hpp"
#include "profile/records.hpp"

namespace gpuwhy::bench {

/// What a sample's times roughly grow with.
inline double effort(const records::SweepSample& sample) {
  return std::max(sample.copied_bytes + sample.least_flops, 1.0);
}

/// Takes the sample at a size. Nothing means that the sweep cannot go on.
using TakeSample = std::function<std::optional<records::SweepSample>(std::size_t size)>;

/// From about 100 elements up to `max_bytes`, four times the work a step, and then again where the
/// winner changes. When `budget` seconds are spent, only the size `judged` is still run. All sizes
/// are multiples of any factor that `judged` and the case's checked sizes share.
void sweep(const CaseInfo& info, std::size_t judged, std::size_t max_bytes, double budget,
           const TakeSample& run);

}  // namespace gpuwhy::bench
