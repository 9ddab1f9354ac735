#include "bench/timer.hpp"

#include <algorithm>
#include <mutex>
#include <optional>
#include <utility>

namespace gpuwhy::bench {

class Timer::Sink final : public collect::TraceSink {
 public:
  struct Span {
    Event event;
    std::optional<records::Launch> launch;
  };

  explicit Sink(collect::KernelRecords kernels) : trace_{*this, kernels} {
    collect::Trace::record_context_switches();
  }

  void on_kernel(Event event, const records::Launch& launch) override {
    const std::lock_guard lock{mutex_};
    spans_.push_back({event, launch});
  }
  void on_event(const Event& event) override {
    const std::lock_guard lock{mutex_};
    const bool is_wanted =
        event.kind <= EventKind::kCopyOnDevice || event.kind == EventKind::kSwitchedOut;
    if (is_wanted) spans_.push_back({event, std::nullopt});
  }
  void on_lost(std::size_t records) override {
    const std::lock_guard lock{mutex_};
    lost_ += records;
  }

  /// All that ran since the last call, in order.
  std::vector<Span> take() {
    finish_launches();
    collect::Trace::flush_all();
    const std::lock_guard lock{mutex_};
    std::vector<Span> spans = std::exchange(spans_, {});
    if (std::exchange(lost_, 0) > 0) throw CudaError{"CUPTI lost records of the trace"};
    std::sort(spans.begin(), spans.end(),
              [](const Span& a, const Span& b) { return a.event.start < b.event.start; });
    return spans;
  }

 private:
  std::mutex mutex_;
  std::vector<Span> spans_;
  std::size_t lost_ = 0;
  collect::Trace trace_;
};

Timer::Timer(collect::KernelRecords kernels) : sink_{std::make_unique<Sink>(kernels)} {}
Timer::~Timer() = default;

Sample Timer::sample(const std::function<void()>& work, const L2Flush* flush) {
  sink_->take();
  if (flush != nullptr) flush->queue();
  work();
  std::vector<Sink::Span> spans = sink_->take();
  const auto is_switch = [](const Sink::Span& span) {
    return span.event.kind == EventKind::kSwitchedOut;
  };
  std::vector<std::uint64_t> switches;
  for (const Sink::Span& span : spans) {
    if (is_switch(span)) switches.push_back(span.event.start);
  }
  std::erase_if(spans, is_switch);
  if (flush != nullptr && !spans.empty()) spans.erase(spans.begin());
  if (spans.empty()) throw CudaError{"it queued no work on the card"};

  Sample sample;
  std::uint64_t covered_until = 0;
  for (const auto& [event, launch] : spans) {
    const std::uint64_t from = std::max(event.start, covered_until);
    covered_until = std::max(event.end, covered_until);
    sample.seconds += 1e-9 * static_cast<double>(covered_until - from);
    const auto next_switch = std::upper_bound(switches.begin(), switches.end(), event.start);
    if (launch && next_switch != switches.end() && *next_switch < event.end)
      sample.lost_card = true;
    if (launch)
      sample.kernels.push_back({*launch, 1e-9 * static_cast<double>(event.end - event.start)});
  }
  return sample;
}

}  // namespace gpuwhy::bench
