#include "sass/emulation/turns.hpp"

#include <algorithm>
#include <limits>
#include <span>
#include <utility>

namespace gpuwhy::sass {
namespace {

// A window is long enough to be worth its snapshots, and to average out where sectors begin.
constexpr std::size_t kWindowSteps = 256;
// After this many steps, turns that differ are leapt over too, and their counts are in doubt.
constexpr std::size_t kPatience = 6000;
constexpr std::uint64_t kNever = std::numeric_limits<std::uint64_t>::max();

// The lanes in which a value went from `a` to `b` to `c` by even steps.
template <class T>
Lanes even(const PerLane<T>& a, const PerLane<T>& b, const PerLane<T>& c) {
  Lanes lanes = 0;
  for_lanes(a.known & b.known & c.known, [&](int lane) {
    lanes |= Lanes{b.of[lane] - a.of[lane] == c.of[lane] - b.of[lane]} << lane;
  });
  return lanes;
}

void advance(const Cell& a, const Cell& b, Cell& c, std::uint64_t windows) {
  c.known = even(a, b, c);
  for (int lane = 0; lane < kLanes; ++lane) c.of[lane] += (c.of[lane] - b.of[lane]) * windows;
}

// The further windows that leave a margin on its own side of zero.
std::uint64_t room(std::uint64_t before, std::uint64_t now) {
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

void Turns::take(Lanes lanes, State& state, std::vector<Step>& steps) {
  if (lanes != lanes_) *this = {};
  if (std::exchange(lanes_, lanes) == 0) first_step_ = steps.size();
  ++turns_;
  if (window_ == 0) {
    if (steps.size() - first_step_ < kWindowSteps) return;
    window_ =
        std::bit_ceil(std::max<std::size_t>(turns_ - 1, 2));  // Even, for buffers that take turns.
    turns_ = 0;
  }
  if (turns_ % window_ != 0) return;
  if (marks_.size() == 2 && leap(state, steps)) {
    *this = {};
    return;
  }
  if (marks_.size() == 2) marks_.erase(marks_.begin());
  marks_.push_back({steps.size(), state});
}

bool Turns::leap(State& state, std::vector<Step>& steps) const {
  const State& first = marks_[0].state;
  const State& second = marks_[1].state;
  const auto before = std::span{steps}.subspan(marks_[0].step, marks_[1].step - marks_[0].step);
  const auto last = std::span{steps}.subspan(marks_[1].step);
  bool alike = std::equal(before.begin(), before.end(), last.begin(), last.end(), is_same);
  std::uint64_t windows = kNever;
  for (const auto& [index, now] : state.margins) {
    const auto a = first.margins.find(index);
    const auto b = second.margins.find(index);
    if (a == first.margins.end() || b == second.margins.end()) continue;
    const Numbers& earlier = b->second;
    const Numbers& margin = now;
    const Lanes steady = even(a->second, earlier, margin);
    alike = alike && steady == margin.known;
    if (steady != margin.known) continue;
    for_lanes(steady, [&](int lane) {
      windows = std::min(windows, room(earlier.of[lane], margin.of[lane]));
    });
  }
  if (windows == kNever || windows == 0) return false;
  if (!alike && steps.size() - first_step_ < kPatience) return false;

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
    if (!alike) step.doubts |= kSampling;
  }
  return true;
}

}  // namespace gpuwhy::sass
