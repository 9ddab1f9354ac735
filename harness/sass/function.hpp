#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "sass/instruction.hpp"

namespace gpuwhy::sass {

/// Positions of instructions in their function.
using Indices = std::vector<int>;

/// A loop: the instructions from the target of a backward branch to that branch.
struct Loop {
  int first, last;
};

/// A kernel's instructions, with their control flow and the flow of values between them.
class Function {
 public:
  /// Branch targets are byte offsets from the first instruction.
  explicit Function(std::span<const std::string> texts);

  int size() const { return static_cast<int>(instructions_.size()); }
  const Instruction& operator[](int i) const { return instructions_[i]; }
  /// Where a branch or call leads, if that is inside the function.
  std::optional<int> target(int i) const;
  /// Outer loops come before those inside them.
  const std::vector<Loop>& loops() const { return loops_; }
  /// The innermost loop around an instruction, or -1.
  int loop_of(int i) const { return loop_of_[i]; }

  /// The instructions whose result instruction `i` may find in `registers`.
  Indices producers(int i, std::span<const Register> registers) const;
  /// The producers of all the operands of instruction `i`, not counting its guard predicate.
  const Indices& inputs(int i) const { return inputs_[i]; }
  Indices address_inputs(int i) const;
  Indices guard_inputs(int i) const;

 private:
  struct Block {
    int first, end;
    Indices predecessors;
  };

  Indices successors(int i, const std::map<int, Indices>& returns) const;
  std::map<int, Indices> find_returns() const;
  void find_far_branches();
  void find_blocks();
  void find_loops();
  void find_tensor_shapes();
  bool scan(int first, int end, Register wanted, const Instruction& user, Indices& found) const;

  std::vector<Instruction> instructions_;
  std::vector<Block> blocks_;
  Indices block_of_, loop_of_;
  std::vector<Loop> loops_;
  std::vector<Indices> inputs_;
  // For each register, its writers in order.
  std::vector<Indices> writers_{kRegisters};
};

}  // namespace gpuwhy::sass
