#include "os/inject/inject.h"

#include "os/process/diagnosis.h"

namespace warpsight {

void inject_agent(pid_t pid, const Installation&, std::chrono::milliseconds) {
  const Process process = require_process(pid);
  const Diagnosis diagnosis = diagnose(process);
  const auto* obstacle = std::get_if<Obstacle>(&diagnosis);
  if (obstacle == nullptr) return;
  if (!obstacle->is_injectable) refuse(process.pid, *obstacle);
  refuse(process.pid, {reason::kInjectFailed, "has no agent, and --inject can borrow a thread only on x86-64",
                       "restart it with 'warpsight run -- COMMAND'"});
}

}  // namespace warpsight
