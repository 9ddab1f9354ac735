#pragma once

#include <span>
#include <vector>

#include "sass/function.hpp"

namespace gpuwhy::sass {

/// Emulates one warp through the code in order, alone on its scheduler, and returns for each
/// instruction the warp-cycles that were spent waiting for its result, over all its executions.
/// Loads that are in flight together are waited for once.
///
/// `executed` counts warp executions, and `latency` is each result's delay in cycles.
std::vector<double> exposed_waits(const Function& function, std::span<const double> executed,
                                  std::span<const double> latency);

}  // namespace gpuwhy::sass
