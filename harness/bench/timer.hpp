#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "bench/l2_flush.hpp"
#include "collect/trace.hpp"
#include "profile/records.hpp"

namespace gpuwhy::bench {

struct Sample {
  struct Kernel {
    records::Launch launch;
    double seconds;
  };
  /// The card's time in kernels, copies and fills. The gaps between them are left out.
  double seconds = 0;
  std::vector<Kernel> kernels;
  /// Whether another process preempted a kernel.
  bool lost_card = false;
};

/// Times work by the card's own timestamps, from CUPTI's trace, so launch latency never counts.
class Timer {
 public:
  explicit Timer(collect::KernelRecords kernels);
  ~Timer();

  /// With `flush`, the work starts with none of its data in the L2.
  Sample sample(const std::function<void()>& work, const L2Flush* flush = nullptr);

 private:
  class Sink;
  std::unique_ptr<Sink> sink_;
};

}  // namespace gpuwhy::bench
