#pragma once

#include <atomic>

#include "remote/monitor/board.h"

// The notices from before the monitor started, which are read from the snapshots that were saved for them.
namespace warpsight::monitor {

// From the user's snapshot folder, and from those of the programs that are held. It takes a report for each.
void read_history(Board& board, const std::atomic<bool>& is_stopping);

// So that the notice does not come back at the next start. The snapshot stays.
void remember_dismissal(const Notice& notice);

}  // namespace warpsight::monitor
