#include "os/symbolize/host_capture.h"

#include <poll.h>
#include <sys/socket.h>

#include <cstring>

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
  protocol::AgentReply reply;
  iovec body{&reply, sizeof reply};
  int received = -1;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof received)> control{};
  msghdr message{nullptr, 0, &body, 1, control.data(), control.size(), 0};
  const cmsghdr* rights =
      recvmsg(link->descriptor(), &message, MSG_CMSG_CLOEXEC) > 0 ? CMSG_FIRSTHDR(&message) : nullptr;
  if (rights == nullptr || rights->cmsg_type != SCM_RIGHTS) fail("the agent could not give them");
  std::memcpy(&received, CMSG_DATA(rights), sizeof received);
  const Descriptor file(received);
  // A copy, since the program could shrink a mapped file under us.
  const std::string records = read_text(std::format("/proc/self/fd/{}", file.get())).value_or("");
  return {pid, SharedBytes::own({records.begin(), records.end()}),
          part == HostPart::kAll ? read_text(std::format("/proc/{}/maps", pid)).value_or("") : ""};
}

}  // namespace warpsight
