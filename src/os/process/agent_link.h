#pragma once

#include <optional>

#include "agent/protocol/messages.h"
#include "base/descriptor.h"
#include "core/model/gpu_state.h"

namespace warpsight {

// A connection to the agent of one process.
class AgentLink {
 public:
  // Null if nothing listens. Fails if another process has taken the agent's address.
  static std::optional<AgentLink> connect(pid_t pid);

  void send(protocol::Operation operation, std::uint32_t value = 0, std::string_view text = {});
  void send(const protocol::AgentRequest& request);

  // Null if the process has gone. Call it when `descriptor` is readable.
  std::optional<protocol::AgentReply> receive();

  int descriptor() const { return socket_.get(); }

 private:
  explicit AgentLink(Descriptor socket) : socket_(std::move(socket)) {}

  Descriptor socket_;
};

// One request on a connection of its own. Null if there is no agent, or it does not answer within a second.
std::optional<protocol::AgentReply> ask_agent(pid_t pid, protocol::Operation operation, std::uint32_t value = 0,
                                              std::string_view text = {});

// What /proc and the agent know of a process.
ProcessFacts facts_with_fault_pages(pid_t pid, const std::optional<protocol::AgentReply>& reply);

// "its CUDA context has ended with CUDA error 710, ..."
std::string why_cuda_is_dead(const protocol::Status& status);

// The pids that have an agent's socket, whoever owns them.
std::vector<pid_t> pids_with_agent_socket();

template <std::size_t Size>
std::string text_in(const std::array<char, Size>& field) {
  const std::string_view all(field.data(), Size);
  return std::string(all.substr(0, all.find('\0')));
}

}  // namespace warpsight
