// What an arithmetic instruction computes in one lane.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <initializer_list>

#include "sass/instruction.hpp"

namespace gpuwhy::sass {

/// An instruction's source values and source predicates, each in operand order. A negated 32-bit
/// integer has a 33rd bit, so that a sum's carry comes out as the card's does.
struct Sources {
  std::array<std::uint64_t, 4> v{};
  std::array<bool, 3> p{};
};

struct Results {
  std::uint64_t value = 0;
  std::array<bool, 2> p{};
  /// For a comparison: how far its operands are from changing its result.
  std::int64_t margin = 0;
};

/// Empty for an instruction, or a form of one, that is not understood. Its results are unknown.
using Operation = std::function<Results(const Sources&)>;

Operation integer_operation(const Instruction& in);
Operation float_operation(const Instruction& in);

/// The opcode without the U prefix of the uniform datapath: IADD3 for UIADD3.
std::string_view plain_opcode(const Instruction& in);
bool has_only(const Instruction& in, std::initializer_list<std::string_view> modifiers);

/// The relation that a comparison tests for, and how it joins that to a further predicate.
class Relation {
 public:
  explicit Relation(const Instruction& in);
  template <class T>
  bool holds(T a, T b) const {
    if (a < b) return less_;
    if (a > b) return greater_;
    return a == b ? equal_ : unordered_;
  }
  std::array<bool, 2> joined(bool answer, bool other) const;

 private:
  bool less_ = false, equal_ = false, greater_ = false, unordered_ = false, is_or_, is_xor_;
};

}  // namespace gpuwhy::sass
