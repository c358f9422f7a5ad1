#include "remote/monitor/board.h"

#include <ctime>
#include <functional>

#include "support.h"

namespace warpsight::monitor {
namespace {

TEST(Board, KeepsOneNoticeOfAFaultThatComesWhileTheHistoryIsRead) {
  const Notice announced{7, "train", "assert", "an assert"};
  Notice saved = announced;
  saved.snapshot = "/snapshots/7.core";
  const Json listing = Json::parse(R"({"notes": [], "processes": [
      {"pid": 7, "command": "train", "debugged": false, "hold": {"reason": "a fault", "seconds_left": 60}}]})");
  const std::vector<std::function<void(Board&)>> steps{
      [&](Board& board) { board.post(announced); },
      [&](Board& board) { board.post(saved); },
      [&](Board& board) { board.post(saved, std::time(nullptr)); },
      [&](Board& board) { board.set_processes(listing); },
      [&](Board& board) { board.describe_hold(announced); },
  };
  std::array order{0, 1, 2, 3, 4};
  for (bool has_more = true; has_more; has_more = std::ranges::next_permutation(order).found) {
    if (std::ranges::find(order, 0) > std::ranges::find(order, 1)) continue;  // One process sends these two, in turn.
    Board board;
    for (const int step : order) steps[step](board);
    board.set_processes(listing);
    const Json notices = Json::parse(board.await_change(0, Clock::now())).at("notices");
    ASSERT_EQ(notices.size(), 1U) << testing::PrintToString(order);
    EXPECT_EQ(notices[0].at("snapshot"), "/snapshots/7.core");
    EXPECT_EQ(notices[0].at("held"), true);
    EXPECT_EQ(notices[0].at("ending"), nullptr);
  }
}

}  // namespace
}  // namespace warpsight::monitor
