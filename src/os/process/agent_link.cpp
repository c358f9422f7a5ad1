#include "os/process/agent_link.h"

#include <poll.h>

#include <algorithm>
#include <utility>

#include "base/failure.h"
#include "base/log.h"
#include "base/numbers.h"
#include "core/model/fault_kind.h"
#include "os/process/namespaces.h"

namespace warpsight {

std::optional<AgentLink> AgentLink::connect(pid_t pid) {
  Descriptor socket = socket_beside(pid, SOCK_SEQPACKET);
  if (!connect_as_known_user(pid, socket.get(), address_for("agent", pid))) return std::nullopt;
  if (const ucred peer = protocol::peer_of(socket.get()); peer.pid != pid) {
    if (peer.pid == 0)
      fail("a process of another container has the socket of process {}; 'ss -xlp' on the host shows it", pid);
    fail(
        "process {0} (user {1}) has taken the socket of the agent of process {2}: run 'kill {0}', and restart the "
        "program",
        peer.pid, peer.uid, pid);
  }
  return AgentLink(std::move(socket));
}

void AgentLink::send(protocol::Operation operation, std::uint32_t value, std::string_view text) {
  protocol::AgentRequest request{.operation = operation, .value = value};
  text.copy(request.text.data(), request.text.size() - 1);
  send(request);
}

void AgentLink::send(const protocol::AgentRequest& request) {
  write_log(LogLevel::kDebug, "to the agent: operation {}, value {}", static_cast<int>(request.operation),
            request.value);
  ::send(socket_.get(), &request, sizeof request, MSG_NOSIGNAL);  // A failure shows when the reply is read.
}

std::optional<protocol::AgentReply> AgentLink::receive() {
  protocol::AgentReply reply;
  const ssize_t size = recv(socket_.get(), &reply, sizeof reply, 0);
  if (size <= 0) return std::nullopt;
  if (std::cmp_less(size, protocol::kShortestReply) || reply.version != protocol::kVersion)
    return protocol::AgentReply{.refusal = protocol::Refusal::kOtherVersion};
  write_log(LogLevel::kDebug, "from the agent: refusal {}, value {}", static_cast<int>(reply.refusal), reply.value);
  reply.status.gpu_count = std::min<std::uint32_t>(reply.status.gpu_count, reply.status.gpus.size());
  reply.status.fault_page_count =
      std::min<std::uint32_t>(reply.status.fault_page_count, reply.status.fault_pages.size());
  return reply;
}

std::optional<protocol::AgentReply> ask_agent(pid_t pid, protocol::Operation operation, std::uint32_t value,
                                              std::string_view text) {
  std::optional<AgentLink> link = AgentLink::connect(pid);
  if (!link) return std::nullopt;
  link->send(operation, value, text);
  if (!wait_until_ready(link->descriptor(), POLLIN, Clock::now() + std::chrono::seconds(1))) return std::nullopt;
  return link->receive();
}

ProcessFacts facts_with_fault_pages(pid_t pid, const std::optional<protocol::AgentReply>& reply) {
  ProcessFacts facts = facts_of(pid);
  if (reply) {
    facts.fault_pages.assign(reply->status.fault_pages.begin(),
                             reply->status.fault_pages.begin() + reply->status.fault_page_count);
  }
  return facts;
}

std::string why_cuda_is_dead(const protocol::Status& status) {
  if (status.lasting_error == 0) return "its CUDA context is ending after a GPU fault";
  const std::string reason = text_in(status.hold_reason);
  return std::format("its CUDA context has ended with {}{}", cuda_error_text(status.lasting_error),
                     reason.empty() ? "" : ", after " + reason);
}

std::vector<pid_t> pids_with_agent_socket() {
  const protocol::SocketAddress any = protocol::address_of("agent", 0);
  std::string prefix = std::string(" @") + (any.name.sun_path + 1);
  prefix.pop_back();
  const std::string table = read_text("/proc/net/unix").value_or("");
  std::vector<pid_t> pids;
  for (std::size_t at = 0; (at = table.find(prefix, at)) != std::string::npos;) {
    at += prefix.size();
    pids.push_back(leading_number<pid_t>(std::string_view(table).substr(at)));
  }
  return pids;
}

}  // namespace warpsight
