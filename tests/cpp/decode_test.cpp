// Single instructions, and the files that they come in.
#include <elf.h>
#include <gtest/gtest.h>

#include <cstring>
#include <random>

#include "sass/cubin.hpp"
#include "sass/function.hpp"
#include "sass/instruction.hpp"

namespace gpuwhy::sass {
namespace {

using Registers = std::vector<Register>;
constexpr Register kUr = kFirstUniform, kP = kFirstPredicate;

TEST(Decode, SplitsGuardOpcodeModifiersAndOperands) {
  const Instruction in = decode("  @!P2 FFMA.FTZ.RM R0, -R1, |R2|.reuse, c[0x3][0x10] ;");
  EXPECT_EQ(in.opcode, "FFMA");
  EXPECT_EQ(in.modifiers, (std::vector<std::string>{"FTZ", "RM"}));
  ASSERT_TRUE(in.guard);
  EXPECT_TRUE(in.guard->inverted);
  EXPECT_EQ(in.guard->registers, Registers{kP + 2});
  EXPECT_EQ(in.reads, (Registers{1, 2}));
  ASSERT_EQ(in.operands.size(), 4U);
  EXPECT_TRUE(in.operands[1].negated);
  EXPECT_EQ(in.operands[3].bank, 3);
  EXPECT_EQ(in.operands[3].value, 16);
}

TEST(Decode, ListsEveryRegisterWrittenAndRead) {
  const struct {
    const char* text;
    Registers writes, reads;
  } cases[] = {
      {"IADD3 R2, P0, R4, UR6, RZ", {2, kP}, {4, kUr + 6}},
      {"IADD3.X R3, R5, R7, RZ, P0, !PT", {3}, {5, 7, kP}},
      {"ISETP.GE.AND P1, PT, R0, R3, P2", {kP + 1}, {0, 3, kP + 2}},
      {"SEL R0, R1, R2, P3", {0}, {1, 2, kP + 3}},
      {"SHFL.DOWN PT, R3, R2, 0x10, 0x1f", {3}, {2}},
      {"VOTE.ANY R4, PT, P1", {4}, {kP + 1}},
      {"IMAD.WIDE R2, R0, R5, R6", {2, 3}, {0, 5, 6, 7}},
      {"DFMA R0, R2, R4, R6", {0, 1}, {2, 3, 4, 5, 6, 7}},
      {"F2F.F64.F32 R2, R0", {2, 3}, {0}},
      {"F2F.F32.F64 R0, R2", {0}, {2, 3}},
      {"ULDC.64 UR4, c[0x0][0x208]", {kUr + 4, kUr + 5}, {}},
      {"LDG.E.128 R4, desc[UR4][R2.64]", {4, 5, 6, 7}, {2, 3}},
      {"STG.E.64 desc[UR4][R2.64], R8", {}, {2, 3, 8, 9}},
      {"ATOMG.E.ADD.STRONG.GPU PT, R0, [R2.64], R5", {0}, {2, 3, 5}},
      {"WARPSYNC R4", {}, {4}},
  };
  for (const auto& [text, writes, reads] : cases) {
    EXPECT_EQ(decode(text).writes, writes) << text;
    EXPECT_EQ(decode(text).reads, reads) << text;
  }
}

TEST(Decode, ReadsTheAddressFormsOfEachGeneration) {
  const struct {
    const char* text;
    Space space;
    int width;
    Registers registers;
    int offset, scale;
  } cases[] = {
      {"LDG.E.SYS R0, [R2+0x10]", Space::kGlobal, 4, {2, 3}, 16, 1},  // sm_75
      {"LDS.U.64 R0, [R3.X8+0x80]", Space::kShared, 8, {3}, 128, 8},
      {"LDG.E.U8 R0, desc[UR4][R2.64+-0x4]", Space::kGlobal, 1, {2, 3}, -4, 1},  // sm_90
      {"STS.128 [R3+UR5], R4", Space::kShared, 16, {3, kUr + 5}, 0, 1},
      {"LDL.U16 R0, [R1+0x8]", Space::kLocal, 2, {1}, 8, 1},
  };
  for (const auto& expected : cases) {
    SCOPED_TRACE(expected.text);
    const Instruction in = decode(expected.text);
    EXPECT_EQ(in.space, expected.space);
    EXPECT_EQ(in.width, expected.width);
    ASSERT_TRUE(in.address() != nullptr);
    EXPECT_EQ(in.address()->registers, expected.registers);
    EXPECT_EQ(in.address()->value, expected.offset);
    EXPECT_EQ(in.address()->scale, expected.scale);
  }
}

TEST(Decode, CountsFlopsForEachLane) {
  EXPECT_EQ(decode("FADD R0, R1, R2").flops, 1);
  EXPECT_EQ(decode("DFMA R0, R2, R4, R6").flops, 2);
  EXPECT_EQ(decode("HFMA2 R0, R1, R2, R3").flops, 4);
  EXPECT_EQ(decode("HFMA2.MMA R0, -RZ, RZ, 0, 0").flops, 0);  // A move in disguise.
  EXPECT_EQ(decode("HMMA.16816.F32 R0, R4, R8, R0").flops, 2.0 * 16 * 8 * 16 / 32);
  EXPECT_EQ(decode("DMMA.884 R0, R4, R8, R0").flops, 2.0 * 8 * 8 * 4 / 32);
  EXPECT_EQ(decode("HGMMA.64x128x16.F32 R24, gdesc[UR4], R24").flops, 2.0 * 64 * 128 * 16 / 128);
}

TEST(Decode, CountsTheProductsOfEachGeneration) {
  // Half of a sparse matrix is zeros, which are not multiplied.
  EXPECT_EQ(decode("HMMA.SP.16832.F32 R0, R4, R8, R0, R12, 0x0").flops, 16.0 * 8 * 32 / 32);
  EXPECT_EQ(decode("QMMA.16832.F32.E4M3.E4M3 R0, R4, R8, R0").flops, 2.0 * 16 * 8 * 32 / 32);
  EXPECT_EQ(decode("OMMA.SF.16864.F32.E2M1.E2M1.E8 R0, R4, R8, R0, R10, R11, URZ").flops,
            2.0 * 16 * 8 * 64 / 32);
  EXPECT_EQ(decode("IGMMA.64x256x32.S8.S8 R24, gdesc[UR4], R24").flops, 2.0 * 64 * 256 * 32 / 128);
  EXPECT_EQ(decode("HGMMA.64x128x16.F32 R24, gdesc[UR4], R24").writes.size(), 64U);
}

TEST(Decode, TakesTheShapeOfBlackwellsProductFromItsDescriptor) {
  const auto flops = [](const std::string& setting) {
    const std::vector<std::string> texts{
        setting, "UTCHMMA gdesc[UR4], gdesc[UR6], tmem[UR10], tmem[UR8], idesc[UR9], !UPT"};
    return Function{texts}[1].flops;
  };
  EXPECT_EQ(flops("UMOV UR9, 0x8400010"), 2.0 * 128 * 256 * 16 / 32);
  EXPECT_EQ(flops("UMOV UR9, 0x8400910"), 2.0 * 128 * 256 * 8 / 32);  // TF32
  EXPECT_EQ(flops("R2UR UR9, R0"), 0);
}

TEST(Decode, OnlyWhatOutlivesTheKernelIsAnEffect) {
  EXPECT_TRUE(decode("STG.E [R2.64], R0").has_effect);
  EXPECT_TRUE(decode("RED.E.ADD [R2.64], R0").has_effect);
  EXPECT_FALSE(decode("STS [R2], R0").has_effect);
  EXPECT_FALSE(decode("LDG.E R0, [R2.64]").has_effect);
}

TEST(Decode, AssumesThatAnUnknownOpcodeHasAnEffect) {
  const Instruction in = decode("FUTURE.X R1, R2");
  EXPECT_TRUE(in.has_effect);
  EXPECT_EQ(in.pipe, Pipe::kOther);
  EXPECT_EQ(in.writes, Registers{1});
}

// An ELF file with one function, one variable and one function that is defined elsewhere.
std::string make_cubin(bool debug) {
  struct Image {
    Elf64_Ehdr header;
    char names[48];
    Elf64_Sym symbols[4];
    Elf64_Shdr sections[3];
  } image{.names = "\0kernel\0other\0.nv_debug_info_reg_sass"};
  std::memcpy(image.header.e_ident, ELFMAG "\2", SELFMAG + 1);
  image.header.e_shoff = offsetof(Image, sections);
  image.header.e_shnum = 3;
  image.header.e_shstrndx = 1;
  image.symbols[1] = {.st_name = 8, .st_info = STT_OBJECT, .st_shndx = 1};
  image.symbols[2] = {.st_name = 1, .st_info = STT_FUNC, .st_shndx = 1};
  image.symbols[3] = {.st_name = 8, .st_info = STT_FUNC, .st_shndx = SHN_UNDEF};
  image.sections[1] = {.sh_name = debug ? 14U : 0U,
                       .sh_type = SHT_STRTAB,
                       .sh_offset = offsetof(Image, names),
                       .sh_size = sizeof image.names};
  image.sections[2] = {.sh_type = SHT_SYMTAB,
                       .sh_offset = offsetof(Image, symbols),
                       .sh_size = sizeof image.symbols,
                       .sh_link = 1};
  return {reinterpret_cast<const char*>(&image), sizeof image};
}

TEST(Cubin, ListsDefinedFunctionsAndSpotsADebugBuild) {
  const Cubin cubin = read_cubin(make_cubin(false));
  EXPECT_EQ(cubin.functions, (std::map<std::string, int>{{"kernel", 2}}));
  EXPECT_FALSE(cubin.debug);
  EXPECT_TRUE(read_cubin(make_cubin(true)).debug);
}

TEST(Cubin, RefusesOtherFilesAndEveryTruncation) {
  EXPECT_THROW(read_cubin(std::string(4096, 'x')), std::invalid_argument);
  const std::string image = make_cubin(false);
  for (std::size_t size = 0; size < image.size(); ++size) {
    EXPECT_THROW(read_cubin(image.substr(0, size)), std::invalid_argument) << size;
  }
}

TEST(Cubin, ReadsOrRefusesACorruptFile) {
  std::mt19937 random{1};
  int refused = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    std::string image = make_cubin(false);
    for (int k = 0; k < 4; ++k) image[random() % image.size()] = static_cast<char>(random());
    try {
      read_cubin(image);
    } catch (const std::invalid_argument&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 0);
}

}  // namespace
}  // namespace gpuwhy::sass
