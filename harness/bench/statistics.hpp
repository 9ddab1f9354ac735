#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "profile/records.hpp"

namespace gpuwhy::bench {

/// `values` must not be empty.
inline double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return (values[values.size() / 2] + values[(values.size() - 1) / 2]) / 2;
}

inline records::Times summarise(const std::vector<double>& samples) {
  constexpr double kDeviationsPerMad = 1.4826;
  const double middle = median(samples);
  std::vector<double> distances = samples;
  for (double& value : distances) value = std::abs(value - middle);
  return {.samples = static_cast<int>(samples.size()),
          .first = samples.front(),
          .median = middle,
          .total = std::accumulate(samples.begin(), samples.end(), 0.0),
          .spread = kDeviationsPerMad * median(distances)};
}

/// Whether the median is known to within 0.5%, or a tick of the card's timer, with 95% confidence.
inline bool is_stable(const records::Times& times) {
  constexpr int kMinSamples = 9;
  constexpr double kTick = 32e-9;
  constexpr double kErrorsOfMedian = 1.96 * 1.253;
  const double uncertainty = kErrorsOfMedian * times.spread / std::sqrt(times.samples);
  return times.samples >= kMinSamples && uncertainty <= std::max(0.005 * times.median, kTick);
}

}  // namespace gpuwhy::bench
