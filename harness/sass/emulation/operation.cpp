#include "sass/emulation/operation.hpp"

#include <algorithm>

namespace gpuwhy::sass {

std::string_view plain_opcode(const Instruction& in) {
  const std::string_view opcode = in.opcode;
  return opcode.substr(in.pipe == Pipe::kUniform && opcode.starts_with('U') ? 1 : 0);
}

bool has_only(const Instruction& in, std::initializer_list<std::string_view> modifiers) {
  return std::all_of(in.modifiers.begin(), in.modifiers.end(), [&](const std::string& own) {
    return std::find(modifiers.begin(), modifiers.end(), own) != modifiers.end();
  });
}

Relation::Relation(const Instruction& in) : is_or_{in.has("OR")}, is_xor_{in.has("XOR")} {
  std::string_view name = in.modifiers.empty() ? "" : std::string_view{in.modifiers.front()};
  unordered_ = name.ends_with('U') || name == "NAN";
  if (name.ends_with('U')) name.remove_suffix(1);
  less_ = name == "LT" || name == "LE" || name == "NE" || name == "NUM";
  equal_ = name == "EQ" || name == "LE" || name == "GE" || name == "NUM";
  greater_ = name == "GT" || name == "GE" || name == "NE" || name == "NUM";
}

std::array<bool, 2> Relation::joined(bool answer, bool other) const {
  if (is_or_) return {answer || other, !answer || other};
  if (is_xor_) return {answer != other, answer == other};
  return {answer && other, !answer && other};
}

}  // namespace gpuwhy::sass
