// What each opcode does, from Turing to Blackwell.
#include <unordered_map>

#include "sass/instruction.hpp"
#include "sass/tensor.hpp"

namespace gpuwhy::sass {
namespace {

struct Traits {
  Pipe pipe;
  Precision precision = Precision::kNone;
  double flops = 0;
  Space space = Space::kNone;
  Access access = Access::kNone;
  bool has_effect = false;
};

using Table = std::unordered_map<std::string_view, Traits>;

Table make_table() {
  Table table;
  const auto add = [&](std::initializer_list<std::string_view> opcodes, const Traits& traits) {
    for (const std::string_view opcode : opcodes) table.emplace(opcode, traits);
  };
  const auto memory = [&](std::initializer_list<std::string_view> opcodes, Space space,
                          Access access) {
    const bool lasts = space != Space::kShared && space != Space::kLocal && access != Access::kLoad;
    const Pipe pipe = space == Space::kConstant ? Pipe::kOther : Pipe::kLsu;
    add(opcodes, {.pipe = pipe, .space = space, .access = access, .has_effect = lasts});
  };
  add({"FADD", "FMUL", "FADD32I", "FMUL32I"}, {Pipe::kFma, Precision::kFp32, 1});
  add({"FFMA", "FFMA32I", "FADD2", "FMUL2"}, {Pipe::kFma, Precision::kFp32, 2});
  add({"FFMA2"}, {Pipe::kFma, Precision::kFp32, 4});
  add({"HADD2", "HMUL2"}, {Pipe::kFma, Precision::kFp16, 2});
  add({"HFMA2"}, {Pipe::kFma, Precision::kFp16, 4});
  add({"DADD", "DMUL"}, {Pipe::kFp64, Precision::kFp64, 1});
  add({"DFMA"}, {Pipe::kFp64, Precision::kFp64, 2});
  add({"DSETP", "DMNMX"}, {Pipe::kFp64});
  add({"IMAD", "IMUL", "IDP", "VIADD"}, {Pipe::kFma});
  add({"BMSK",      "CS2R",   "F2FP",    "F2IP",  "FMNMX",  "FMNMX3",   "FSEL",
       "FSET",      "FSETP",  "HMNMX2",  "HSET2", "HSETP2", "I2FP",     "I2I",
       "I2IP",      "IABS",   "IADD",    "IADD3", "IMNMX",  "ISETP",    "LEA",
       "LOP",       "LOP3",   "MOV",     "P2R",   "PLOP3",  "PRMT",     "R2P",
       "SEL",       "SGXT",   "SHF",     "SHL",   "SHR",    "VABSDIFF", "VABSDIFF4",
       "VIADDMNMX", "VIMNMX", "VIMNMX3", "VOTE",  "VHMNMX", "MOV64IUR"},
      {Pipe::kAlu});
  add({"BREV", "F2F", "F2I", "FCHK", "FLO", "FRND", "I2F", "MUFU", "POPC"}, {Pipe::kXu});
  add({"BMMA", "DMMA", "HMMA", "IMMA", "OMMA", "QMMA", "BGMMA", "HGMMA", "IGMMA", "QGMMA"},
      {Pipe::kTensor, Precision::kTensor});
  // Blackwell's keep their sums in tensor memory, and not in registers.
  add({"UTCHMMA", "UTCIMMA", "UTCOMMA", "UTCQMMA"},
      {.pipe = Pipe::kTensor, .precision = Precision::kTensor, .has_effect = true});
  // The copy engine, mbarriers, tensor memory and other blocks' shared memory. The warp only starts
  // this work, and the counters of each instruction do not see it.
  add({"UBLKCP",  "UBLKPF",   "UBLKRED",        "UMEMSETS",   "UTMACCTL",   "UTMACMDFLUSH",
       "UTMALDG", "UTMAPF",   "UTMAREDG",       "UTMASTG",    "ARRIVES",    "SYNCS",
       "REDAS",   "STAS",     "LDTM",           "STTM",       "UTCATOMSWS", "UTCBAR",
       "UTCCP",   "UTCSHIFT", "UGETNEXTWORKID", "USETMAXREG", "USETSHMSZ",  "UVIRTCOUNT"},
      {.pipe = Pipe::kAsync, .has_effect = true});
  add({"QADD4", "QMUL4"}, {Pipe::kFma, Precision::kFp16, 4});
  add({"QFMA4"}, {Pipe::kFma, Precision::kFp16, 8});
  add({"FSWZADD"}, {Pipe::kFma, Precision::kFp32, 1});
  add({"R2UR",   "S2UR",   "UBMSK", "UBREV", "UFLO",  "UIADD3", "UIMAD",
       "UIMNMX", "UISETP", "ULDC",  "ULEA",  "ULOP3", "UMOV",   "UP2UR",
       "UPLOP3", "UPOPC",  "UPRMT", "USEL",  "USGXT", "USHF",   "VOTEU"},
      {Pipe::kUniform});
  add({"CS2UR",   "UF2F",  "UF2FP",  "UF2I",  "UFADD", "UFFMA", "UFMNMX", "UFMUL",
       "UFRND",   "UFSEL", "UFSETP", "UI2F",  "UI2FP", "UIABS", "UR2UP",  "UVIADD",
       "UVIMNMX", "UCLEA", "UF2IP",  "UFSET", "UI2I",  "UI2IP", "ULEPC"},
      {Pipe::kUniform});
  add({"SHFL", "MATCH", "MOVM"}, {Pipe::kLsu});
  add({"S2R", "B2R", "BMOV", "LEPC", "REDUX", "CREDUX", "ELECT", "QSPC", "GETLMEMBASE", "RPCMOV",
       "SUQUERY", "TMML", "TXQ"},
      {Pipe::kOther});
  add({"BAR", "BRA", "BREAK", "BRX", "BRXU", "BSSY", "BSYNC", "DEPBAR", "ENDCOLLECTIVE", "ERRBAR",
       "EXIT", "LDGDEPBAR", "NOP", "RET", "WARPSYNC", "YIELD", "WARPGROUP", "WARPGROUPSET"},
      {Pipe::kControl});
  add({"BPT",        "CALL",  "JMP",       "JMX",   "JMXU",    "MEMBAR",      "NANOSLEEP",
       "ACQBULK",    "CCTL",  "CGAERRBAR", "FENCE", "PREEXIT", "UCGABAR_ARV", "UCGABAR_WAIT",
       "ACQSHMINIT", "CCTLL", "CCTLT",     "KILL",  "PMTRIG",  "SETCTAID",    "SETLMEMBASE"},
      {.pipe = Pipe::kControl, .has_effect = true});
  memory({"LDG", "LDGSTS"}, Space::kGlobal, Access::kLoad);
  memory({"STG"}, Space::kGlobal, Access::kStore);
  memory({"ATOMG", "RED", "REDG"}, Space::kGlobal, Access::kAtomic);
  memory({"LDS", "LDSM"}, Space::kShared, Access::kLoad);
  memory({"STS", "STSM"}, Space::kShared, Access::kStore);
  memory({"ATOMS"}, Space::kShared, Access::kAtomic);
  memory({"LDL"}, Space::kLocal, Access::kLoad);
  memory({"STL"}, Space::kLocal, Access::kStore);
  memory({"LD"}, Space::kGeneric, Access::kLoad);
  memory({"ST"}, Space::kGeneric, Access::kStore);
  memory({"ATOM"}, Space::kGeneric, Access::kAtomic);
  memory({"LDC", "LDCU"}, Space::kConstant, Access::kLoad);
  memory({"TEX", "TLD", "TLD4", "TXD", "SULD"}, Space::kTexture, Access::kLoad);
  memory({"SUST"}, Space::kTexture, Access::kStore);
  memory({"SUATOM", "SURED"}, Space::kTexture, Access::kAtomic);
  return table;
}

int access_width(const Instruction& in) {
  constexpr std::pair<std::string_view, int> kWidths[] = {
      {"U8", 1},  {"S8", 1}, {"U16", 2},  {"S16", 2}, {"64", 8},
      {"F64", 8}, {"2", 8},  {"128", 16}, {"4", 16},  {"256", 32}};
  for (const auto& [modifier, width] : kWidths) {
    if (in.has(modifier)) return width;
  }
  return 4;
}

// Compilers load constants with a half-precision multiply-add of zeros.
bool is_disguised_move(const Instruction& in) {
  return in.opcode == "HFMA2" && in.operands.size() > 2 && in.operands[1].registers.empty();
}

}  // namespace

void classify(Instruction& instruction) {
  static const Table table = make_table();
  const auto found = table.find(instruction.opcode);
  if (found == table.end()) {
    instruction.has_effect = true;
    return;
  }
  const Traits& traits = found->second;
  instruction.pipe = traits.pipe;
  instruction.space = traits.space;
  instruction.access = traits.access;
  instruction.has_effect = traits.has_effect;
  if (traits.access != Access::kNone) instruction.width = access_width(instruction);
  if (is_disguised_move(instruction)) return;
  instruction.precision = traits.precision;
  instruction.flops = traits.pipe == Pipe::kTensor ? tensor_flops(instruction) : traits.flops;
}

}  // namespace gpuwhy::sass
