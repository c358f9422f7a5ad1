#include "core/cubin/decoder.h"

#include <set>

#include "base/numbers.h"
#include "core/cubin/address_sources.h"
#include "core/cubin/memory_operation.h"
#include "core/model/coordinates.h"
#include "machine_code_support.h"
#include "support.h"

namespace warpsight {
namespace {

// All that the analysis of a fault asks of one instruction.
std::string meaning_of(Instruction instruction) {
  static const Machine machine;
  std::string text = std::format("@{} {}", instruction.guard, transfers_control(instruction) ? "jumps" : "");
  if (const auto access = MemoryOperation::of(instruction)) {
    const auto address = access->address ? access->address->evaluate(machine.registers()) : std::nullopt;
    text +=
        std::format(" access {} in {} of {} at {:#x} if {}", static_cast<int>(access->operation),
                    static_cast<int>(access->space), access->size.value_or(0), address.value_or(0), access->predicate);
  }
  // nvdisasm also lists the predicates that are read. They follow the first source, or the two results of PLOP3.
  std::vector<std::string>& operands = instruction.operands;
  auto end = std::ranges::find_if_not(operands, is_predicate);
  if (instruction.operation.ends_with("PLOP3")) {
    end = operands.begin() + 2;
  } else if (end != operands.end()) {
    end = std::find_if_not(end + 1, operands.end(), is_predicate);
  }
  operands.erase(end, operands.end());
  using enum Register::File;
  if (may_write(instruction, {kGeneral, 300})) return text + " writes anything";
  std::set<Register> written;
  for (const std::string& operand : operands) {
    const std::optional<Register> first = Register::parse(operand);
    for (std::uint32_t word = 0; first && word < 4; word++) {
      if (const Register one{first->file, first->number + word}; may_write(instruction, one)) written.insert(one);
    }
  }
  for (const Register one : written) text += " writes " + one.name();
  return text;
}

// Functions are disassembled in one run, in which branch targets count from the first one's start.
std::vector<Instruction> function_at(std::span<const Instruction> all, std::size_t start, std::size_t count) {
  const auto part = all.subspan(start, count);
  std::vector<Instruction> function(part.begin(), part.end());
  for (Instruction& one : function) {
    if (one.operation != "BRA" && !one.has("COLLECTIVE")) continue;
    one.operands.back() = std::format("{:#x}", parse_hex(one.operands.back()).value_or(0) - (start * kInstructionSize));
  }
  return function;
}

void expect_same_flow(std::span<const Instruction> ours, std::span<const Instruction> theirs, std::size_t position,
                      const AddressFormula& address) {
  const PathsFrom our_paths(ours, position);
  const PathsFrom their_paths(theirs, position);
  for (std::size_t at = 0; at < ours.size(); at++)
    ASSERT_EQ(our_paths.predecessors_of(at), their_paths.predecessors_of(at)) << theirs[at].text;
  EXPECT_EQ(constants_behind(ours, position, address.low_inputs()),
            constants_behind(theirs, position, address.low_inputs()));
}

class Decoding : public testing::TestWithParam<int> {};
INSTANTIATE_TEST_SUITE_P(On, Decoding, testing::Values(75, 80, 90, 100, 120));

TEST_P(Decoding, AgreesWithNvdisasm) {
  std::vector<std::vector<Instruction>> functions;
  Bytes all;
  for (const auto& [name, code] : functions_in("accesses", GetParam())) {
    std::optional<std::vector<Instruction>> ours = decode(code, GetParam());
    // Atomics on halves and accesses of 32 bytes are the only rare instructions there.
    EXPECT_TRUE(ours || name.find("__half") != std::string::npos || name.find("double4") != std::string::npos) << name;
    if (!ours) continue;
    functions.push_back(std::move(*ours));
    append(all, code);
  }
  const std::vector<Instruction> listing = Disassembler().disassemble(all, GetParam());
  std::set<std::string> accesses;
  for (std::size_t start = 0; const std::vector<Instruction>& ours : functions) {
    const std::vector<Instruction> theirs = function_at(listing, start, ours.size());
    start += ours.size();
    for (std::size_t at = 0, traced = 0; at < ours.size(); at++) {
      SCOPED_TRACE(theirs[at].text);
      ASSERT_EQ(meaning_of(ours[at]), meaning_of(theirs[at]));
      const auto access = MemoryOperation::of(theirs[at]);
      if (!access || !access->address) continue;
      accesses.insert(theirs[at].operation);
      if (traced++ % 8 == 0) expect_same_flow(ours, theirs, at, *access->address);
    }
  }
  EXPECT_EQ(accesses.size(), 12U);  // Loads and stores in four spaces, atomics in three, and reductions.
}

TEST_P(Decoding, SurvivesDamagedCode) {
  const Bytes whole = functions_in("accesses", GetParam()).begin()->second;
  check_property([&] {
    const ByteView part = ByteView(whole).subspan(any_below((whole.size() / kInstructionSize) - 8) * kInstructionSize,
                                                  8 * kInstructionSize);
    Bytes bytes(part.begin(), part.end());
    for (int left = 6; left > 0; left--) bytes[any_below(bytes.size())] = any_below(256);
    const auto listing = decode(bytes, GetParam());
    if (!listing) return;
    RC_ASSERT(listing->size() == 8U);
    RC_ASSERT(PathsFrom(*listing, 0).may_reach(0));
    for (const Instruction& one : *listing) RC_ASSERT(!meaning_of(one).empty());
  });
}

TEST(Decoder, LeavesUnknownArchitecturesToNvdisasm) {
  const Bytes code = functions_in("accesses", 120).begin()->second;
  EXPECT_FALSE(decode(code, 130));
  EXPECT_FALSE(decode(code, 70));
}

TEST(Flow, GoesOnPastAnExitWithAPredicateOfItsOwn) {
  const std::vector code{Instruction::parse("NOP"), Instruction::parse("EXIT P0"), Instruction::parse("NOP")};
  EXPECT_TRUE(PathsFrom(code, 0).may_reach(2));
}

}  // namespace
}  // namespace warpsight
