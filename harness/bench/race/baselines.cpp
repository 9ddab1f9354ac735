#include "bench/race/baselines.hpp"

#include <omp.h>

#include "bench/race/clock.hpp"
#include "bench/race/cpu.hpp"
#include "bench/race/sweep.hpp"

namespace gpuwhy::bench {
namespace {

/// Work that takes this long is not done sooner by fewer threads.
constexpr double kWorthAllThreads = 0.03;
/// The plain loop is left out where it would take longer: beside a good baseline, and alone.
constexpr double kMaxPlainSeconds = 0.5, kMaxSoleSeconds = 5;

}  // namespace

std::vector<records::Foul> Baselines::run(Instance& problem, records::Lap& lap) {
  std::vector<records::Foul> fouls;
  if (const auto mismatch = run_good(problem, lap)) {
    fouls.push_back({.size = lap.size, .by = "good", .mismatch = *mismatch});
    good_ = nullptr;
    lap.good = lap.threads = std::nullopt;
  }
  omp_set_num_threads(cpu_threads());
  if (const auto mismatch = run_plain(problem, lap)) {
    fouls.push_back({.size = lap.size, .by = "plain", .mismatch = *mismatch});
    plain_ = nullptr;
  }
  return fouls;
}

std::optional<std::string> Baselines::run_good(Instance& problem, records::Lap& lap) const {
  if (good_ == nullptr) return std::nullopt;
  // All of them; half, as two may share a core; and then a quarter at a time.
  for (int threads = cpu_threads(), divisor = 2;;
       threads = std::max(threads / divisor, 1), divisor = 4) {
    omp_set_num_threads(threads);
    if (auto mismatch = problem.check(good_)) return mismatch;
    const double seconds = typical([&] { return seconds_of([&] { problem.run(good_); }); });
    if (!lap.good || seconds < *lap.good) {
      lap.good = seconds;
      lap.threads = threads;
    }
    if (threads == 1 || *lap.good > kWorthAllThreads || seconds > 1.5 * *lap.good) break;
  }
  return std::nullopt;
}

std::optional<std::string> Baselines::run_plain(Instance& problem, records::Lap& lap) {
  if (plain_pace_ * effort(lap) > (lap.good ? kMaxPlainSeconds : kMaxSoleSeconds))
    return std::nullopt;
  if (plain_ != nullptr) {
    if (auto mismatch = problem.check(plain_)) return mismatch;
    lap.plain = typical([&] { return seconds_of([&] { problem.run(plain_); }); });
  } else if (reference_is_plain_ && problem.reference_is_whole()) {
    lap.plain = typical([&] {
      problem.clear_expected();
      return seconds_of([&] { problem.run_reference(); });
    });
  }
  if (lap.plain) plain_pace_ = *lap.plain / effort(lap);
  return std::nullopt;
}

}  // namespace gpuwhy::bench
