#include "os/symbolize/host_capture.h"

#include <poll.h>

#include "agent/protocol/descriptor_reply.h"
#include "base/failure.h"
#include "os/process/agent_link.h"

namespace warpsight {

HostCapture capture_host(pid_t pid, HostPart part) {
  constexpr std::chrono::seconds kTimeout{2};
  std::optional<AgentLink> link = AgentLink::connect(pid);
  if (!link) fail("process {} has ended", pid);
  link->send(protocol::Operation::kReadHost, part == HostPart::kThreads ? 1 : 0);
  if (!wait_until_ready(link->descriptor(), POLLIN, Clock::now() + kTimeout))
    fail("the agent did not answer; the process may be stopped");
  const int received = protocol::receive_descriptor(link->descriptor());
  if (received < 0) fail("the agent could not give them");
  const Descriptor file(received);
  // A copy, since the program could shrink a mapped file under us.
  const std::string records = read_text(std::format("/proc/self/fd/{}", file.get())).value_or("");
  return {pid, SharedBytes::own({records.begin(), records.end()}),
          part == HostPart::kAll ? read_text(std::format("/proc/{}/maps", pid)).value_or("") : ""};
}

}  // namespace warpsight
