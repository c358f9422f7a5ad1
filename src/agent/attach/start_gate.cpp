#include "agent/attach/start_gate.h"

#include <fcntl.h>
#include <libgen.h>
#include <poll.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "agent/attach/own_rank.h"
#include "agent/attach/service.h"
#include "agent/protocol/environment.h"
#include "agent/support/choices.h"
#include "agent/support/system.h"

namespace warpsight::agent {
namespace {

enum class Gate : std::uint8_t { kOpen, kWaiting, kClaimed };

constinit std::atomic<Gate> gate = Gate::kOpen;
constinit std::atomic<bool> is_released = false;

bool move_gate(Gate from, Gate to) { return gate.compare_exchange_strong(from, to); }

// Any word of the command line counts, so that a script can be named as well as its interpreter.
bool has_name(std::string_view name) {
  std::array<char, 4096> line{};
  const int file = open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
  const ssize_t size = read(file, line.data(), line.size());
  close(file);
  return size > 0 && any_piece({line.data(), static_cast<std::size_t>(size)}, '\0', [name](std::string_view word) {
           return word.ends_with(name) && (word.size() == name.size() || word[word.size() - name.size() - 1] == '/');
         });
}

bool is_chosen() {
  if (!is_set(protocol::kWaitForDebuggerVariable)) return false;
  const bool matches = any_piece(std::getenv(protocol::kWaitForDebuggerVariable), ',', [](std::string_view choice) {
    const bool is_name = choice.starts_with("name:");
    if (!is_name && !choice.starts_with("rank:")) return choice == "all";
    choice.remove_prefix(5);
    return is_name ? has_name(choice) : has_rank(choice);
  });
  if (!matches || !is_set(protocol::kWaitTicketVariable)) return matches;
  std::array<char, 16> pid{};
  std::snprintf(pid.data(), pid.size(), "%d", getpid());
  return symlink(pid.data(), std::getenv(protocol::kWaitTicketVariable)) == 0;
}

// A debugger that was killed has left its ticket behind, and nobody else will come.
bool discard_abandoned_ticket() {
  if (!is_set(protocol::kWaitTicketVariable)) return false;
  const char* ticket = std::getenv(protocol::kWaitTicketVariable);
  std::array<char, PATH_MAX> path{};
  std::snprintf(path.data(), path.size(), "%s", ticket);
  const char* folder = dirname(path.data());
  const int lock = open(folder, O_RDONLY | O_CLOEXEC);
  if (lock < 0) return errno == ENOENT;
  const bool is_abandoned = flock(lock, LOCK_EX | LOCK_NB) == 0;
  close(lock);
  if (is_abandoned && unlink(ticket) == 0) rmdir(folder);
  return is_abandoned;
}

}  // namespace

void wait_at_start_gate() {
  if (!is_chosen()) return;
  gate = Gate::kWaiting;
  is_released = !start_service();
  if (!is_released && !is_set(protocol::kWaitTicketVariable))
    say("process %d waits for a debugger: 'warpsight attach %d', or 'warpsight release %d'.", getpid(), getpid(),
        getpid());
  for (; gate != Gate::kOpen; poll(nullptr, 0, 10)) {
    if (!is_released && discard_abandoned_ticket()) is_released = true;
    if (is_released && move_gate(Gate::kWaiting, Gate::kOpen)) return;
  }
}

bool claim_start_gate() { return move_gate(Gate::kWaiting, Gate::kClaimed); }
void leave_start_gate() { move_gate(Gate::kClaimed, Gate::kWaiting); }
void open_start_gate() { move_gate(Gate::kClaimed, Gate::kOpen); }

bool release_start_gate() {
  is_released = true;
  return is_at_start_gate();
}

bool is_at_start_gate() { return gate != Gate::kOpen; }
void forget_start_gate_after_fork() { gate = Gate::kOpen; }

}  // namespace warpsight::agent
