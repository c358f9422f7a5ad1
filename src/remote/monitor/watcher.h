#pragma once

#include "base/pipes.h"
#include "remote/monitor/board.h"
#include "remote/monitor/desktop.h"

#include <atomic>

namespace warpsight::monitor {

// Keeps the board true. It lists the processes again only when asked, or when one of them ends, and so never polls.
class Watcher {
 public:
  explicit Watcher(Board& board);

  // From any thread. Many calls close together cost one look.
  void look_soon() const;

  // Returns after `stop`, with the desktop cleared.
  void run();
  void stop();

 private:
  void look();
  void watch_for_exits(const Json& processes);
  void await_news();

  Board& board_;
  Desktop desktop_;
  Pipe wake_;
  std::vector<Descriptor> processes_;
  std::atomic<bool> is_stopping_ = false;
};

}  // namespace warpsight::monitor
