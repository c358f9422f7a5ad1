#include "agent/attach/service.h"

#include <poll.h>

#include <atomic>
#include <cerrno>
#include <cstring>
#include <utility>

#include "agent/attach/api_errors.h"
#include "agent/attach/engine_session.h"
#include "agent/attach/exit_guard.h"
#include "agent/attach/host_service.h"
#include "agent/attach/monitor_call.h"
#include "agent/attach/own_rank.h"
#include "agent/attach/preemption.h"
#include "agent/attach/start_gate.h"
#include "agent/check/sharing.h"
#include "agent/faults/fatal_pages.h"
#include "agent/faults/fault_policy.h"
#include "agent/faults/fault_route.h"
#include "agent/intercept/contexts.h"
#include "agent/intercept/driver.h"
#include "agent/protocol/socket_address.h"
#include "agent/recorder/hang_watch.h"
#include "agent/recorder/recording.h"
#include "agent/recorder/streams.h"
#include "agent/recorder/work_watch.h"
#include "agent/support/system.h"

namespace warpsight::agent {
namespace {

using protocol::Operation;
using protocol::Refusal;

constinit std::atomic<int> listener = -1;
constinit std::atomic<bool> is_stopping = false;

// True if the connection now belongs to another thread.
bool serve(int connection) {
  const ucred peer = protocol::peer_of(connection);
  if (peer.uid != geteuid() && peer.uid != 0) {
    send_bare_reply(connection, Refusal::kOtherUser);
    return false;
  }
  constexpr int kTimeout = 500;
  pollfd incoming{connection, POLLIN, 0};
  protocol::AgentRequest request;
  if (poll(&incoming, 1, kTimeout) != 1 || !receive_request(connection, request)) return false;

  Refusal refusal = Refusal::kNone;
  if (request.version != protocol::kVersion) {
    refusal = Refusal::kOtherVersion;
  } else if (request.operation == Operation::kClaim) {
    refusal = begin_engine_session(connection, peer.pid);
    if (refusal == Refusal::kNone) return true;
  } else if (request.operation == Operation::kReadHost) {
    if (begin_reading_host(connection, request)) return true;
    refusal = Refusal::kBusy;
  } else if (request.operation == Operation::kWatchWork) {
    if (begin_watching_work(connection, request)) return true;
    refusal = Refusal::kBusy;
  } else if (request.operation == Operation::kDisableChannels) {
    if (begin_preempting(connection, request)) return true;
    refusal = Refusal::kBusy;
  } else if (request.operation == Operation::kShareBlock) {
    send_shared_block(connection, request.context);
    return false;
  } else if (request.operation == Operation::kDescribeHang) {
    describe_hang(request.text);
  } else if (request.operation == Operation::kEndHold && !is_held() && release_hang_hold()) {
    send_reply(connection, refusal);
    return false;
  } else if (request.operation == Operation::kDescribeHold) {
    describe_hold(request.text, request.value != 0);
  } else if (request.operation == Operation::kEndHold && is_at_start_gate()) {
    refusal = is_debugged() ? Refusal::kBusy : Refusal::kNone;
  } else if (request.operation != Operation::kStatus && (request.operation != Operation::kEndHold || !is_held())) {
    refusal = Refusal::kNotNow;
  }
  if (request.operation == Operation::kStatus && request.value != 0 && refusal == Refusal::kNone) {
    protocol::AgentReply reply;
    describe_rank(reply.rank);
    send(connection, &reply, sizeof reply, MSG_NOSIGNAL | MSG_DONTWAIT);
    return false;
  }
  send_reply(connection, refusal);
  if (refusal == Refusal::kNone && request.operation == Operation::kEndHold && !release_start_gate()) release_hold();
  if (request.operation != Operation::kStatus) call_monitor();
  return false;
}

void accept_forever() {
  while (true) {
    const int connection = accept4(listener, nullptr, nullptr, SOCK_CLOEXEC);
    if (connection >= 0) {
      if (!serve(connection)) close(connection);
    } else if (errno == EBADF || errno == ENOTSOCK || errno == EINVAL) {
      // The program has closed our listener, or stop_service has shut it down.
      if (const int socket = listener.exchange(-1); is_stopping) close(socket);
      return;
    } else {
      poll(nullptr, 0, 100);  // accept keeps failing when the program is out of descriptors, so do not spin.
    }
  }
}

}  // namespace

bool start_service() {
  if (listener >= 0) return true;
  is_driver_ready();  // Its first call takes the loader's lock, which the serving thread must never wait for.
  const protocol::SocketAddress address = protocol::address_of("agent", getpid());
  listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
  if (bind(listener, address.get(), address.length) == 0 && listen(listener, 64) == 0 &&
      start_thread(accept_forever, "warpsight")) {
    call_monitor();
    return true;
  }
  say("process %d cannot be attached to, because its socket failed: %s.", getpid(), std::strerror(errno));
  forget_service_after_fork();
  return false;
}

void stop_service() {
  is_stopping = true;
  if (shutdown(listener, SHUT_RDWR) == 0) wait_for(1000, [] { return listener < 0; });
  is_stopping = false;
}

void forget_service_after_fork() {
  if (const int socket = listener.exchange(-1); socket >= 0) close(socket);
}

bool receive_request(int connection, protocol::AgentRequest& request) {
  request = {};
  ssize_t size = 0;
  while ((size = recv(connection, &request, sizeof request, 0)) < 0 && errno == EINTR) continue;
  if (std::cmp_less(size, protocol::kShortestRequest)) request.version = 0;
  request.text.back() = 0;
  return size > 0;
}

void send_bare_reply(int connection, Refusal refusal) {
  const protocol::AgentReply reply{.refusal = refusal};
  send(connection, &reply, sizeof reply, MSG_NOSIGNAL | MSG_DONTWAIT);
}

void send_reply(int connection, Refusal refusal, std::uint32_t value, bool is_notice) {
  protocol::AgentReply reply{.refusal = refusal, .is_notice = is_notice ? 1U : 0U, .value = value};
  reply.status.is_waiting_for_debugger = is_at_start_gate() ? 1 : 0;
  reply.status.is_exiting = is_exiting() ? 1 : 0;
  reply.status.is_debugged = is_debugged() ? 1 : 0;
  describe_api_error(reply.status);
  reply.status.on_fault = fault_policy();
  describe_attachment(reply.status);
  describe_gpus(reply.status);
  describe_fault_state(reply.status);
  describe_hang_state(reply.status);
  reply.status.launches = is_following_work() ? workload().launches : 0;
  reply.status.is_queue_full = is_following_work() && is_launch_queue_full() ? 1 : 0;
  describe_fatal_pages(reply.status);
  send(connection, &reply, sizeof reply, MSG_NOSIGNAL | MSG_DONTWAIT);
}

}  // namespace warpsight::agent
