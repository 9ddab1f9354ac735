#include "sass/schedule.hpp"

#include <algorithm>
#include <stdexcept>

namespace gpuwhy::sass {
namespace {

struct Pending {
  double ready = 0;
  int producer = -1;
};

struct Wait {
  double warp_cycles = 0;
  int producer = -1;
};

// Of the registers that `in` needs, the one that arrives last.
Pending last_input(const Instruction& in, const std::vector<Pending>& registers) {
  Pending last;
  const auto consider = [&](std::span<const Register> needed) {
    for (const Register r : needed) {
      if (registers[r].ready > last.ready) last = registers[r];
    }
  };
  consider(in.reads);
  if (in.guard) consider(in.guard->registers);
  return last;
}

}  // namespace

std::vector<double> exposed_waits(const Function& function, std::span<const double> executed,
                                  std::span<const double> latency) {
  const auto size = static_cast<std::size_t>(function.size());
  if (executed.size() != size || latency.size() != size) {
    throw std::invalid_argument{"one count and one latency are needed for each instruction"};
  }
  std::vector<Pending> registers(kRegisters);
  std::vector<Wait> waits(size);
  std::vector<bool> repeated(size);
  double clock = 0;
  for (int i = 0; i < function.size(); ++i) {
    if (executed[i] <= 0) continue;
    const Instruction& in = function[i];
    const Pending input = last_input(in, registers);
    double issue = clock;
    if (input.ready > clock) {
      issue = input.ready;
      const double warp_cycles = (issue - clock) * std::min(executed[i], executed[input.producer]);
      if (warp_cycles > waits[i].warp_cycles) waits[i] = {warp_cycles, input.producer};
      // A wait on a rarely executed path must not hide the same wait on the common path.
      if (2 * executed[i] > executed[input.producer]) clock = issue;
    }
    clock += 1;
    for (const Register r : in.writes) {
      registers[r] = {issue + latency[i], i};
    }
    // A second iteration of each loop shows the waits that one iteration leaves to the next.
    const auto target = function.target(i);
    if (target && *target < i && in.opcode == "BRA" && !repeated[i]) {
      repeated[i] = true;
      i = *target - 1;
    }
  }
  std::vector<double> by_producer(size);
  for (const Wait& wait : waits) {
    if (wait.producer >= 0) by_producer[wait.producer] += wait.warp_cycles;
  }
  return by_producer;
}

}  // namespace gpuwhy::sass
