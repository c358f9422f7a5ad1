#include "agent/recorder/work_watch.h"

#include <poll.h>

#include <algorithm>

#include "agent/attach/engine_session.h"
#include "agent/attach/service.h"
#include "agent/faults/fault_route.h"
#include "agent/recorder/recording.h"
#include "agent/recorder/streams.h"
#include "agent/support/client_thread.h"

namespace warpsight::agent {
namespace {

using protocol::GpuWork;

constexpr int kInterval = 5;
constexpr Milliseconds kRefreshTimeout = 50;
// Work that takes longer than this is worth a look at the GPU. If the program has queued nothing for a while, its work
// has had that time already, and only a marker that is yet to be reached could show it to be moving.
constexpr Milliseconds kLongestWork = 500;
constexpr Milliseconds kLongQuiet = 2'000;
constexpr Milliseconds kWatchAfterQuiet = 200;
// A healthy program may spend this long on the host between its steps.
constexpr Milliseconds kLongestGap = 1'000;

GpuWork watch_work(Milliseconds shortest_watch) {
  const Milliseconds start = coarse_now();
  bool has_answered = refresh_progress_within(kRefreshTimeout);
  await_progress();
  const Workload before = workload();
  for (; before.is_complete && !has_engine() && !is_fault_known(); poll(nullptr, 0, kInterval)) {
    has_answered |= refresh_progress_within(kInterval);
    const Workload work = workload();
    const Milliseconds watched = coarse_now() - start;
    const bool has_moved = work.progress != before.progress;
    // A thread may wait for work that the agent does not count, such as a prefetch.
    const Milliseconds call_start = oldest_call_start().value_or(start + 1);
    const bool is_call_stuck = call_start <= start && !has_moved;
    if (work.has_stalled_stream || is_call_stuck || !has_answered) {
      const Milliseconds last_sign = std::max(work.last_queued, is_call_stuck ? call_start : 0);
      const bool is_quiet = work.launches == before.launches && start - last_sign >= kLongQuiet;
      if (watched >= (!is_quiet ? kLongestWork : work.has_pending_marker ? kWatchAfterQuiet : 0))
        return GpuWork::kStuck;
    } else if (watched >= shortest_watch) {
      if (work.is_pending && !has_moved) return GpuWork::kUnknown;  // Its first work came while we watched.
      return has_moved || start - work.last_queued < kLongestGap ? GpuWork::kProgressing : GpuWork::kIdle;
    }
  }
  return GpuWork::kUnknown;
}

void answer_watcher(int connection, protocol::AgentRequest request) {
  GpuWork work = GpuWork::kUnknown;
  if (is_following_work()) {
    keep_streams_marked(true);
    work = watch_work(std::min<Milliseconds>(request.value, kLongestWork));
    keep_streams_marked(false);
  }
  send_reply(connection, protocol::Refusal::kNone, static_cast<std::uint32_t>(work));
}

using Watcher = ClientThread<answer_watcher>;

}  // namespace

bool begin_watching_work(int connection, const protocol::AgentRequest& request) {
  return Watcher::begin("warpsight-watch", connection, request, 0);
}

void forget_work_watch_after_fork() { Watcher::close_connection(); }

}  // namespace warpsight::agent
