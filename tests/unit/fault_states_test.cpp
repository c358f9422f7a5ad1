#include "agent/faults/fault_states.h"

#include <gtest/gtest.h>

#include <array>
#include <map>

namespace warpsight::agent {
namespace {

TEST(FaultStates, MoveOnlyAsTheDiagramShows) {
  using enum FaultState;
  using enum FaultEvent;
  const std::map<std::pair<FaultState, FaultEvent>, FaultState> arrows{
      {{kClear, kFault}, kReporting},  {{kReporting, kReported}, kHeld},  {{kReporting, kResumed}, kClear},
      {{kHeld, kResumed}, kClear},     {{kHeld, kHoldOver}, kDelivering}, {{kDelivering, kDelivered}, kFailed},
      {{kFailed, kFault}, kReporting}, {{kFailed, kContextGone}, kClear}};
  for (const FaultState state : {kClear, kReporting, kHeld, kDelivering, kFailed}) {
    for (const FaultEvent event : {kFault, kReported, kResumed, kHoldOver, kDelivered, kContextGone}) {
      const auto arrow = arrows.find({state, event});
      EXPECT_EQ(next_state(state, event), arrow != arrows.end() ? arrow->second : state);
    }
  }
}

TEST(HoldTerms, AFaultThatIsOnlyReportedIsNotHeld) { EXPECT_TRUE(HoldTerms{}.is_over_at(0)); }

TEST(HoldTerms, AHoldLastsItsDuration) {
  EXPECT_FALSE(HoldTerms{.duration = 600'000}.is_over_at(599'999));
  EXPECT_TRUE(HoldTerms{.duration = 600'000}.is_over_at(600'000));
}

TEST(HoldTerms, AReaderDelaysTheEndButNotForEver) {
  const HoldTerms terms{.duration = 1000, .is_read = true};
  EXPECT_FALSE(terms.is_over_at(30'999));
  EXPECT_TRUE(terms.is_over_at(31'000));
}

TEST(HoldTerms, OnlyAReleaseEndsTheHoldOfADebuggerOrOfTheUsersOwnSetting) {
  for (HoldTerms terms : {HoldTerms{.is_debugged = true}, HoldTerms{.duration = HoldTerms::kNoLimit}}) {
    EXPECT_FALSE(terms.is_over_at(std::int64_t{1} << 40));
    terms.is_released = true;
    EXPECT_TRUE(terms.is_over_at(0));
  }
}

}  // namespace
}  // namespace warpsight::agent
