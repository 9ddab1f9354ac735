#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "bench/cpu/baselines.hpp"
#include "bench/registry.hpp"
#include "bench/timer.hpp"
#include "profile/journal.hpp"

namespace gpuwhy::bench {

/// Takes variants through one pass of the CPU comparison, and writes each sample to the journal:
///
///   cpu         the baselines alone, once for each problem; needs no card
///   race        the baselines, and the variant from launch to result
///   kernel      the variant by the card's own clock
///   first-call  the variant's first result, from the start of CUDA; once a process
class CpuComparison {
 public:
  static bool has_pass(const std::string& pass) {
    return pass == "cpu" || pass == "race" || pass == "kernel" || pass == "first-call";
  }

  /// With no `sizes`, the first two passes sweep, and the others run at a variant's one size.
  CpuComparison(std::string pass, std::vector<std::size_t> sizes, const Journal& journal);

  /// The sample of the largest size, if there was one. Throws Unavailable where memory runs out.
  std::optional<records::SweepSample> run(const Entry& entry);

  const std::vector<std::string>& failed_checks() const { return failed_checks_; }

 private:
  std::optional<records::SweepSample> sample_at(const Entry& entry, std::size_t size,
                                                Baselines& baselines);
  void report(records::WrongResult wrong, const Entry& entry);

  std::string pass_;
  std::vector<std::size_t> sizes_;
  const Journal* journal_;
  std::optional<Timer> timer_;
  /// What starting CUDA took, until a first call is charged with it.
  std::optional<double> start_seconds_;
  std::set<const detail::ProblemType*> compared_;
  std::vector<std::string> failed_checks_;
};

}  // namespace gpuwhy::bench
