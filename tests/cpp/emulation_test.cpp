// Launches emulated on the host. Instruction i is at the offset 16 * i.
#include "sass/emulation/emulation.hpp"

#include <gtest/gtest.h>

namespace gpuwhy::sass {
namespace {

enum Column : std::uint8_t {
  kExecuted,
  kActive,
  kOn,
  kSectors,
  kIdeal,
  kTags,
  kWavefronts,
  kBulkSectors = 12
};
using Texts = std::vector<std::string>;
using Words = std::vector<std::uint64_t>;

// Its parameters are a pointer, and then `n`.
Launch launch(unsigned blocks, unsigned threads, std::uint32_t n = 0) {
  return {90, {blocks, 1, 1}, {threads, 1, 1}, {{8, n}}, {{0, 256}}};
}

Emulation emulated(const Texts& texts, const Launch& shape) {
  return emulate(Function{texts}, shape).value();
}

Words addresses(const Texts& texts, const Launch& shape) {
  Words result;
  auto all = first_addresses(Function{texts}, shape).value();
  for (const auto& [thread, used] : all.rbegin()->second) result.push_back(used[0] & 0xffffffff);
  return result;
}

TEST(Addresses, AreComputedForEachThreadOfATile) {
  // tile[threadIdx.x][threadIdx.y], with rows of 33 floats, 256 bytes into shared memory.
  const Texts tile{"S2R R0, SR_TID.X", "S2R R1, SR_TID.Y", "IMAD R2, R0, 0x21, R1",
                   "LDS R3, [R2.X4+0x100]"};
  EXPECT_EQ(addresses(tile, {75, {1, 1, 1}, {2, 2, 1}}), (Words{256, 388, 260, 392}));
}

TEST(Addresses, AreClampedToBothEndsOfATable) {
  // table[max(min(threadIdx.x - 2, 1), 0)]
  const Texts clamped{"S2R R0, SR_TID.X", "VIADD R0, R0, 0xfffffffe", "VIMNMX.RELU R0, R0, 0x1, PT",
                      "LDS R3, [R0.X4]"};
  EXPECT_EQ(addresses(clamped, launch(1, 5)), (Words{0, 0, 0, 4, 4}));
}

TEST(Addresses, FindParametersWhereEachArchitectureKeepsThem) {
  const struct {
    int architecture;
    std::string pointer, stride;
  } cases[] = {{75, "0x160", "0x168"}, {90, "0x210", "0x218"}, {120, "0x380", "0x388"}};
  for (const auto& [architecture, pointer, stride] : cases) {
    const Texts strided{"S2R R0, SR_TID.X", "LDC.64 R2, c[0x0][" + pointer + "]",
                        "IMAD R0, R0, c[0x0][" + stride + "], RZ", "IMAD.WIDE R2, R0, 0x4, R2",
                        "LDG.E R4, desc[UR4][R2.64]"};
    Launch shape = launch(9, 3, 100);
    shape.architecture = architecture;
    EXPECT_EQ(addresses(strided, shape), (Words{0, 400, 800}));
    shape.architecture = 990;
    EXPECT_EQ(addresses(strided, shape), Words{}) << "an unknown architecture";
  }
}

TEST(Addresses, SurviveASpill) {
  EXPECT_EQ(addresses({"LDC R1, c[0x0][0x28]", "S2R R0, SR_TID.X", "STL [R1+0x8], R0",
                       "LDS R0, [RZ]", "LDL R2, [R1+0x8]", "LDS R3, [R2.X4]"},
                      launch(1, 2)),
            (Words{0, 4}));
}

TEST(Addresses, AreUnknownRatherThanGuessed) {
  EXPECT_EQ(addresses({"LDS R1, [RZ]", "LDS R2, [R1]"}, launch(1, 1)), Words{});
  EXPECT_EQ(addresses({"MOV R1, RZ", "NOVEL R1, R1", "LDS R2, [R1]"}, launch(1, 1)), Words{});
  EXPECT_EQ(addresses({"MOV.NOVEL R1, RZ", "LDS R2, [R1]"}, launch(1, 1)), Words{});
  EXPECT_FALSE(first_addresses(Function{Texts{"EXIT"}}, {90, {1, 1, 1}, {1U << 16, 1U << 16, 1}}));
}

TEST(Emulation, KnowsTheStrideFromALoadedPointerThatDecidesNothingElse) {
  const auto last_access = [](const std::string& also) {
    const Texts texts{"S2R R0, SR_TID.X",
                      "LDC.64 R2, c[0x0][0x210]",
                      "LDG.E.64 R2, [R2.64]",
                      "ISETP.NE.AND P0, PT, R2, RZ, PT",
                      also,
                      "IMAD.WIDE R4, R0, 0x80, R2",
                      "LDG.E R6, [R4.64]"};
    const Emulation result = emulated(texts, launch(1, 32));
    EXPECT_FALSE(result.extents.contains(6));
    return std::pair{result.counts[6][kSectors], result.uncertainties[6] & (kAddress | kBase)};
  };
  EXPECT_EQ(last_access("NOP"), std::pair(32.0, int{kBase}));
  EXPECT_EQ(last_access("@P0 MOV R7, RZ"), std::pair(4.0, int{kAddress}));
}

TEST(Emulation, CountsSectorsAndConflictsByStride) {
  const Texts strided{"S2R R0, SR_TID.X",         "IMAD R0, R0, c[0x0][0x218], RZ",
                      "LDC.64 R2, c[0x0][0x210]", "IMAD.WIDE R2, R0, 0x4, R2",
                      "LDG.E R4, [R2.64]",        "STS [R0.X4], R4"};
  const struct {
    std::uint32_t stride;
    double sectors, wavefronts;
  } cases[] = {{0, 1, 1}, {1, 4, 1}, {2, 8, 2}, {32, 32, 32}, {33, 32, 1}};
  for (const auto& [stride, sectors, wavefronts] : cases) {
    const Emulation result = emulated(strided, launch(1000, 32, stride));
    EXPECT_NEAR(result.counts[4][kSectors], 1000 * sectors, 0.01) << stride;
    EXPECT_NEAR(result.counts[5][kWavefronts], 1000 * wavefronts, 0.01) << stride;
  }
}

TEST(Emulation, CountsTheConflictsOfLdmatrixForEachMatrix) {
  const Texts rows{"S2R R0, SR_TID.X", "IMAD R0, R0, c[0x0][0x218], RZ", "LDSM.16.M88.4 R4, [R0]"};
  EXPECT_EQ(emulated(rows, launch(1, 32, 128)).counts[2][kWavefronts], 32);
  EXPECT_EQ(emulated(rows, launch(1, 32, 144)).counts[2][kWavefronts], 4);
}

TEST(Emulation, OneLaneIsElectedAndItsMbarrierGivesTheBytesOfBulkCopies) {
  const Emulation result =
      emulated({"ELECT P0, URZ, PT", "MOV R2, 0x4000", "@P0 SYNCS.ARRIVE.TRANS64 RZ, [UR4], R2",
                "SYNCS.PHASECHK.TRANS64.TRYWAIT P1, [UR4], RZ", "@!P1 BRA 0x30", "EXIT"},
               launch(1, 32));
  EXPECT_EQ(result.counts[2][kOn], 1);
  EXPECT_EQ(result.counts[2][kBulkSectors], 0x4000 / 32);
  EXPECT_EQ(result.counts[3][kExecuted], 1);
}

TEST(Emulation, ExitsOnlyWhereBothConditionsHold) {
  const Texts texts{"S2R R0, SR_TID.X",
                    "ISETP.GE.AND P0, PT, R0, 0x8, PT",
                    "ISETP.LT.AND P1, PT, R0, 0xc, PT",
                    "@P0 EXIT P1",
                    "EXIT !P1",
                    "EXIT"};
  const Emulation result = emulated(texts, launch(1, 32));
  EXPECT_EQ(result.counts[4][kActive], 28);
  EXPECT_EQ(result.counts[5][kActive], 8);
}

TEST(Emulation, SkipsAheadToTheExactEndOfALongLoop) {
  for (const char* test : {"ISETP.LT.AND", "ISETP.NE.AND"}) {
    const Emulation result =
        emulated({"MOV R0, RZ", "IADD3 R0, R0, 0x1, RZ",
                  std::string{test} + " P0, PT, R0, c[0x0][0x218], PT", "@P0 BRA 0x10", "EXIT"},
                 launch(1, 32, 2'000'000'011));
    EXPECT_EQ(result.counts[1][kExecuted], 2'000'000'011);
    EXPECT_EQ(result.uncertainties[1], 0);
  }
}

TEST(Emulation, SkipsAheadOverACounterThatRisesToZero) {
  const Emulation result = emulated({"IADD3 R0, RZ, -c[0x0][0x218], RZ", "IADD3 R0, R0, 0x1, RZ",
                                     "ISETP.NE.U32.AND P0, PT, R0, RZ, PT", "@P0 BRA 0x10"},
                                    launch(1, 32, 5'000'000));
  EXPECT_EQ(result.counts[1][kExecuted], 5'000'000);
}

TEST(Emulation, SkipsNoFurtherThanABranchInsideTheLoopAllows) {
  const Emulation result = emulated(
      {"MOV R0, RZ", "ISETP.GE.AND P1, PT, R0, 0x186a0, PT", "@P1 BRA 0x40", "NOP",
       "IADD3 R0, R0, 0x1, RZ", "ISETP.LT.AND P0, PT, R0, c[0x0][0x218], PT", "@P0 BRA 0x10"},
      launch(1, 32, 1'000'000));
  EXPECT_EQ(result.counts[3][kExecuted], 100'000);
  EXPECT_EQ(result.counts[4][kExecuted], 1'000'000);
}

TEST(Emulation, LanesLeaveARaggedLoopAndMeetAgain) {
  const Emulation result = emulated({"S2R R0, SR_TID.X", "IADD3 R0, R0, -0x1, RZ",
                                     "ISETP.GE.AND P0, PT, R0, RZ, PT", "@P0 BRA 0x10", "NOP"},
                                    launch(1, 32));
  EXPECT_EQ(result.counts[1][kExecuted], 32);
  EXPECT_EQ(result.counts[1][kActive], 32 * 33 / 2);
  EXPECT_EQ(result.counts[4][kExecuted], 1);
  EXPECT_EQ(result.counts[4][kActive], 32);
}

TEST(Emulation, EachPartOfASplitWarpRunsTheSyncWhereTheyMeet) {
  for (const char* sync : {"BSYNC B0", "WARPSYNC.ALL"}) {
    const Emulation result = emulated(
        {"S2R R0, SR_TID.X", "ISETP.NE.AND P0, PT, R0, RZ, PT", "@P0 BRA 0x40", "NOP", sync, "NOP"},
        launch(1, 64));
    EXPECT_EQ(result.counts[4][kExecuted], 3) << sync;
    EXPECT_EQ(result.counts[5][kExecuted], 2) << sync;
  }
}

TEST(Emulation, WhatDataDecidesIsUncertainUntilThePathsMeet) {
  const Emulation result =
      emulated({"MOV R2, RZ", "LDS R0, [RZ]", "ISETP.GE.AND P0, PT, R0, RZ, PT", "@P0 BRA 0x50",
                "MOV R2, 0x80", "LDS R3, [R2]", "EXIT"},
               launch(1, 32));
  EXPECT_EQ(result.uncertainties,
            (std::vector<std::uint8_t>{0, 0, 0, kGuard, kReach | kUsual, kAddress, 0}));
  EXPECT_EQ(result.counts[4][kExecuted], 0.5);
  EXPECT_EQ(result.counts[6][kExecuted], 1);
}

TEST(Emulation, LeavesOutThePathsForSpecialValues) {
  for (const char* test :
       {"FSETP.NEU.AND P0, PT, R0, 1, PT", "FSETP.LT.AND P0, PT, |R0|, +INF , PT"}) {
    const Emulation result = emulated(
        {"LDS R0, [RZ]", test, "@P0 BRA 0x50", "NOP", "BRA 0x60", "NOP", "EXIT"}, launch(1, 32));
    EXPECT_EQ(result.counts[3][kExecuted], 0) << test;
    EXPECT_EQ(result.counts[5][kExecuted], 1) << test;
    EXPECT_EQ(result.uncertainties[5], kUsual) << test;
  }
}

TEST(Emulation, BlocksThatDifferAreUncertain) {
  const Emulation result =
      emulated({"S2R R0, SR_CTAID.X", "ISETP.GE.AND P0, PT, R0, 0x1388, PT", "@P0 EXIT", "NOP"},
               launch(10'000, 32));
  EXPECT_EQ(result.uncertainties[1], 0);
  EXPECT_EQ(result.uncertainties[3], kSampling);
  EXPECT_NEAR(result.counts[3][kExecuted], 5000, 500);
}

TEST(Emulation, FindsTheFewBlocksOfAFixedGridThatHaveItems) {
  Texts texts{"S2R R0, SR_CTAID.X", "ISETP.GE.AND P0, PT, R0, 0x11, PT", "@P0 EXIT"};
  texts.resize(100, "NOP");
  const Emulation result = emulated(texts, launch(10'000, 32));
  EXPECT_NEAR(result.counts[0][kExecuted], 10'000, 1e-6);
  EXPECT_NEAR(result.counts[99][kExecuted], 17, 1e-9);
  EXPECT_EQ(result.uncertainties[99], 0);
}

TEST(Emulation, ASampleOfLongWarpsDoesNotMultiplyTheFirstWarpsOwnWork) {
  Texts texts(40'000, "NOP");
  texts.insert(texts.end(), {"S2R R0, SR_TID.X", "ISETP.GE.AND P0, PT, R0, 0x100, PT", "@P0 EXIT",
                             "ISETP.GE.AND P0, PT, R0, 0x20, PT", "@P0 EXIT", "NOP", "EXIT"});
  const Emulation result = emulated(texts, launch(1, 512));
  EXPECT_NEAR(result.counts[0][kExecuted], 16, 1e-9);
  EXPECT_NEAR(result.counts[40'003][kExecuted], 8, 3.1) << "half of the warps";
  EXPECT_NEAR(result.counts[40'005][kExecuted], 1, 1e-9) << "the first warp";
}

TEST(Emulation, GivesUpOnWhatItCannotFollow) {
  EXPECT_FALSE(emulate(Function{Texts{"NOP", "BRA 0x0"}}, launch(1, 1))) << "no end";
  EXPECT_FALSE(emulate(Function{Texts{"BRX R0 -0x10"}}, launch(1, 1))) << "a jump table";
  EXPECT_FALSE(emulate(Function{Texts{"CALL.REL 0x0"}}, launch(1, 1))) << "endless recursion";
}

}  // namespace
}  // namespace gpuwhy::sass
