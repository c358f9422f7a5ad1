#include "core/debugger/debugger.h"
#include "fake_gpu.h"

namespace warpsight {
namespace {

// In tests/programs/debuggee.cu the kernel calls `relay`, whose third line calls `store_at`. The warp starts in
// `relay`.
class Stepping : public testing::TestWithParam<Moves> {
 protected:
  using Places = std::vector<std::string>;

  Stepping() {
    gpu_.rewind(1);
    debugger_.settings().step_moves = GetParam();
    debugger_.open(gpu_, &gpu_);
    relay_line_ = static_cast<int>(debugger_.stack().front().source.line.value_or(0));
  }

  // The function, and its line as counted from that of `relay`.
  std::string place() {
    const Frame frame = debugger_.stack().front().source;
    return std::format("{}{:+}", frame.function.value_or("?"), static_cast<int>(frame.line.value_or(0)) - relay_line_);
  }

  Places steps(Step how, std::size_t count) {
    Places places;
    while (places.size() < count) {
      EXPECT_EQ(debugger_.step(how).reason, Stop::Reason::kStep);
      places.push_back(place());
    }
    return places;
  }

  FakeGpu gpu_{"values"};
  Debugger debugger_{{{[](const std::string&) {}, [] { return false; }}, [](int) {}}};
  int relay_line_ = 0;
};

TEST_P(Stepping, NextPassesOverACall) {
  EXPECT_EQ(steps(Step::kOver, 4), (Places{"relay+1", "relay+2", "relay+3", "relay+4"}));
  EXPECT_EQ(gpu_.free_runs > 0, GetParam() == Moves::kAll);
}

TEST_P(Stepping, StepEntersACallPastItsPrologueAndFinishesTheLineAfterTheReturn) {
  steps(Step::kOver, 3);
  EXPECT_EQ(steps(Step::kInto, 4), (Places{"store_at-5", "store_at-4", "store_at-3", "relay+4"}));
}

TEST_P(Stepping, FinishStopsInTheCallersLineWithTheResult) {
  steps(Step::kOver, 3);
  steps(Step::kInto, 1);
  EXPECT_TRUE(debugger_.step(Step::kOut).returned);
  EXPECT_EQ(place(), "relay+3");
}

TEST_P(Stepping, AWarpThatWaitedAtABreakpointDuringAStepIsAHitWhenItComesAgain) {
  const auto add = [this](int line) {
    return debugger_.add_breakpoint({.location = Location::parse(std::format("debuggee.cu:{}", line), {})});
  };
  const Breakpoint& first = debugger_.breakpoints().at(add(relay_line_ + 1));
  add(relay_line_ + 3);
  Warp& stranger = gpu_.add_stranger();
  stranger.pcs.fill(first.sites().front().code.address);
  stranger.at_breakpoint = 1;
  EXPECT_EQ(debugger_.resume().warps, 2U);
  gpu_.on_execute = [&stranger](const Frame&, const Instruction&) { stranger.at_breakpoint = 0; };
  steps(Step::kOver, 1);
  gpu_.on_execute = [&stranger](const Frame&, const Instruction&) { stranger.at_breakpoint = 1; };
  debugger_.resume();
  EXPECT_EQ(first.hits, 3U);
}

TEST_P(Stepping, NextStopsAtABreakpointInsideTheCall) {
  const int number = debugger_.add_breakpoint({.location = Location::parse("store_at", {})});
  steps(Step::kOver, 3);
  const Stop stop = debugger_.step(Step::kOver);
  EXPECT_EQ(stop.reason, Stop::Reason::kBreakpoint);
  EXPECT_EQ(stop.breakpoints, std::set{number});
  EXPECT_EQ(place(), "store_at-5");
}

TEST_P(Stepping, AnAgentIsAskedOnceAtEachStopUntilItHasAnswered) {
  int requests = 0;
  gpu_.ask_agent = [&requests] {
    if (++requests == 1) fail("the agent does not answer");
    return std::make_shared<const HostState>();
  };
  for (const int expected : {1, 2, 2}) {
    debugger_.host_side(debugger_.focus());
    EXPECT_EQ(debugger_.host_side(debugger_.focus()).is_known(), expected == 2);
    EXPECT_EQ(requests, expected);
    steps(Step::kOver, 1);
  }
}

TEST_P(Stepping, UntilReachesALineOfAnotherFunction) {
  EXPECT_EQ(debugger_.run_to(Location::parse(std::format("debuggee.cu:{}", relay_line_ - 3), {})).reason,
            Stop::Reason::kStep);
  EXPECT_EQ(place(), "store_at-3");
}

TEST_P(Stepping, StepiMovesOneInstruction) {
  const CodeAddress before = debugger_.require_focus().pc();
  steps(Step::kInstruction, 1);
  EXPECT_EQ(debugger_.require_focus().pc(), before + kInstructionSize);
}

INSTANTIATE_TEST_SUITE_P(With, Stepping, testing::Values(Moves::kAuto, Moves::kWarp, Moves::kAll));

}  // namespace
}  // namespace warpsight
