// The shapes of the tensor cores' instructions.
#pragma once

#include <cstdint>

#include "sass/instruction.hpp"

namespace gpuwhy::sass {

/// Operations for each lane of a warp that executes it; 0 if its text does not give its shape. The
/// zeros that a sparse instruction skips do not count.
double tensor_flops(const Instruction& in);

/// How many consecutive registers operand `i` stands for.
int tensor_registers(const Instruction& in, std::size_t i);

/// The registers that LDTM or STTM moves.
int tensor_memory_registers(const Instruction& in);

/// Whether it reads its operands from shared memory or tensor memory, while the warp goes on.
bool is_asynchronous_product(const Instruction& in);

/// A warp's share of the passes in which wgmma reads shared memory; 0 for other instructions.
int wgmma_wavefronts(const Instruction& in);

/// Blackwell's UTC*MMA takes its shape and type from a register. This is that operand, or null.
const Operand* shape_descriptor(const Instruction& in);

/// Gives such an instruction the modifiers and the FLOPs that this value of the register implies.
void apply_shape_descriptor(Instruction& in, std::uint32_t descriptor);

}  // namespace gpuwhy::sass
