#include "bench/cpu/baselines.hpp"

#include <omp.h>

#include "bench/cpu/ceilings.hpp"
#include "bench/cpu/clock.hpp"
#include "bench/cpu/sweep.hpp"

namespace gpuwhy::bench {
namespace {

/// Work that takes this long is not done sooner by fewer threads.
constexpr double kWorthAllThreads = 0.03;
/// The plain loop is left out where it would take longer: beside a good baseline, and alone.
constexpr double kMaxPlainSeconds = 0.5, kMaxSoleSeconds = 5;

}  // namespace

std::vector<records::WrongResult> Baselines::run(Instance& problem, records::SweepSample& sample) {
  std::vector<records::WrongResult> wrong_results;
  if (const auto mismatch = run_good(problem, sample)) {
    wrong_results.push_back({.size = sample.size, .by = "good", .mismatch = *mismatch});
    good_ = nullptr;
    sample.good = sample.threads = std::nullopt;
  }
  omp_set_num_threads(cpu_threads());
  if (const auto mismatch = run_plain(problem, sample)) {
    wrong_results.push_back({.size = sample.size, .by = "plain", .mismatch = *mismatch});
    plain_ = nullptr;
  }
  return wrong_results;
}

std::optional<std::string> Baselines::run_good(Instance& problem,
                                               records::SweepSample& sample) const {
  if (good_ == nullptr) return std::nullopt;
  // All of them; half, as two may share a core; and then a quarter at a time.
  for (int threads = cpu_threads(), divisor = 2;;
       threads = std::max(threads / divisor, 1), divisor = 4) {
    omp_set_num_threads(threads);
    if (auto mismatch = problem.check(good_)) return mismatch;
    const double seconds = typical([&] { return seconds_of([&] { problem.run(good_); }); });
    if (!sample.good || seconds < *sample.good) {
      sample.good = seconds;
      sample.threads = threads;
    }
    if (threads == 1 || *sample.good > kWorthAllThreads || seconds > 1.5 * *sample.good) break;
  }
  return std::nullopt;
}

std::optional<std::string> Baselines::run_plain(Instance& problem, records::SweepSample& sample) {
  if (plain_pace_ * effort(sample) > (sample.good ? kMaxPlainSeconds : kMaxSoleSeconds))
    return std::nullopt;
  if (plain_ != nullptr) {
    if (auto mismatch = problem.check(plain_)) return mismatch;
    sample.plain = typical([&] { return seconds_of([&] { problem.run(plain_); }); });
  } else if (reference_is_plain_ && problem.reference_is_whole()) {
    sample.plain = typical([&] {
      problem.clear_expected();
      return seconds_of([&] { problem.run_reference(); });
    });
  }
  if (sample.plain) plain_pace_ = *sample.plain / effort(sample);
  return std::nullopt;
}

}  // namespace gpuwhy::bench
