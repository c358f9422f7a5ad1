#include <unistd.h>

#include "agent/protocol/environment.h"
#include "base/failure.h"
#include "base/log.h"
#include "base/subprocess.h"
#include "client/launch/agent_environment.h"
#include "client/launch/launchers.h"

namespace warpsight::cli {

void replace_process(const std::vector<std::string>& command) {
  execvp(command.front().c_str(), pointers_to(command).data());
  const int error = errno;
  throw NotStarted(
      std::format("cannot run {}: {}; check its name, PATH and permissions", command.front(), error_text(error)),
      error == ENOENT);
}

// The program takes this process's place, so its streams, signals and exit status need no passing on.
void run(const AgentOptions& options, const std::vector<std::string>& command) {
  if (command.empty()) throw WrongUsage("run needs a command, as in 'warpsight run -- python train.py'");
  const Variables variables = agent_environment(options);
  for (const auto& [name, value] : variables) {
    const bool is_users_choice = name == protocol::kSwitchVariable;
    setenv(name.c_str(), value.c_str(), is_users_choice ? 0 : 1);
  }
  write_log(LogLevel::kInfo, "running {} with the agent, which logs from its cuInit on", command.front());
  replace_process(with_variables_passed_on(command, variables));
}

}  // namespace warpsight::cli
