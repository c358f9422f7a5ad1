#include "os/process/namespaces.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <linux/securebits.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <future>

#include "base/failure.h"

namespace warpsight {
namespace {

std::string namespace_of(pid_t pid, std::string_view kind) { return link_target(proc_path(pid, "ns") / kind); }

Descriptor open_namespace(pid_t pid, std::string_view kind) {
  return Descriptor(open((proc_path(pid, "ns") / kind).c_str(), O_RDONLY | O_CLOEXEC));
}

bool is_unknown_to(pid_t pid) { return geteuid() == 0 && !shares_namespace(pid, "user"); }

void enter(pid_t pid, std::string_view kind) {
  if (!shares_namespace(pid, kind) && setns(open_namespace(pid, kind).get(), 0) != 0)
    fail("cannot enter the {} namespace of process {}: {}", kind, pid, error_text(errno));
}

// A namespace or a user belongs to a thread, so the caller's own stay as they are.
template <typename Work>
auto on_own_thread(Work work) {
  return std::async(std::launch::async, work).get();
}

}  // namespace

bool shares_namespace(pid_t pid, std::string_view kind) {
  const std::string theirs = namespace_of(pid, kind);
  return theirs.empty() || theirs == link_target(std::filesystem::path("/proc/self/ns") / kind);
}

bool is_within_reach(pid_t pid) {
  return (shares_namespace(pid, "pid") && shares_namespace(pid, "net")) || has_capability(CAP_SYS_ADMIN);
}

protocol::SocketAddress address_for(std::string_view role, pid_t pid) {
  const std::string name(role);
  const std::optional<Process> process = shares_namespace(pid, "pid") ? std::nullopt : find_process(pid);
  return process ? protocol::address_in(namespace_of(pid, "pid").c_str(), name.c_str(), process->inner_pid)
                 : protocol::address_of(name.c_str(), pid);
}

Descriptor socket_beside(pid_t pid, int type) {
  const auto make = [type] { return Descriptor(socket(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)); };
  if (shares_namespace(pid, "net")) return make();
  return on_own_thread([&] {
    try {
      enter(pid, "net");
      return make();
    } catch (const Failure&) {
      return Descriptor();  // As for a socket that fails, nothing can be reached through it.
    }
  });
}

bool connect_as_known_user(pid_t pid, int socket, const protocol::SocketAddress& address) {
  const auto try_it = [&] { return connect(socket, address.get(), address.length) == 0; };
  const std::optional<Process> process = is_unknown_to(pid) ? find_process(pid) : std::nullopt;
  if (!process) return try_it();
  const int was_dumpable = prctl(PR_GET_DUMPABLE);
  // Not seteuid, which changes every thread.
  const bool is_connected =
      on_own_thread([&] { return syscall(SYS_setresuid, -1, process->user, -1) == 0 && try_it(); });
  prctl(PR_SET_DUMPABLE, was_dumpable);
  return is_connected;
}

Move::Move(Process target) : target_(std::move(target)), has_other_pids_(!shares_namespace(target_.pid, "pid")) {
  if (is_unknown_to(target_.pid)) user_namespace_ = open_namespace(target_.pid, "user");
  if (!has_other_pids_ && shares_namespace(target_.pid, "net")) return;
  for (const std::string_view kind : {"ipc", "net", "pid"}) enter(target_.pid, kind);
}

pid_t Move::finish() const {
  // As slaves, so that the new mount does not spread to the host.
  if (has_other_pids_ && (unshare(CLONE_NEWNS) != 0 || mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr) != 0 ||
                          mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, nullptr) != 0)) {
    fail_errno("cannot mount the container's /proc");
  }
  if (user_namespace_) become_its_user();
  return has_other_pids_ ? target_.inner_pid : target_.pid;
}

// This also makes us not dumpable, which keeps the container's root away from the host's files.
void Move::become_its_user() const {
  if (prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP) != 0 ||
      setgroups(target_.other_groups.size(), target_.other_groups.data()) != 0 || setgid(target_.group) != 0 ||
      setuid(target_.user) != 0 || setns(user_namespace_.get(), CLONE_NEWUSER) != 0) {
    fail_errno("cannot become the container's user");
  }
}

pid_t outer_pid(pid_t neighbour, pid_t inner_pid) {
  if (inner_pid == 0 || shares_namespace(neighbour, "pid")) return inner_pid;
  const std::string theirs = namespace_of(neighbour, "pid");
  for (const pid_t pid : all_pids()) {
    if (namespace_of(pid, "pid") == theirs && find_process(pid).value_or(Process()).inner_pid == inner_pid) return pid;
  }
  return 0;
}

}  // namespace warpsight
