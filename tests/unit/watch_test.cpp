#include "core/debugger/debugger.h"
#include "fake_gpu.h"

namespace warpsight {
namespace {

// The kernel `values` of tests/programs/debuggee.cu, from its start. Its third line stores to `tile`.
class Watching : public testing::TestWithParam<Moves> {
 protected:
  Watching() {
    gpu_.rewind(2);
    debugger_.settings().step_moves = debugger_.settings().continue_moves = GetParam();
    debugger_.open(gpu_, &gpu_);
    first_line_ = line();
    debugger_.step(Step::kOver);
  }

  std::uint32_t line() { return debugger_.stack().front().source.line.value_or(0); }

  expr::Value value_of(const std::string& text) {
    FrameScope scope = debugger_.scope();
    return evaluate(expr::Expression::parse(text), scope);
  }

  Breakpoint& watch(const std::string& text) {
    return debugger_.breakpoints().at(debugger_.add_breakpoint(
        debugger_.watchpoint(expr::Expression::parse(text), debugger_.require_focus(), debugger_.stack().front())));
  }

  // Every pair of registers points at `tile`, one element for each lane, and the store to it writes 9 to `element`.
  void store_to_tile(std::uint64_t element, std::uint32_t stride = 4) {
    const std::uint64_t tile = value_of("tile").memory()->address;
    const std::uint64_t generic = gpu_.contexts().front().shared_window + tile;
    gpu_.register_in = [=](Register source, std::uint32_t lane) -> std::optional<std::uint32_t> {
      if (source.file != Register::File::kGeneral || source.number == 1) return std::nullopt;
      return source.number % 2 == 0 ? generic + (std::uint64_t{lane} * stride) : generic >> 32;
    };
    gpu_.on_execute = [this, address = tile + (4 * element)](const Frame& source, const Instruction& instruction) {
      if (source.line == first_line_ + 3 && instruction.operation == "ST")
        gpu_.write({}, Space::kShared, address, bytes_of(9.0F));
    };
  }

  FakeGpu gpu_{"values"};
  Debugger debugger_{{{[](const std::string&) {}, [] { return false; }}, [](int) {}}};
  std::uint32_t first_line_ = 0;
};

TEST_P(Watching, AStoreToSharedMemoryNamesItsElementThreadAndLine) {
  store_to_tile(6);
  watch("tile");
  const Stop stop = debugger_.resume();
  EXPECT_EQ(stop.reason, Stop::Reason::kWatchpoint);
  EXPECT_EQ(stop.breakpoints, std::set{1});
  EXPECT_EQ(
      stop.notes,
      (std::vector<std::string>{
          "tile[1][2] was 1.5, and is 9.",
          std::format("Written by block (0,0,0), thread (6,0,0), in values at debuggee.cu:{}.", first_line_ + 3)}));
  EXPECT_EQ(debugger_.require_focus().lane, 6U);
}

TEST_P(Watching, AStepStopsAtTheWriteToo) {
  store_to_tile(6);
  watch("tile[1][2]");
  EXPECT_EQ(debugger_.step(Step::kOver).reason, Stop::Reason::kStep);
  EXPECT_EQ(debugger_.step(Step::kOver).changes.at(0).new_value, "9");
}

TEST_P(Watching, ThreadsThatWriteOneElementAreCounted) {
  store_to_tile(0, 0);
  watch("tile[0][0]");
  EXPECT_TRUE(debugger_.resume().changes.at(0).cause.starts_with(
      "Written at once by block (0,0,0), thread (0,0,0) and 31 other threads"));
}

TEST_P(Watching, AChangeThatNoStoreExplainsBlamesNoThread) {
  store_to_tile(6, 0);
  watch("tile[1][2]");
  const Change change = debugger_.resume().changes.at(0);
  EXPECT_FALSE(change.writer);
  EXPECT_TRUE(change.cause.starts_with("It was written since the last stop"));
}

TEST_P(Watching, OtherElementsFalseConditionsAndAssignmentsStopNothing) {
  store_to_tile(6);
  watch("tile[0]");
  watch("tile[1]").condition = expr::Expression::parse("tile[1][2] > 10");
  value_of("tile[0][1] = 5");
  const Location after = Location::parse(std::format("debuggee.cu:{}", first_line_ + 5), {});
  EXPECT_EQ(debugger_.run_to(after).reason, Stop::Reason::kStep);
  FrameScope scope = debugger_.scope();
  EXPECT_EQ(format(value_of("tile[1][2]"), scope), "9");
}

TEST_P(Watching, ARegisterStopsJustAfterTheInstructionThatWritesIt) {
  std::uint32_t writes = 0;
  bool was_last = false;
  gpu_.register_in = [&](Register source, std::uint32_t) {
    return source == Register{Register::File::kGeneral, 4} ? std::optional(writes) : std::nullopt;
  };
  gpu_.on_execute = [&](const Frame&, const Instruction& instruction) {
    was_last = instruction.operation == "MOV" && instruction.operands.front() == "R4";
    writes += was_last ? 1 : 0;
  };
  watch("$R4");
  for (const std::uint32_t count : {1, 2, 3}) {
    EXPECT_EQ(debugger_.resume().changes.at(0).new_value, std::to_string(count));
    EXPECT_TRUE(was_last);
  }
}

TEST_P(Watching, AVariableInARegisterIsFollowedUntilItsFunctionReturns) {
  debugger_.run_to(Location::parse("store_at", {}));
  const std::uint32_t start = line();
  std::uint32_t depth = 1;
  gpu_.register_in = [&](Register source, std::uint32_t) {
    return source.file == Register::File::kGeneral && source.number != 1 ? std::optional(depth) : std::nullopt;
  };
  gpu_.on_execute = [&](const Frame& source, const Instruction&) { depth = source.line == start ? 2 : depth; };
  watch("depth");
  EXPECT_EQ(
      debugger_.resume().notes,
      (std::vector<std::string>{
          "depth was 1, and is 2.",
          std::format("It changed in block (0,0,0), thread (0,0,0), since that was in store_at at debuggee.cu:{}.",
                      start)}));
  EXPECT_EQ(line(), start + 1);
  EXPECT_EQ(debugger_.resume().notes.at(0), "Watchpoint 1 on depth is deleted: its function has returned.");
  EXPECT_EQ(debugger_.stack().front().source.function, "relay");
  EXPECT_TRUE(debugger_.breakpoints().all().empty());
}

TEST_P(Watching, WhatCannotChangeIsRefused) {
  EXPECT_EQ(failure_of([this] { watch("tile[0][0] = 1"); }), "tile[0][0] = 1 would change the program; == compares");
  EXPECT_EQ(failure_of([this] { watch("1 + 1"); }), "1 + 1 is constant");
  EXPECT_EQ(failure_of([this] { watch("*(@parameter int*)0x210"); }),
            "*(@parameter int*)0x210 is in constant memory, which no kernel can write");
  EXPECT_EQ(gpu_.memory.size(), 0U);
}

INSTANTIATE_TEST_SUITE_P(With, Watching, testing::Values(Moves::kAuto, Moves::kWarp, Moves::kAll));

}  // namespace
}  // namespace warpsight
