#include "engine/server/engine_process.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "agent/protocol/environment.h"
#include "base/failure.h"
#include "base/log.h"
#include "base/subprocess.h"
#include "engine/server/engine_server.h"
#include "os/process/diagnosis.h"
#include "os/process/namespaces.h"

namespace warpsight {
namespace {

constexpr int kListenerDescriptor = 3;

// Every signal that asks a process to end leads to an orderly detach instead.
Descriptor take_over_signals() {
  for (const int ignored : {SIGPIPE, SIGTSTP, SIGTTIN, SIGTTOU, SIGUSR1, SIGUSR2, SIGXFSZ})
    std::signal(ignored, SIG_IGN);
  sigset_t ending;
  sigemptyset(&ending);
  for (const int signal : {SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGXCPU}) sigaddset(&ending, signal);
  sigprocmask(SIG_BLOCK, &ending, nullptr);
  return Descriptor(signalfd(-1, &ending, SFD_CLOEXEC | SFD_NONBLOCK));
}

// The kernel may not have closed the dead engine's socket yet. If a client starts a new engine first, that one
// recovers.
Descriptor listen_after_dead_engine(pid_t target) {
  for (int tries = 0; tries < 100; tries++) {
    if (Descriptor listener = listen_as_engine(target)) return listener;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return {};
}

}  // namespace

void run_engine(pid_t target, bool is_recovering) {
  close_descriptors_from(is_recovering ? kListenerDescriptor : kListenerDescriptor + 1);
  start_inherited_log("engine");
  const Move move(require_process(target));
  const pid_t child = fork();
  if (child < 0) fail_errno("cannot start the engine");
  if (child > 0) _exit(0);
  setsid();
  const pid_t inner_target = move.finish();
  // Listening again makes the socket ours in the eyes of clients, in case our user has changed.
  if (!is_recovering) listen(kListenerDescriptor, SOMAXCONN);
  prctl(PR_SET_NAME, protocol::kEngineProcessName, 0, 0, 0);
  std::filesystem::current_path("/");
  dup2(STDIN_FILENO, STDERR_FILENO);
  // These are the client's choices for its own programs, and have no bearing on the target.
  for (const char* name : {"CUDA_VISIBLE_DEVICES", "CUDA_INJECTION64_PATH"}) unsetenv(name);
  setenv(protocol::kSwitchVariable, "0", 1);

  write_log(LogLevel::kInfo, "started for process {}{}", target, is_recovering ? ", to recover it" : "");
  Descriptor signals = take_over_signals();
  Descriptor listener = is_recovering ? listen_after_dead_engine(inner_target) : Descriptor(kListenerDescriptor);
  if (listener) EngineServer(inner_target, std::move(listener), std::move(signals)).run();
  write_log(LogLevel::kInfo, "done with process {}", target);
}

}  // namespace warpsight
