#include "bench/cpu/comparison.hpp"

#include <omp.h>

#include <utility>

#include "bench/cpu/ceilings.hpp"
#include "bench/cpu/clock.hpp"
#include "bench/cpu/end_to_end.hpp"
#include "bench/cpu/sweep.hpp"
#include "collect/driver.hpp"

namespace gpuwhy::bench {
namespace {

constexpr double kSweepSeconds = 4;

records::SweepSample blank_sample(const Entry& entry, std::size_t size, const Instance& problem) {
  return {.scope = entry.id(),
          .size = size,
          .least_bytes = problem.work().bytes,
          .least_flops = problem.work().flops,
          .copied_bytes = static_cast<double>(problem.copied_bytes())};
}

}  // namespace

CpuComparison::CpuComparison(std::string pass, std::vector<std::size_t> sizes,
                             const Journal& journal)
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

std::optional<records::SweepSample> CpuComparison::run(const Entry& entry) try {
  const detail::ProblemType& type = *entry.variant->type;
  const bool own_size = entry.variant->info.size != 0;
  if (pass_ == "cpu" && (own_size || !compared_.insert(&type).second)) return std::nullopt;
  const bool has_cpu = pass_ == "cpu" || pass_ == "race";
  Baselines baselines{type};
  // These also show how long the plain loop will take at a size that was asked for.
  for (const std::size_t size :
       has_cpu ? entry.case_info.check_sizes : std::vector<std::size_t>{}) {
    Instance small{type, size, pass_ == "cpu" ? Place::kHost : Place::kHostAndCard};
    records::SweepSample sample = blank_sample(entry, size, small);
    for (const records::WrongResult& wrong : baselines.run(small, sample)) report(wrong, entry);
  }

  std::optional<records::SweepSample> largest;
  const TakeSample take_sample = [&](std::size_t size) {
    auto sample = sample_at(entry, size, baselines);
    if (sample) journal_->write(*sample);
    if (sample && (!largest || size > largest->size)) largest = sample;
    return sample;
  };
  if (has_cpu && sizes_.empty() && !own_size) {
    sweep(entry.case_info, entry.size, beyond_caches(), kSweepSeconds, take_sample);
  } else {
    for (const std::size_t size : own_size || sizes_.empty() ? std::vector{entry.size} : sizes_) {
      if (!take_sample(size)) break;
    }
  }
  return largest;
} catch (const Refused& refusal) {
  throw Unavailable{refusal.what()};
}

std::optional<records::SweepSample> CpuComparison::sample_at(const Entry& entry, std::size_t size,
                                                             Baselines& baselines) {
  entry.require_size(size);
  const detail::Registered& variant = *entry.variant;
  Instance problem{*variant.type, size, pass_ == "cpu" ? Place::kHost : Place::kHostAndCard};
  records::SweepSample sample = blank_sample(entry, size, problem);
  if (pass_ == "first-call") {
    if (!start_seconds_) throw Unavailable{"a process has only one first call"};
    sample.first_call =
        *start_seconds_ + problem.card_seconds() + finish_first_call(problem, variant);
    start_seconds_.reset();
    return sample;
  }
  if (timer_) {
    const auto time_kernel = [&] {
      return timer_->sample([&] { problem.launch(variant); }).seconds;
    };
    time_kernel();  // This one loads the code and allocates the scratch memory.
    sample.kernel = std::max(typical(time_kernel), kMinSeconds);
    return sample;
  }
  if (pass_ == "race") {
    if (const auto mismatch = problem.check(variant)) {
      report({.size = size, .by = "variant", .mismatch = *mismatch}, entry);
      return std::nullopt;
    }
    time_end_to_end(problem, variant, sample);
  }
  for (const records::WrongResult& wrong : baselines.run(problem, sample)) report(wrong, entry);
  return sample;
}

void CpuComparison::report(records::WrongResult wrong, const Entry& entry) {
  wrong.scope = entry.id();
  journal_->write(wrong);
  const std::string who = wrong.by == "variant"
                              ? entry.id()
                              : entry.case_info.name + "'s " + wrong.by + " CPU baseline";
  failed_checks_.push_back(who + ": " + wrong.mismatch);
}

}  // namespace gpuwhy::bench
