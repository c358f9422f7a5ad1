#include "agent/support/helper.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sched.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include <poll.h>
#include "agent/intercept/driver.h"
#include "agent/protocol/environment.h"
#include "agent/support/log.h"
#include "agent/support/system.h"

namespace warpsight::agent {
namespace {

constinit std::array<char, PATH_MAX + 64> helper_path{};
constinit decltype(&posix_spawn) spawn = nullptr;

struct HelperStart {
  const posix_spawn_file_actions_t* actions;
  const posix_spawnattr_t* attributes;
  char* const* arguments;
  char* const* environment;
  int error;
};

// A tool that follows children, such as compute-sanitizer, hooks posix_spawn and puts its LD_PRELOAD back. In a helper
// that outlives the tool, its library then spins for ever.
void find_libcs_spawn() {
  void* libc = dlopen("libc.so.6", RTLD_LAZY | RTLD_NOLOAD);
  spawn = reinterpret_cast<decltype(spawn)>(real_dlsym()(libc, "posix_spawn"));
}

// A child of ours would send SIGCHLD, and confuse a program that waits for any child. So a go-between, which has no
// exit signal, starts the helper and leaves it an orphan.
int spawn_orphan(HelperStart launch) {
  const auto go_between = [](void* data) {
    auto& own = *static_cast<HelperStart*>(data);
    own.error = spawn(nullptr, helper_path.data(), own.actions, own.attributes, own.arguments, own.environment);
    return 0;
  };
  constexpr std::size_t kStackSize = 256 << 10;
  auto* stack = static_cast<char*>(std::malloc(kStackSize));
  if (stack == nullptr) return ENOMEM;
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const pid_t child = clone(go_between, stack + kStackSize, CLONE_VM | CLONE_VFORK, &launch);
  if (child < 0) launch.error = errno;
  if (child > 0) waitpid(child, nullptr, static_cast<int>(__WCLONE));
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  std::free(stack);
  return launch.error;
}

// The caller frees it.
char** environment_without_preloads() {
  std::size_t count = 0;
  while (environ != nullptr && environ[count] != nullptr) count++;
  auto** kept = static_cast<char**>(std::calloc(count + 1, sizeof(char*)));
  for (std::size_t from = 0, to = 0; kept != nullptr && from < count && environ[from] != nullptr; from++) {
    if (std::strncmp(environ[from], "LD_PRELOAD=", 11) != 0) kept[to++] = environ[from];
  }
  return kept;
}

bool start_helper(const char* name, const char* command, const char* flag, posix_spawn_file_actions_t& actions) {
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  std::array<char, 16> pid{};
  std::snprintf(pid.data(), pid.size(), "%d", getpid());
  const std::array<const char*, 5> arguments{name, command, pid.data(), flag, nullptr};
  char** environment = environment_without_preloads();
  const int error = spawn_orphan({&actions, &attributes, const_cast<char* const*>(arguments.data()), environment, 0});
  std::free(static_cast<void*>(environment));
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  write_log(LogLevel::kInfo, "starting warpsight %s", command);
  if (error != 0) say("cannot start %s %s: %s.", helper_path.data(), command, std::strerror(error));
  return error == 0;
}

}  // namespace

void find_helper() {
  find_libcs_spawn();
  Dl_info own{};
  std::array<char, PATH_MAX> path{};
  if (dladdr(helper_path.data(), &own) == 0 || realpath(own.dli_fname, path.data()) == nullptr) return;
  *std::strrchr(path.data(), '/') = 0;
  std::snprintf(helper_path.data(), helper_path.size(), "%s/%s/warpsight", path.data(), WARPSIGHT_BIN_FROM_AGENT);
}

void use_helper(const char* path) {
  find_libcs_spawn();
  std::snprintf(helper_path.data(), helper_path.size(), "%s", path);
}

void start_recovery_engine() {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  start_helper(protocol::kEngineProcessName, "engine", "--recover", actions);
}

static int start_report(const char* command, const char* flag = nullptr) {
  std::array<int, 2> link{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, link.data()) != 0) return -1;
  // A descriptor that already has the helper's number would stay marked to close on exec.
  const int link_copy = fcntl(link[1], F_DUPFD_CLOEXEC, protocol::kReportLinkDescriptor + 1);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, link_copy, protocol::kReportLinkDescriptor);
  const bool has_started = start_helper("warpsight", command, flag, actions);
  for (const int unneeded : {link[1], link_copy, has_started ? -1 : link[0]}) {
    if (unneeded >= 0) close(unneeded);
  }
  return has_started ? link[0] : -1;
}

int start_fault_report() { return start_report("fault-report"); }
void await_report(int link) {
  constexpr int kTimeout = 60'000;
  pollfd report{link, POLLIN, 0};
  if (link < 0) return;
  wait_for(kTimeout, [&report] { return poll(&report, 1, 0) > 0; });
  close(link);
}

int start_check_report() { return start_report("check-report"); }
int start_hang_report() { return start_report("hang-report"); }
int start_stall_report(bool is_quiet) { return start_report("stall-report", is_quiet ? "--quiet" : nullptr); }

}  // namespace warpsight::agent
