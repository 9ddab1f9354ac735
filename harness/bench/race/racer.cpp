#include "bench/race/racer.hpp"

#include <omp.h>

#include <utility>

#include "bench/race/clock.hpp"
#include "bench/race/cpu.hpp"
#include "bench/race/sweep.hpp"
#include "bench/race/trips.hpp"
#include "collect/driver.hpp"

namespace gpuwhy::bench {
namespace {

constexpr double kSweepSeconds = 4;

records::Lap blank_lap(const Entry& entry, std::size_t size, const Instance& problem) {
  return {.scope = entry.id(),
          .size = size,
          .least_bytes = problem.work().bytes,
          .least_flops = problem.work().flops,
          .copied_bytes = static_cast<double>(problem.copied_bytes())};
}

}  // namespace

Racer::Racer(std::string pass, std::vector<std::size_t> sizes, const Journal& journal)
    : pass_{std::move(pass)}, sizes_{std::move(sizes)}, journal_{&journal} {
  omp_set_num_threads(cpu_threads());
  std::sort(sizes_.begin(), sizes_.end());
  if (pass_ == "cpu") return;
  start_seconds_ = seconds_of([] {
    collect::require_driver();
    check(cudaFree(nullptr), "starting CUDA");
  });
  if (pass_ == "kernel") timer_.emplace(collect::KernelRecords::kSerial);
}

std::optional<records::Lap> Racer::run(const Entry& entry) try {
  const detail::ProblemType& type = *entry.variant->type;
  const bool own_size = entry.variant->info.size != 0;
  if (pass_ == "cpu" && (own_size || !raced_.insert(&type).second)) return std::nullopt;
  const bool has_cpu = pass_ == "cpu" || pass_ == "race";
  Baselines baselines{type};
  // These also show how long the plain loop will take at a size that was asked for.
  for (const std::size_t size :
       has_cpu ? entry.case_info.check_sizes : std::vector<std::size_t>{}) {
    Instance small{type, size, pass_ == "cpu" ? Place::kHost : Place::kHostAndCard};
    records::Lap lap = blank_lap(entry, size, small);
    for (const records::Foul& foul : baselines.run(small, lap)) report(foul, entry);
  }

  std::optional<records::Lap> largest;
  const RunLap run_lap = [&](std::size_t size) {
    auto lap = lap_at(entry, size, baselines);
    if (lap) journal_->write(*lap);
    if (lap && (!largest || size > largest->size)) largest = lap;
    return lap;
  };
  if (has_cpu && sizes_.empty() && !own_size) {
    sweep(entry.case_info, entry.size, beyond_caches(), kSweepSeconds, run_lap);
  } else {
    for (const std::size_t size : own_size || sizes_.empty() ? std::vector{entry.size} : sizes_) {
      if (!run_lap(size)) break;
    }
  }
  return largest;
} catch (const Refused& refusal) {
  throw Unavailable{refusal.what()};
}

std::optional<records::Lap> Racer::lap_at(const Entry& entry, std::size_t size,
                                          Baselines& baselines) {
  entry.require_size(size);
  const detail::Registered& variant = *entry.variant;
  Instance problem{*variant.type, size, pass_ == "cpu" ? Place::kHost : Place::kHostAndCard};
  records::Lap lap = blank_lap(entry, size, problem);
  if (pass_ == "first-call") {
    if (!start_seconds_) throw Unavailable{"a process has only one first call"};
    lap.first_call = *start_seconds_ + problem.card_seconds() + finish_first_trip(problem, variant);
    start_seconds_.reset();
    return lap;
  }
  if (timer_) {
    const auto sample = [&] { return timer_->sample([&] { problem.launch(variant); }).seconds; };
    sample();  // This one loads the code and allocates the scratch memory.
    lap.kernel = std::max(typical(sample), kMinSeconds);
    return lap;
  }
  if (pass_ == "race") {
    if (const auto mismatch = problem.check(variant)) {
      report({.size = size, .by = "variant", .mismatch = *mismatch}, entry);
      return std::nullopt;
    }
    time_trips(problem, variant, lap);
  }
  for (const records::Foul& foul : baselines.run(problem, lap)) report(foul, entry);
  return lap;
}

void Racer::report(records::Foul foul, const Entry& entry) {
  foul.scope = entry.id();
  journal_->write(foul);
  const std::string who =
      foul.by == "variant" ? entry.id() : entry.case_info.name + "'s " + foul.by + " CPU baseline";
  failed_checks_.push_back(who + ": " + foul.mismatch);
}

}  // namespace gpuwhy::bench
