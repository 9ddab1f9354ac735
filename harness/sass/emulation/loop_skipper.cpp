#include "sass/emulation/loop_skipper.hpp"

#include <algorithm>
#include <limits>
#include <span>
#include <utility>

namespace gpuwhy::sass {
namespace {

// A window is long enough to be worth its snapshots, and to average out where sectors begin.
constexpr std::size_t kWindowSteps = 256;
// After this many steps, iterations that differ are skipped too, and their counts are uncertain.
constexpr std::size_t kMaxExactSteps = 6000;
constexpr std::uint64_t kNever = std::numeric_limits<std::uint64_t>::max();

// The lanes in which a value went from `a` to `b` to `c` by equal increments.
template <class T>
Lanes with_constant_stride(const PerLane<T>& a, const PerLane<T>& b, const PerLane<T>& c) {
  Lanes lanes = 0;
  for_lanes(a.known & b.known & c.known, [&](int lane) {
    lanes |= Lanes{b.of[lane] - a.of[lane] == c.of[lane] - b.of[lane]} << lane;
  });
  return lanes;
}

void advance(const Cell& a, const Cell& b, Cell& c, std::uint64_t windows) {
  c.known = with_constant_stride(a, b, c);
  for (int lane = 0; lane < kLanes; ++lane) c.of[lane] += (c.of[lane] - b.of[lane]) * windows;
}

// How many more windows can pass before a comparison's margin reaches or crosses zero.
std::uint64_t windows_until_change(std::uint64_t before, std::uint64_t now) {
  const auto margin = static_cast<std::int64_t>(now);
  const auto change = static_cast<std::int64_t>(now - before);
  if (change == 0 || (margin != 0 && (margin > 0) == (change > 0))) return kNever;
  const auto size = [](std::int64_t value) {
    return value < 0 ? 0 - static_cast<std::uint64_t>(value) : static_cast<std::uint64_t>(value);
  };
  return margin == 0 ? 0 : (size(margin) - 1) / size(change);
}

bool is_same(const Step& a, const Step& b) {
  return a.index == b.index && a.lanes_on == b.lanes_on && a.weight == b.weight;
}

}  // namespace

void LoopSkipper::next_iteration(Lanes lanes, State& state, std::vector<Step>& steps) {
  if (lanes != lanes_) *this = {};
  if (std::exchange(lanes_, lanes) == 0) first_step_ = steps.size();
  ++iterations_;
  if (window_ == 0) {
    if (steps.size() - first_step_ < kWindowSteps) return;
    // An even number of iterations, so that double buffering repeats from one window to the next.
    window_ = std::bit_ceil(std::max<std::size_t>(iterations_ - 1, 2));
    iterations_ = 0;
  }
  if (iterations_ % window_ != 0) return;
  if (snapshots_.size() == 2 && skip_ahead(state, steps)) {
    *this = {};
    return;
  }
  if (snapshots_.size() == 2) snapshots_.erase(snapshots_.begin());
  snapshots_.push_back({steps.size(), state});
}

bool LoopSkipper::skip_ahead(State& state, std::vector<Step>& steps) const {
  const State& first = snapshots_[0].state;
  const State& second = snapshots_[1].state;
  const auto before =
      std::span{steps}.subspan(snapshots_[0].step, snapshots_[1].step - snapshots_[0].step);
  const auto last = std::span{steps}.subspan(snapshots_[1].step);
  bool alike = std::equal(before.begin(), before.end(), last.begin(), last.end(), is_same);
  std::uint64_t windows = kNever;
  for (const auto& [index, now] : state.margins) {
    const auto a = first.margins.find(index);
    const auto b = second.margins.find(index);
    if (a == first.margins.end() || b == second.margins.end()) continue;
    const Numbers& earlier = b->second;
    const Numbers& margin = now;
    const Lanes steady = with_constant_stride(a->second, earlier, margin);
    alike = alike && steady == margin.known;
    if (steady != margin.known) continue;
    for_lanes(steady, [&](int lane) {
      windows = std::min(windows, windows_until_change(earlier.of[lane], margin.of[lane]));
    });
  }
  if (windows == kNever || windows == 0) return false;
  if (!alike && steps.size() - first_step_ < kMaxExactSteps) return false;

  for (Register r = 0; r < kRegisters; ++r) {
    if (state.registers[r].known != 0)
      advance(first.registers[r], second.registers[r], state.registers[r], windows);
  }
  for (auto& [address, cell] : state.frame) {
    const auto a = first.frame.find(address);
    const auto b = second.frame.find(address);
    const bool was_there = a != first.frame.end() && b != second.frame.end();
    advance(was_there ? a->second : Cell{}, was_there ? b->second : Cell{}, cell, windows);
  }
  for (Step& step : last) {
    step.weight *= static_cast<double>(windows) + 1;
    if (!alike) step.uncertainties |= kSampling;
  }
  return true;
}

}  // namespace gpuwhy::sass
