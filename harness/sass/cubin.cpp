#include "sass/cubin.hpp"

#include <cxxabi.h>
#include <elf.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <memory>
#include <set>
#include <stdexcept>

namespace gpuwhy::sass {
namespace {

std::string_view slice(std::string_view image, std::uint64_t offset, std::uint64_t size) {
  if (offset > image.size() || size > image.size() - offset) {
    throw std::invalid_argument{"the cubin is cut short"};
  }
  return image.substr(offset, size);
}

template <class T>
T read(std::string_view image, std::uint64_t offset) {
  T value;
  std::memcpy(&value, slice(image, offset, sizeof value).data(), sizeof value);
  return value;
}

std::string_view name_at(std::string_view strings, std::uint64_t offset) {
  strings.remove_prefix(std::min<std::uint64_t>(offset, strings.size()));
  return strings.substr(0, strings.find('\0'));
}

// The attributes in the .nv.info sections, and the mark of a kernel's symbol.
constexpr std::uint8_t kMaxThreads = 0x05, kRequiredThreads = 0x10, kStack = 0x12,
                       kParameter = 0x17, kRegisterCount = 0x2f;
constexpr std::uint8_t kHasPayload = 4, kIsKernel = 0x10;
constexpr std::size_t kMaxLiterals = 256;

template <class Visit>
void for_attributes(std::string_view section, Visit visit) {
  while (section.size() >= 4) {
    const std::size_t size = section[0] == kHasPayload ? read<std::uint16_t>(section, 2) : 0;
    if (size > 0) visit(read<std::uint8_t>(section, 1), slice(section, 4, size));
    section.remove_prefix(4 + size);
  }
}

void read_own_attributes(std::string_view section, Resources& kernel) {
  for_attributes(section, [&](std::uint8_t attribute, std::string_view payload) {
    if (attribute == kMaxThreads || attribute == kRequiredThreads) {
      const auto [x, y, z] = read<std::array<std::uint32_t, 3>>(payload, 0);
      kernel.max_threads = x * y * z;
    } else if (attribute == kParameter) {
      kernel.parameters[read<std::uint16_t>(payload, 6)] = read<std::uint32_t>(payload, 8) >> 18;
    }
  });
}

void read_common_attributes(std::string_view section, Cubin& cubin) {
  std::map<std::uint32_t, Resources*> by_index;
  for (auto& [symbol, kernel] : cubin.kernels) by_index[cubin.functions[symbol]] = &kernel;
  for_attributes(section, [&](std::uint8_t attribute, std::string_view payload) {
    if (attribute != kRegisterCount && attribute != kStack) return;
    const auto [index, value] = read<std::array<std::uint32_t, 2>>(payload, 0);
    // A recursive kernel's stack is given as -1.
    if (const auto found = by_index.find(index); found != by_index.end() && value != ~0U) {
      (attribute == kStack ? found->second->stack : found->second->registers) = value;
    }
  });
}

// The device runtime's launch, in its first and second form, and the launch of a graph.
bool is_device_launch(std::string_view name) {
  return name == "cudaGraphLaunch" || name.starts_with("cudaLaunchDevice") ||
         name.starts_with("__cudaCDP2LaunchDevice");
}

// `launchers` are the indices of those functions. The section lists pairs of a caller and a callee,
// up to its second marker, which is a pair with no caller.
void mark_launchers(std::string_view call_graph, std::vector<std::uint32_t> launchers,
                    Cubin& cubin) {
  if (launchers.empty()) return;
  std::multimap<std::uint32_t, std::uint32_t> callers;
  for (std::size_t at = 8; at + 8 <= call_graph.size(); at += 8) {
    const auto [caller, callee] = read<std::array<std::uint32_t, 2>>(call_graph, at);
    if (caller == 0) break;
    callers.emplace(callee, caller);
  }
  for (std::size_t i = 0; i < launchers.size(); ++i) {
    while (const auto call = callers.extract(launchers[i])) launchers.push_back(call.mapped());
  }
  const std::set<std::uint32_t> found{launchers.begin(), launchers.end()};
  for (auto& [symbol, kernel] : cubin.kernels)
    kernel.launches_work = found.contains(cubin.functions[symbol]);
}

// From Turing to Blackwell, an instruction has 16 bytes. Its first 12 bits are its opcode, and its
// fourth byte is the register that an LDC adds to its address.
bool has_indexed_ldc(std::string_view text) {
  constexpr std::uint32_t kLdc = 0xb82, kZeroRegister = 0xff;
  for (std::size_t at = 0; at + 16 <= text.size(); at += 16) {
    const auto word = read<std::uint32_t>(text, at);
    if ((word & 0xfff) == kLdc && word >> 24 != kZeroRegister) return true;
  }
  return false;
}

// Returns the indices of the functions that launch from the device.
std::vector<std::uint32_t> read_symbols(std::string_view symbols, std::string_view names,
                                        Cubin& cubin) {
  std::vector<std::uint32_t> launchers;
  for (std::size_t k = 0; k < symbols.size() / sizeof(Elf64_Sym); ++k) {
    const auto symbol = read<Elf64_Sym>(symbols, k * sizeof(Elf64_Sym));
    if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC) continue;
    const std::string name{name_at(names, symbol.st_name)};
    if (is_device_launch(name)) launchers.push_back(k);
    if (symbol.st_shndx == SHN_UNDEF) continue;
    cubin.functions.emplace(name, k);
    if ((symbol.st_other & kIsKernel) != 0) cubin.kernels.try_emplace(name);
  }
  return launchers;
}

bool is_of_variables(std::string_view section) {
  return section == ".nv.global" || section == ".nv.global.init" || section == ".nv.constant3";
}

// The offsets in each section at which the loader writes an address.
using Relocations = std::map<unsigned, std::set<std::uint64_t>>;

// Where the constants are, and the index of each symbol -> the offset of its address.
struct Banks {
  std::optional<unsigned> of_constants;
  std::map<std::uint64_t, std::uint32_t> addresses;
};

void read_variables(std::string_view symbols, std::string_view names,
                    const std::set<unsigned>& sections, Relocations& relocations,
                    const Banks& banks, Cubin& cubin) {
  for (std::size_t k = 0; k < symbols.size() / sizeof(Elf64_Sym); ++k) {
    const auto symbol = read<Elf64_Sym>(symbols, k * sizeof(Elf64_Sym));
    const std::string_view name = name_at(names, symbol.st_name);
    // The compiler's own names, as of string literals, begin with a dollar sign.
    if (!sections.contains(symbol.st_shndx) || symbol.st_size == 0 || name.starts_with('$'))
      continue;
    const std::set<std::uint64_t>& offsets = relocations[symbol.st_shndx];
    const auto next = offsets.lower_bound(symbol.st_value);
    Variable& variable = cubin.variables[std::string{name}] = {
        symbol.st_size, next != offsets.end() && *next - symbol.st_value < symbol.st_size};
    if (symbol.st_shndx == banks.of_constants) variable.in_constants = symbol.st_value;
    if (banks.addresses.contains(k)) variable.in_addresses = banks.addresses.at(k);
  }
}

void read_relocations(std::string_view target, const Elf64_Shdr& section, std::string_view entries,
                      Relocations& relocations, Banks& banks) {
  const bool is_of_addresses = target == ".nv.constant4";
  if (!is_of_addresses && !is_of_variables(target)) return;
  const std::size_t size = section.sh_type == SHT_REL ? sizeof(Elf64_Rel) : sizeof(Elf64_Rela);
  for (std::size_t at = 0; at + size <= entries.size(); at += size) {
    const auto entry = read<Elf64_Rel>(entries, at);
    relocations[section.sh_info].insert(entry.r_offset);
    if (is_of_addresses) banks.addresses[ELF64_R_SYM(entry.r_info)] = entry.r_offset;
  }
}

}  // namespace

std::string demangle(const std::string& symbol) {
  if (!symbol.starts_with("_Z")) return symbol;  // Or a kernel named `f` would become "float".
  const std::unique_ptr<char, void (*)(void*)> name{
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), std::free};
  return name ? name.get() : symbol;
}

Cubin read_cubin(std::string_view image) {
  if (!image.starts_with(ELFMAG "\2")) throw std::invalid_argument{"not a cubin"};
  const auto header = read<Elf64_Ehdr>(image, 0);
  const auto section = [&](std::uint64_t i) {
    return read<Elf64_Shdr>(image, header.e_shoff + i * sizeof(Elf64_Shdr));
  };
  const auto content = [&](const Elf64_Shdr& of) { return slice(image, of.sh_offset, of.sh_size); };
  const std::string_view section_names = content(section(header.e_shstrndx));
  Cubin cubin;
  cubin.architecture = header.e_flags >> (header.e_ident[EI_ABIVERSION] >= 8 ? 8 : 0) & 0xff;
  std::map<std::string, Elf64_Shdr> named;
  std::vector<std::uint32_t> launchers;
  std::set<unsigned> of_variables;
  Relocations relocations;
  Banks banks;
  for (unsigned i = 0; i < header.e_shnum; ++i) {
    const Elf64_Shdr current = section(i);
    const std::string_view name = name_at(section_names, current.sh_name);
    named.emplace(name, current);
    if (is_of_variables(name)) of_variables.insert(i);
    if (name == ".nv.constant3") banks.of_constants = i;
    if (current.sh_type == SHT_REL || current.sh_type == SHT_RELA) {
      read_relocations(name.substr(std::min(name.find('.', 1), name.size())), current,
                       content(current), relocations, banks);
    }
    if (current.sh_type == SHT_SYMTAB) {
      launchers = read_symbols(content(current), content(section(current.sh_link)), cubin);
    }
  }
  const Elf64_Shdr symbols = named[".symtab"];
  read_variables(content(symbols), content(section(symbols.sh_link)), of_variables, relocations,
                 banks, cubin);
  // Where each variable lives, which is only known of unoptimised code.
  cubin.debug = named.contains(".nv_debug_info_reg_sass");
  mark_launchers(content(named[".nv.callgraph"]), std::move(launchers), cubin);
  read_common_attributes(content(named[".nv.info"]), cubin);
  for (auto& [symbol, kernel] : cubin.kernels) {
    read_own_attributes(content(named[".nv.info." + symbol]), kernel);
    kernel.shared = named[".nv.shared." + symbol].sh_size;
    kernel.indexes_constants = has_indexed_ldc(content(named[".text." + symbol]));
    const std::string_view literals = content(named[".nv.constant2." + symbol]);
    for (std::size_t k = 0; k < std::min(literals.size() / 4, kMaxLiterals); ++k) {
      kernel.literals.push_back(read<std::uint32_t>(literals, 4 * k));
    }
  }
  return cubin;
}

}  // namespace gpuwhy::sass
