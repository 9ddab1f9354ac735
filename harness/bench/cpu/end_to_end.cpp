#include "bench/cpu/end_to_end.hpp"

#include <cstring>

#include "bench/cpu/clock.hpp"

namespace gpuwhy::bench {
namespace {

using Copies = std::vector<Instance::Copy>;

double run(const Instance& problem, const detail::Registered& variant) {
  return seconds_of([&] {
    problem.launch(variant);
    finish_launches();
  });
}

records::EndToEnd run_with_copies(const Instance& problem, const detail::Registered& variant,
                                  const Copies& inputs, const Copies& outputs) {
  return {.to_device = seconds_of([&] { upload(inputs); }),
          .run = run(problem, variant),
          .to_host = seconds_of([&] { download(outputs); })};
}

/// Nothing, where the host will not pin so much.
std::optional<records::EndToEnd> time_pinned(const Instance& problem,
                                             const detail::Registered& variant) {
  constexpr std::size_t kAlignment = 256;
  Copies inputs = problem.inputs(), outputs = problem.outputs();
  const std::size_t bytes = problem.copied_bytes() + kAlignment * (inputs.size() + outputs.size());
  void* address = nullptr;
  if (bytes > installed_bytes() / 4 || cudaMallocHost(&address, bytes) != cudaSuccess) {
    cudaGetLastError();
    return std::nullopt;
  }
  const std::unique_ptr<void, cudaError_t (*)(void*)> owner{address, cudaFreeHost};
  auto* next = static_cast<char*>(address);
  for (Copies* copies : {&inputs, &outputs}) {
    for (Instance::Copy& copy : *copies) {
      if (copies == &inputs) std::memcpy(next, copy.host, copy.bytes);
      copy.host = next;
      next += (copy.bytes + kAlignment - 1) / kAlignment * kAlignment;
    }
  }
  return typical([&] { return run_with_copies(problem, variant, inputs, outputs); });
}

}  // namespace

void time_end_to_end(const Instance& problem, const detail::Registered& variant,
                     records::SweepSample& sample) {
  sample.resident = typical([&] { return run(problem, variant); });
  const Copies inputs = problem.inputs(), outputs = problem.outputs();
  sample.pageable = typical([&] { return run_with_copies(problem, variant, inputs, outputs); });
  sample.pinned = time_pinned(problem, variant);
}

double finish_first_call(const Instance& problem, const detail::Registered& variant) {
  problem.poison_host();  // The CPU is not charged for the first touch of its output either.
  return total(run_with_copies(problem, variant, {}, problem.outputs()));
}

}  // namespace gpuwhy::bench
