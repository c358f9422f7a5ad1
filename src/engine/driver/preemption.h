#pragma once

#include <map>
#include <optional>

#include "agent/protocol/kernel_driver.h"
#include "os/process/agent_link.h"

namespace warpsight {

// To stop a context, the driver's debugger library asks the kernel driver to suspend it. On a shared GPU that request
// can run into a time-out of 4 s or 30 s, probably by a race with a context switch, and every program waits. It has not
// done so for a context that is off the GPU and cannot come back. So while a Preemption exists, it sees the library's
// requests, and has the agent disable the context's channels for the length of that one.
class Preemption {
 public:
  explicit Preemption(pid_t pid);
  Preemption(const Preemption&) = delete;
  Preemption& operator=(const Preemption&) = delete;
  ~Preemption();

  int pass_on(int file, unsigned long request, void* argument);

 private:
  bool ask_agent(const protocol::AgentRequest& request);

  pid_t pid_;
  std::optional<AgentLink> link_;
  std::map<protocol::kernel_driver::Handle, protocol::kernel_driver::Debugger> debuggers_;
};

}  // namespace warpsight
