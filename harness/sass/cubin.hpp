#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gpuwhy::sass {

/// What a cubin records of a kernel. Memory is in bytes.
struct Resources {
  unsigned registers = 0, stack = 0;
  /// From sm_90 on, this includes the part that the driver reserves.
  std::uint64_t shared = 0;
  /// The maximum threads in a block, from __launch_bounds__, or 0.
  unsigned max_threads = 0;
  /// The first of the constants that the compiler set aside for it, as it does before sm_90.
  std::vector<std::uint32_t> literals;
  /// Each parameter's byte offset -> its size.
  std::map<unsigned, unsigned> parameters;
  /// Whether it can launch a kernel or a graph from the device.
  bool launches_work = false;
  /// Whether it loads from constant memory at an address that is in a register.
  bool indexes_constants = false;
};

/// A __device__ or __constant__ variable.
struct Variable {
  std::uint64_t bytes = 0;
  /// Whether the loader puts addresses in it, as in a table of functions.
  bool relocated = false;
  /// Where a __constant__ variable lies in its bank, and where the bank of addresses points to a
  /// __device__ variable.
  std::optional<std::uint32_t> in_constants, in_addresses;
};

struct Cubin {
  /// 90 for sm_90.
  unsigned architecture = 0;
  /// Symbol -> its index, which is how nvdisasm is told what to disassemble.
  std::map<std::string, int> functions;
  /// Those of the functions that can be launched.
  std::map<std::string, Resources> kernels;
  std::map<std::string, Variable> variables;
  /// Whether it was built for the debugger (-G), which turns optimisation off.
  bool debug = false;
};

/// Throws std::invalid_argument unless `image` is a whole 64-bit ELF file.
Cubin read_cubin(std::string_view image);

/// The symbol itself, if it is not a mangled name.
std::string demangle(const std::string& symbol);

}  // namespace gpuwhy::sass
