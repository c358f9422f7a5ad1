#include "client/session/launched_program.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <csignal>
#include <ranges>

#include "agent/protocol/environment.h"
#include "base/failure.h"
#include "base/numbers.h"
#include "base/places.h"
#include "os/process/agent_link.h"

namespace warpsight {

namespace fs = std::filesystem;

// This is Triton's counterpart of nvcc -G. Triton keeps such kernels apart in its cache. Inductor does not, and would
// hand their slow code, and the tuning that it did with them, to later runs.
static void ask_triton_for_variables(Variables& variables) {
  constexpr const char* kSwitch = "LLVM_EXTRACT_DI_LOCAL_VARIABLES";
  const std::optional<fs::path> cache = cache_folder();
  if (!cache || !environment_variable(kSwitch).empty() || std::ranges::count(std::views::keys(variables), kSwitch) > 0)
    return;
  variables.emplace_back(kSwitch, "1");
  variables.emplace_back("TORCHINDUCTOR_CACHE_DIR", *cache / "inductor");
}

LaunchedProgram::TicketFolder::TicketFolder() {
  std::string folder = fs::absolute(fs::temp_directory_path() / "warpsight-XXXXXX");
  if (mkdtemp(folder.data()) == nullptr) fail_errno("cannot make " + folder);
  path_ = folder;
  lock_ = Descriptor(open(folder.c_str(), O_RDONLY | O_CLOEXEC));
  if (flock(lock_.get(), LOCK_SH) == 0) return;
  const std::string why = error_text(errno);
  fs::remove(path_);
  fail("cannot lock {}: {}", folder, why);
}

LaunchedProgram::TicketFolder::~TicketFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

Subprocess LaunchedProgram::start(const ProgramSpec& program) const {
  if (!program.folder.empty() && !fs::is_directory(program.folder))
    fail("the program's folder {} does not exist", program.folder);
  Variables variables = program.variables;
  variables.insert(variables.begin(), {protocol::kWaitForDebuggerVariable, "all"});
  variables.emplace_back(protocol::kWaitTicketVariable, tickets_.ticket());
  ask_triton_for_variables(variables);
  return Subprocess({.program = program.command.front(),
                     .arguments = program.command,
                     .descriptors = {program.streams.begin(), program.streams.end()},
                     .variables = variables,
                     .has_own_session = true,
                     .folder = program.folder});
}

std::optional<pid_t> LaunchedProgram::waiting_process() const {
  std::error_code missing;
  const auto pid = parse_number<pid_t>(fs::read_symlink(tickets_.ticket(), missing).native());
  return pid && ask_agent(*pid, protocol::Operation::kStatus) ? pid : std::nullopt;
}

void LaunchedProgram::kill() {
  if (exit_status()) return;
  process_.signal_group(SIGKILL);
  process_.wait();
}

}  // namespace warpsight
