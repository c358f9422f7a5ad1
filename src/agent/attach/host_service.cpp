#include "agent/attach/host_service.h"

#include <atomic>

#include "agent/attach/engine_session.h"
#include "agent/check/findings.h"
#include "agent/faults/fault_route.h"
#include "agent/frameworks/nvrtc.h"
#include "agent/protocol/descriptor_reply.h"
#include "agent/protocol/messages.h"
#include "agent/recorder/allocations.h"
#include "agent/recorder/collectives.h"
#include "agent/recorder/graphs.h"
#include "agent/recorder/launches.h"
#include "agent/recorder/recording.h"
#include "agent/recorder/streams.h"
#include "agent/recorder/tensors.h"
#include "agent/stacks/python_stack.h"
#include "agent/stacks/stack_store.h"
#include "agent/stacks/thread_stacks.h"

namespace warpsight::agent {
namespace {

constexpr Milliseconds kDriverTimeout = 10;

constinit std::atomic<int> client = -1;
constinit bool wants_only_threads = false;

void read_host() {
  {
    RecordFile file;
    protocol::SummaryRecord summary{};
    if (!wants_only_threads) {
      const bool is_driver_busy = is_fault_in_hand() || attachment_phase() == protocol::Attachment::kAttaching;
      write_streams(file, summary, !is_driver_busy && refresh_progress_within(kDriverTimeout));
      write_launches(file, summary);
      write_graphs(file);
      write_collectives(file);
      write_allocations(file, summary);
      write_tensors(file, summary);
      write_compiled_sources(file);
      write_finding(file);
      write_stack_store(file);
    }
    write_thread_stacks(file);
    summary.now = coarse_now();
    timespec time{};
    clock_gettime(CLOCK_REALTIME_COARSE, &time);
    summary.wall_clock = (time.tv_sec * 1000) + (time.tv_nsec / 1'000'000);
    summary.recording = recording();
    summary.has_unknown_python = has_unknown_python() ? 1 : 0;
    file.add(summary);
    protocol::send_descriptor(client, file.finish());
  }
  close(client.exchange(-1));
}

}  // namespace

bool begin_reading_host(int connection, bool only_threads) {
  if (!wait_for(300, [] { return client < 0; })) return false;
  client = connection;
  wants_only_threads = only_threads;
  if (start_thread(read_host, "warpsight-host")) return true;
  client = -1;
  return false;
}

void forget_host_reading_after_fork() {
  if (const int socket = client.exchange(-1); socket >= 0) close(socket);
}

}  // namespace warpsight::agent
