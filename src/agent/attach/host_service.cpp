#include "agent/attach/host_service.h"

#include "agent/attach/engine_session.h"
#include "agent/check/findings.h"
#include "agent/faults/fault_route.h"
#include "agent/frameworks/nvrtc.h"
#include "agent/protocol/descriptor_reply.h"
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
#include "agent/support/client_thread.h"

namespace warpsight::agent {
namespace {

constexpr Milliseconds kDriverTimeout = 10;

void read_host(int connection, protocol::AgentRequest request) {
  const bool wants_only_threads = request.value != 0;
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
  protocol::send_descriptor(connection, file.finish());
}

using Reader = ClientThread<read_host>;

}  // namespace

bool begin_reading_host(int connection, const protocol::AgentRequest& request) {
  return Reader::begin("warpsight-host", connection, request, 300);
}

void forget_host_reading_after_fork() { Reader::close_connection(); }

}  // namespace warpsight::agent
