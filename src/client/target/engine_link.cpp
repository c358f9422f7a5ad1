#include "client/target/engine_link.h"

#include <sys/socket.h>

#include <thread>

#include "agent/protocol/environment.h"
#include "base/failure.h"
#include "base/log.h"
#include "base/subprocess.h"
#include "os/process/agent_link.h"
#include "os/process/diagnosis.h"
#include "os/process/namespaces.h"

namespace warpsight {
namespace {

constexpr std::uint64_t kLargestReply = std::uint64_t{4} << 30;
constexpr int kMostEngineStarts = 3;

// Returns at once. Clients that have connected to `listener` are served when the engine is up.
void start_engine(pid_t target, const Descriptor& listener) {
  Subprocess starter({"/proc/self/exe",
                      {protocol::kEngineProcessName, "engine", std::to_string(target)},
                      {-1, -1, -1, listener.get()}});
  starter.wait();
}

}  // namespace

std::string why_attach_stalls(const protocol::Status& status) {
  if (status.lasting_error != 0) return why_cuda_is_dead(status);
  if (status.is_queue_full != 0) return "its launch queue is full, and the driver then lets no debugger in";
  if (status.launches != 0) return "the driver has not answered, and does not say why";
  return "the driver has not answered; a full launch queue does that, but this program's launches are not counted";
}

EngineLink::EngineLink(pid_t pid, std::chrono::milliseconds timeout)
    : timeout_(timeout), deadline_(Clock::now() + timeout) {
  protocol::Status status{};
  std::tie(process_, status) = require_agent(pid);
  if (status.lasting_error != 0)
    throw Lost(std::format("process {} cannot be attached to: {}", pid, why_cuda_is_dead(status)));
  if (status.is_queue_full != 0 && status.attachment != protocol::Attachment::kAttached) {
    throw Lost(
        std::format("process {} has a full launch queue, and the driver then lets no debugger in; try again when "
                    "its work moves, or run it with a longer --pacing",
                    pid));
  }
  const protocol::SocketAddress address = address_for("engine", process_.pid);
  // An engine that is detaching takes no one in, and drops its backlog when it ends.
  for (int starts = 0; !has_joined_; has_joined_ = try_to_join()) {
    if (Clock::now() >= deadline_ || starts == kMostEngineStarts) explain_silence();
    const Descriptor listener = listen_as_engine(process_.pid);
    channel_ = Channel(socket_beside(process_.pid, SOCK_STREAM));
    if (!connect_as_known_user(process_.pid, channel_.descriptor(), address)) {
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    } else if (listener) {
      start_engine(process_.pid, listener);
      starts++;
    } else if (const uid_t user = protocol::peer_of(channel_.descriptor()).uid;
               user != 0 && user != geteuid() && user != process_.user) {
      fail("user {} has taken the socket of the engine for process {}; 'ss -xlp' shows which process has it", user,
           process_.pid);
    }
  }
  write_log(LogLevel::kInfo, "joined the engine of process {}", process_.pid);
}

bool EngineLink::try_to_join() {
  const auto left = std::max(std::chrono::ceil<std::chrono::milliseconds>(deadline_ - Clock::now()).count(), 0L);
  return exchange(wire::pack(EngineRequest::kJoin, kEngineProtocol, static_cast<std::uint32_t>(left))).has_value();
}

std::optional<Bytes> EngineLink::exchange(ByteView request) {
  channel_.send(request, deadline_);  // If that failed, the engine may still have left its reason.
  std::optional<Bytes> reply = channel_.receive(deadline_, kLargestReply);
  if (!reply) {
    channel_ = Channel(Descriptor());  // A reply that came later would pass for that of the next request.
    return std::nullopt;
  }
  ByteReader reader(*reply, "the engine's reply");
  const auto outcome = reader.read<Outcome>();
  has_target_ended_ |= outcome == Outcome::kTargetEnded;
  if (outcome != Outcome::kDone) throw Failure(wire::get<std::string>(reader));
  return reply;
}

void EngineLink::explain_silence() const {
  const pid_t pid = process_.pid;
  const double seconds = std::chrono::duration<double>(timeout_).count();
  if (!find_process(pid)) throw Lost(std::format("process {} ended while warpsight was attaching or reading", pid));
  if (Clock::now() < deadline_) {
    throw Lost(
        std::format("the engine for process {} ended unexpectedly; if the GPU was stopped, the agent resumes it", pid));
  }
  const auto reply = ask_agent(pid, protocol::Operation::kStatus);
  if (!has_joined_ && reply && reply->status.attachment == protocol::Attachment::kAttaching) {
    throw Lost(std::format(
        "the attach to process {} did not complete in {} s: {}. It is undone as soon as the driver allows, and "
        "'warpsight ps' shows the process as attaching until then. If the program is large or busy, raise --timeout",
        pid, seconds, why_attach_stalls(reply->status)));
  }
  throw Late(
      std::format("process {} could not be read in {} s. Unless it has faulted, the engine resumes its GPU and "
                  "detaches as soon as the driver allows; raise --timeout",
                  pid, seconds));
}

}  // namespace warpsight
