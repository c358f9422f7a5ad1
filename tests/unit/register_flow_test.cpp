#include "core/cubin/address_sources.h"
#include "core/cubin/memory_operation.h"
#include "support.h"

namespace warpsight {
namespace {

std::vector<Instruction> code_of(std::initializer_list<const char*> lines) {
  std::vector<Instruction> code;
  for (const char* line : lines) code.push_back(Instruction::parse(line));
  return code;
}

// Whether R2 and R3 still hold the address of instruction `fault` for a thread that rests on `rest`.
bool address_survives(std::initializer_list<const char*> lines, std::size_t fault, std::size_t rest) {
  const std::vector<Instruction> code = code_of(lines);
  const std::array address{Register{Register::File::kGeneral, 2}, Register{Register::File::kGeneral, 3}};
  return PathsFrom(code, fault).preserves(rest, address);
}

TEST(RegisterFlow, AnAddressSurvivesUnrelatedWrites) {
  EXPECT_TRUE(address_survives(
      {"STG.E [R2.64], R5", "IADD3 R4, P0, R2, 0x1, RZ", "ISETP.GE.AND P0, PT, R2, R3, PT", "MOV R2, RZ"}, 0, 3));
}

TEST(RegisterFlow, AnAddressIsLostToAnyPossibleWrite) {
  for (const char* writer :
       {"MOV R3, RZ", "@P1 MOV R2, RZ", "LDG.E.128 R0, [R8.64]", "IMAD.WIDE R1, R4, R5, R6", "CS2R R1, SRZ",
        "SHFL.IDX PT, R2, R4, R5, 0x1f", "HMMA.16816.F32 R8, R4, R6, R8", "CALL.ABS.NOINC R8", "NEWOP R9"}) {
    EXPECT_FALSE(address_survives({"STG.E [R2.64], R5", writer, "NOP"}, 0, 2)) << writer;
  }
  EXPECT_FALSE(address_survives({"LDG.E R2, [R2.64]", "NOP"}, 0, 1));
}

TEST(RegisterFlow, ALoopMayHaveGoneRound) {
  EXPECT_FALSE(address_survives({"IADD3 R2, R2, 0x4, RZ", "STG.E [R2.64], R5", "NOP", "@P0 BRA 0x0", "EXIT"}, 1, 2));
  EXPECT_TRUE(address_survives({"IADD3 R2, R2, 0x4, RZ", "STG.E [R2.64], R5", "NOP", "@P0 BRA 0x20", "EXIT"}, 1, 2));
}

TEST(RegisterFlow, AThreadThatMayHaveBranchedPastProvesNothing) {
  EXPECT_FALSE(address_survives({"@P0 BRA 0x20", "STG.E [R2.64], R5", "NOP", "EXIT"}, 1, 3));
}

TEST(RegisterFlow, AThreadThatRestsBeforeItsReturnStillHasTheAddress) {
  EXPECT_TRUE(address_survives({"STG.E [R2.64], R5", "NOP", "RET.ABS.NODEC R20 0x0"}, 0, 1));
  EXPECT_FALSE(address_survives({"NOP", "STG.E [R2.64], R5", "RET.ABS.NODEC R20 0x0"}, 1, 0));  // Called again.
  // A kernel's subroutine, which a later call may have passed by another way.
  EXPECT_FALSE(address_survives({"EXIT", "@P0 BRA 0x30", "STG.E [R2.64], R5", "NOP", "RET.REL.NODEC R20 0x0"}, 2, 3));
}

// Of the last instruction's address.
std::set<std::uint32_t> sources_in(std::initializer_list<const char*> texts) {
  std::vector<Instruction> code;
  for (const char* text : texts) code.push_back(Instruction::parse(text));
  return constants_behind(code, code.size() - 1, std::array{Register{Register::File::kGeneral, 2}});
}

TEST(AddressSources, AnIndexThatWasLoadedDoesNotLeadToItsOwnArray) {
  EXPECT_EQ(sources_in({"LDC.64 R2, c[0x0][0x210]", "LDG.E R4, desc[UR4][R2.64]", "ULDC.64 UR6, c[0x0][0x218]",
                        "IMAD.WIDE R2, R4, 0x4, UR6", "STG.E desc[UR4][R2.64], R5"}),
            std::set{0x218U});
}

TEST(AddressSources, BothArmsOfAGuardTogetherHideWhatCameBefore) {
  EXPECT_EQ(sources_in({"MOV R2, c[0x0][0x210]", "@P0 MOV R2, c[0x0][0x218]", "@!P0 MOV R2, c[0x0][0x220]",
                        "LDG.E R0, [R2.64]"}),
            (std::set{0x218U, 0x220U}));
  EXPECT_EQ(sources_in({"MOV R2, c[0x0][0x210]", "@P0 MOV R2, c[0x0][0x218]", "ISETP.NE.AND P0, PT, R4, RZ, PT",
                        "@!P0 MOV R2, c[0x0][0x220]", "LDG.E R0, [R2.64]"}),
            (std::set{0x210U, 0x218U, 0x220U}));
}

std::optional<std::uint64_t> address_in(const char* text) {
  const LaneRegisters lane{{0, 0, 0x100, 0x7f}, {}};
  const LaneRegisters uniform{{0, 0, 0, 0, 0x1000, 0x2}, {}};
  const auto operation = MemoryOperation::of(Instruction::parse(text));
  const auto registers = [&](Register source) { return value_of(source, lane, uniform); };
  return operation && operation->address ? operation->address->evaluate(registers) : std::nullopt;
}

TEST(MemoryOperation, EvaluatesEachFormOfAddress) {
  EXPECT_EQ(address_in("LDG.E R0, desc[UR4][R2.64+0x10]"), 0x7f00000110);
  EXPECT_EQ(address_in("LDG.E.SYS R0, [R2+-0x4]"), 0x7f000000fc);
  EXPECT_EQ(address_in("STG.E [R2.U32+UR4], R0"), 0x200001100);
  EXPECT_EQ(address_in("LDS R0, [R2.X4+UR4+0x8]"), 0x1408);
  EXPECT_EQ(address_in("STL [RZ+0x4], R0"), 4);
  EXPECT_EQ(address_in("LDG.E R0, [R40.64]"), std::nullopt);
  EXPECT_EQ(address_in("LDG.E R0, [R2.64], !P1"), std::nullopt);
  EXPECT_EQ(address_in("LDGSTS.E.BYPASS.128 [R3+0x80], desc[UR4][R2.64+0x10], !P0"), 0x7f00000110);
  EXPECT_EQ(address_in("UBLKCP.S.G [UR0], [UR4], UR7"), 0x200001000);
  EXPECT_EQ(address_in("UBLKCP.G.S [UR4], [UR0], UR7"), 0x200001000);
  EXPECT_EQ(address_in("UTMALDG.2D [UR0], [UR4]"), std::nullopt);
}

TEST(MemoryOperation, AnyTextIsAnInstructionOrNothing) {
  check_property([] {
    const std::vector<std::string> pieces{"LDG", "BRA", "MOV", ".E",  ".64", " ",   ",",  "[",  "]",
                                          "+",   "-",   "R2",  "UR4", "@",   "!P0", "0x", "10", "."};
    std::string text;
    for (const auto& piece : *rc::gen::container<std::vector<std::string>>(rc::gen::elementOf(pieces))) text += piece;
    address_in(text.c_str());
    RC_ASSERT(!address_survives({"STG.E [R2.64], R5", text.c_str(), "MOV R2, RZ", "NOP"}, 0, 3) ||
              text.find("BRA") != std::string::npos);
  });
}

}  // namespace
}  // namespace warpsight
