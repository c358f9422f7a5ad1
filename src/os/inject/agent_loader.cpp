#include "os/inject/agent_loader.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "agent/protocol/environment.h"
#include "agent/protocol/injection.h"
#include "base/environment.h"
#include "base/failure.h"
#include "base/log.h"
#include "os/process/namespaces.h"

namespace warpsight {

namespace fs = std::filesystem;

BorrowedThread::Outcome AgentLoader::call(std::string_view function,
                                          const std::vector<BorrowedThread::Argument>& arguments) {
  write_log(LogLevel::kDebug, "calling {} on thread {}", function, id_);
  return thread_.call(space_, library_, library_.function(function), arguments, deadline_);
}

// Returns the address of the agent's entry point, or 0.
std::uint64_t AgentLoader::open_agent(const std::string& path) {
  loader_error_ = call("dlopen", {path, std::uint64_t{RTLD_NOW}}).last_error;
  const std::string copy = std::format("memfd:{}", protocol::kAgentFileName);
  return AddressSpace(process_.pid, AddressSpace::Access::kRead)
      .symbol_in({protocol::kAgentFileName, copy}, protocol::kInjectedEntry);
}

// Returns the program's descriptor of a file in memory with the same bytes.
std::uint64_t AgentLoader::copy_in(const fs::path& file) {
  const Descriptor original(open(file.c_str(), O_RDONLY | O_CLOEXEC));
  const SharedBytes bytes = map_file(original.get(), file.string());
  const auto outcome = call("memfd_create", {file.filename().string(), std::uint64_t{MFD_CLOEXEC}});
  if (outcome.last_result < 0) fail("it cannot make a file in memory ({})", error_text(outcome.last_error));
  const Descriptor copy(
      open(proc_path(process_.pid, std::format("fd/{}", outcome.last_result)).c_str(), O_WRONLY | O_CLOEXEC));
  write_all(copy.get(), bytes.view, "a file in its memory");
  return outcome.last_result;
}

std::uint64_t AgentLoader::open_copy_of_agent(const fs::path& agent) {
  const std::uint64_t copy = copy_in(agent);
  // The loader knows a library by its path for good, so this must be one that the program will never use itself.
  const pid_t inner_id = find_thread(id_).value_or(Process()).inner_pid;
  const std::uint64_t entry = open_agent(std::format("/proc/self/task/{}/fd/{}", inner_id, copy));
  call("close", {copy});
  if (entry == 0) fail("its loader refused it{}", loader_error_ != 0 ? " (" + error_text(loader_error_) + ")" : "");
  return entry;
}

void AgentLoader::load(const Installation& installation) {
  call("pthread_detach", {std::uint64_t{thread_.registers().fs_base}});
  // This takes the loader's lock and does nothing. If the lock does not come, the program is left without a trace.
  call("dladdr", {library_.signal_return(), std::string(sizeof(Dl_info), '\0')});

  std::error_code ignored;
  const bool sees_files =
      fs::equivalent(installation.agent, proc_path(process_.pid, "root") / installation.agent.relative_path(), ignored);
  std::uint64_t entry = sees_files ? open_agent(installation.agent) : 0;
  std::string command = installation.command;
  if (entry == 0) {
    // It is in a container, or its user may not read our installation. The command is for the agent to start.
    entry = open_copy_of_agent(installation.agent);
    command = std::format("/proc/{}/fd/{}", process_.inner_pid, copy_in(installation.command));
  }
  const bool shares_log = shares_namespace(process_.pid, "mnt") && process_.user == geteuid();
  thread_.call(space_, library_, entry, {command, shares_log ? environment_variable(protocol::kLogVariable) : ""},
               deadline_);
}

}  // namespace warpsight
