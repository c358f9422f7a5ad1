#include "core/cubin/wait_code.h"

#include <format>

#include "core/cubin/memory_operation.h"
#include "machine_code_support.h"
#include "support.h"

namespace warpsight {
namespace {

// Null if the loop copies it from elsewhere first.
std::optional<std::uint64_t> address_of(const Machine& machine, const WaitLoop& loop, const AddressFormula& formula) {
  const std::vector<Register> inputs = formula.inputs();
  if (std::ranges::any_of(inputs, [&loop](Register one) { return loop.written.contains(one); })) return std::nullopt;
  const auto value = [&machine](const WordSource& word) -> std::uint64_t {
    return word.kind == WordSource::Kind::kRegister ? value_of(word.source, machine.lane, machine.uniform).value_or(0)
                                                    : word.number;
  };
  std::uint64_t sum = loop.displacement;
  for (const WaitLoop::Term& term : loop.terms) sum += (value(term.high) << 32 | value(term.low)) * term.scale;
  return sum;
}

Bytes code_for(int architecture) { return functions_in("waits", architecture).at("waits"); }

class Waits : public testing::TestWithParam<int> {};
INSTANTIATE_TEST_SUITE_P(On, Waits, testing::Values(75, 80, 90, 100, 120));

TEST_P(Waits, AgreeWithNvdisasm) {
  const Bytes bytes = code_for(GetParam());
  const WaitCode code(bytes, GetParam());
  const std::vector<Instruction> listing = Disassembler().disassemble(bytes, GetParam());
  const Machine machine;
  std::map<WaitLoop::Kind, int> loops;
  int barriers = 0;
  for (std::uint64_t offset = 0; const Instruction& instruction : listing) {
    SCOPED_TRACE(instruction.text);
    const auto text = [](const WordSource& word) {
      return word.kind == WordSource::Kind::kRegister ? word.source.name() : std::format("{:#x}", word.number);
    };
    if (instruction.operation == "BAR") {
      const BarrierInstruction barrier = code.barrier_behind(offset + kInstructionSize).value_or(BarrierInstruction{});
      EXPECT_EQ(text(barrier.id), instruction.operands.at(0));
      EXPECT_EQ(text(barrier.threads), instruction.operands.size() > 1 ? instruction.operands[1] : "0x0");
      barriers++;
    }
    if (const auto loop = code.wait_loop_around(offset); loop && loop->load == offset) {
      loops[loop->kind]++;
      EXPECT_EQ(loop->kind == WaitLoop::Kind::kMbarrier, instruction.operation == "SYNCS");
      const auto access = MemoryOperation::of(instruction);
      if (access && access->address) {
        const auto theirs = access->address->evaluate(machine.registers());
        EXPECT_EQ(address_of(machine, *loop, *access->address).value_or(theirs.value_or(0)), theirs);
        EXPECT_EQ(access->size, loop->size);
        EXPECT_EQ(access->space, loop->space);
      }
    }
    offset += kInstructionSize;
  }
  EXPECT_EQ(barriers, 6);
  EXPECT_EQ(loops[WaitLoop::Kind::kPoll], 8);
  EXPECT_EQ(loops[WaitLoop::Kind::kMbarrier], GetParam() >= 90 ? 1 : 0);
}

TEST_P(Waits, SurviveDamagedCode) {
  const Bytes whole = code_for(GetParam());
  check_property([&] {
    Bytes bytes = whole;
    for (int left = 40; left > 0; left--) bytes[any_below(bytes.size())] = any_below(256);
    const WaitCode code(bytes, GetParam());
    const std::uint64_t offset = any_below(bytes.size() / kInstructionSize) * kInstructionSize;
    if (const auto loop = code.wait_loop_around(offset)) RC_ASSERT(loop->first <= offset && offset <= loop->last);
    RC_ASSERT(code.barrier_behind(offset).value_or(BarrierInstruction{}).offset <= offset);
  });
}

}  // namespace
}  // namespace warpsight
