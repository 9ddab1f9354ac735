#pragma once

#include <optional>
#include <vector>

#include "bench/instance.hpp"
#include "profile/records.hpp"

namespace gpuwhy::bench {

/// The CPU's side of one problem's comparison. A baseline that is once wrong is not run again.
class Baselines {
 public:
  explicit Baselines(const detail::ProblemType& type)
      : plain_{type.plain_cpu}, good_{type.good_cpu}, reference_is_plain_{plain_ == nullptr} {}

  /// Checks them, and puts their times in `sample`. Returns their wrong results, with no scope.
  std::vector<records::WrongResult> run(Instance& problem, records::SweepSample& sample);

 private:
  std::optional<std::string> run_good(Instance& problem, records::SweepSample& sample) const;
  std::optional<std::string> run_plain(Instance& problem, records::SweepSample& sample);

  Instance::Baseline plain_, good_;
  bool reference_is_plain_;
  /// Seconds for each byte or FLOP, when it was last timed.
  double plain_pace_ = 0;
};

}  // namespace gpuwhy::bench
