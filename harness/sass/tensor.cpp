#include "sass/tensor.hpp"

#include <algorithm>
#include <array>
#include <charconv>

namespace gpuwhy::sass {
namespace {

constexpr int kMaxExtent = 512;

// "16816" is 16 x 8 x 16, and so is "16x8x16".
std::array<int, 3> shape_of(const Instruction& in) {
  const auto found =
      std::find_if(in.modifiers.begin(), in.modifiers.end(), [](const std::string& m) {
        return m.size() >= 3 && m.find_first_not_of("0123456789x") == std::string::npos;
      });
  std::array<int, 3> extents{};
  if (found == in.modifiers.end()) return extents;
  std::string shape = *found;
  if (shape.find('x') == std::string::npos) {
    const std::size_t rows = shape.starts_with("16") ? 2 : 1;
    shape.insert(rows + 1, 1, 'x').insert(rows, 1, 'x');
  }
  const char* at = shape.data();
  const char* end = at + shape.size();
  for (int& extent : extents) {
    at = std::min(std::from_chars(at, end, extent).ptr + 1, end);
    extent = std::clamp(extent, 0, kMaxExtent);
  }
  return extents;
}

// wgmma is shared by four warps.
int threads_of(const Instruction& in) { return in.opcode.ends_with("GMMA") ? 128 : 32; }

int bits_of_factor(const Instruction& in) {
  if (in.has("TF32")) return 32;
  if (in.has("S4") || in.has("U4")) return 4;
  switch (in.opcode.front()) {
    case 'D':
      return 64;
    case 'H':
      return 16;
    case 'O':
      return 4;
    case 'B':
      return 1;
    default:
      return 8;
  }
}

int bits_of_sum(const Instruction& in) {
  if (in.opcode == "DMMA") return 64;
  return in.has("F16") && !in.has("F32") ? 16 : 32;
}

}  // namespace

double tensor_flops(const Instruction& in) {
  const auto [rows, columns, depth] = shape_of(in);
  return (in.has("SP") ? 1.0 : 2.0) * rows * columns * depth / threads_of(in);
}

int tensor_registers(const Instruction& in, std::size_t i) {
  const auto [rows, columns, depth] = shape_of(in);
  const auto registers = [&](int elements, int bits) {
    return std::clamp(elements * bits / 32 / threads_of(in), 1, 128);
  };
  if (in.has("884") && in.opcode == "HMMA") return 2;  // Volta's is a step of a larger product.
  // The operands are D, A, B and C. wgmma has one descriptor for those in shared memory.
  const auto is_descriptor = [&](std::size_t k) {
    return in.operands[k].kind == Operand::Kind::kMemory;
  };
  const bool four_warps = threads_of(in) == 128;
  if (i == 0 || (four_warps ? is_descriptor(i - 1) : i == 3))
    return registers(rows * columns, bits_of_sum(in));
  if (i == 1) return registers(rows * depth / (in.has("SP") ? 2 : 1), bits_of_factor(in));
  return i == 2 && !four_warps ? registers(columns * depth, bits_of_factor(in)) : 1;
}

int tensor_memory_registers(const Instruction& in) {
  int repeats = 1;
  for (const std::string& modifier : in.modifiers) {
    if (modifier.starts_with('x'))
      std::from_chars(modifier.data() + 1, modifier.data() + modifier.size(), repeats);
  }
  const int each = in.has("16dp256bit") ? 4 : (in.has("16dp128bit") ? 2 : 1);
  return std::min(each * std::clamp(repeats, 1, 128), 128);
}

bool is_asynchronous_product(const Instruction& in) {
  return in.pipe == Pipe::kTensor && (in.opcode.ends_with("GMMA") || in.opcode.starts_with("UTC"));
}

// Each row of A and of B is 32 bytes, and four warps share passes of 128.
int wgmma_wavefronts(const Instruction& in) {
  if (in.pipe != Pipe::kTensor || threads_of(in) == 32 || in.operands.size() < 2) return 0;
  const auto [rows, columns, depth] = shape_of(in);
  return (columns + (in.operands[1].kind == Operand::Kind::kMemory ? rows : 0)) / 16;
}

const Operand* shape_descriptor(const Instruction& in) {
  const auto found =
      std::find_if(in.operands.begin(), in.operands.end(),
                   [](const Operand& operand) { return operand.text.starts_with("idesc["); });
  return in.pipe == Pipe::kTensor && found != in.operands.end() ? &*found : nullptr;
}

// The fields are those of the instruction descriptor of tcgen05.mma, in the PTX manual.
void apply_shape_descriptor(Instruction& in, std::uint32_t descriptor) {
  const unsigned rows = 16 * (descriptor >> 24 & 31), columns = 8 * (descriptor >> 17 & 63);
  unsigned depth = in.opcode == "UTCOMMA" ? 64 : 32;
  if (in.opcode == "UTCHMMA") {
    const bool is_tf32 = (descriptor >> 7 & 7) == 2;
    depth = is_tf32 ? 8 : 16;
    if (is_tf32) in.modifiers.emplace_back("TF32");
  }
  in.flops = 2.0 * rows * columns * depth / 32;
}

}  // namespace gpuwhy::sass
