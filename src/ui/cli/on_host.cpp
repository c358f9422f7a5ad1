#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <csignal>

#include "remote/link/remote_command.h"
#include "ui/cli/remote_commands.h"
#include "ui/cli/support.h"

namespace warpsight::cli {

remote::CommandRequest with_traits(remote::CommandRequest request, bool is_relayed) {
  for (const auto& [applies, trait] : {std::pair(is_relayed, remote::trait::kRelayed),
                                       std::pair(is_capable_terminal(STDOUT_FILENO), remote::trait::kTerminal),
                                       std::pair(wants_colour(STDOUT_FILENO), remote::trait::kColour)}) {
    if (applies) request.traits.append(trait).push_back(',');
  }
  return request;
}

int exit_status_of(int wait_status) {
  if (WIFEXITED(wait_status)) return WEXITSTATUS(wait_status);
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  std::signal(WTERMSIG(wait_status), SIG_DFL);
  std::raise(WTERMSIG(wait_status));
  return 128 + WTERMSIG(wait_status);
}

int run_remotely(const FarCommand& command) {
  const std::string& name = command.request.words.front();
  int status = 0;
  {
    // Other commands read no input, and would only swallow what the user types ahead.
    const bool reads_input = name == "run" || name == "dap";
    remote::RemoteCommand far(command.host, with_traits(command.request, false),
                              {.input = reads_input ? STDIN_FILENO : -1});
    if (name == "run") far.pass_on_signals({SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2});
    status = far.wait();
  }
  return exit_status_of(status);
}

int fetch_remotely(const FarCommand& command, const std::string& file) {
  SnapshotFile::clean_up_on_signals();
  int status = 0;
  {
    SnapshotFile copy(file);
    const Descriptor content(open(copy.unfinished_path().c_str(), O_WRONLY | O_CLOEXEC));
    // It says that the file is saved, which is true only later.
    const Descriptor output = memory_file({});
    const Progress progress("Fetching " + file);
    status = remote::RemoteCommand(command.host, with_traits(command.request, true),
                                   {.output = output.get(), .answers = content.get()})
                 .wait();
    if (fdatasync(content.get()) != 0) fail_errno("cannot write " + file);
    if (status == 0) copy.publish();
    print(as_text(map_file(output.get(), "the answer").view));
  }
  return exit_status_of(status);
}

}  // namespace warpsight::cli
