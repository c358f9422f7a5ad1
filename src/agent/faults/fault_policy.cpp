#include "agent/faults/fault_policy.h"

#include <unistd.h>

#include <atomic>
#include <climits>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>

#include "agent/attach/own_rank.h"
#include "agent/faults/channels.h"
#include "agent/faults/driver_objects.h"
#include "agent/faults/error_codes.h"
#include "agent/faults/fatal_pages.h"
#include "agent/faults/fault_route.h"
#include "agent/faults/fault_states.h"
#include "agent/faults/missed_faults.h"
#include "agent/intercept/contexts.h"
#include "agent/intercept/driver.h"
#include "agent/protocol/environment.h"
#include "agent/support/choices.h"
#include "agent/support/system.h"

namespace warpsight::agent {
namespace {

using protocol::OnFault;

constexpr const char* kWaitVariable = "CUDA_DEVICE_WAITS_ON_EXCEPTION";
constexpr DriverResult kAssertFailed = 710;

constinit std::atomic<OnFault> policy = OnFault::kOff;
constinit Milliseconds hold_time = 0;
constinit const char* held_ranks = nullptr;
constinit std::atomic<bool> has_asserted = false;

// Answering the driver directly keeps the variable out of the environment, where a child without the agent would
// inherit it and wait for ever.
char* driver_getenv(const char* name) {
  static constinit std::array<char, 2> on{"1"};
  return std::strcmp(name, kWaitVariable) == 0 ? on.data() : std::getenv(name);
}

void note_assertion() {
  has_asserted = true;
  if (is_fault_known()) {
    has_asserted = false;
    return expect_error_unless_known(kAssertFailed);
  }
  if (catches_faults()) watch_printed_assertion();
}

// The only sign that the driver waits at a fault is its message.
int driver_fprintf(FILE* stream, const char* format, ...) {  // NOLINT(modernize-avoid-variadic-functions)
  if (std::strstr(format, kWaitVariable) != nullptr && std::strstr(format, "device error") != nullptr) {
    if (mark_faulted_channels_of_this_thread()) hold_after_fault();
    if (catches_faults())
      return 0;  // The driver's message is about a variable that we set, not the user, so it is dropped.
  }
  va_list arguments;
  va_start(arguments, format);
  const int written = std::vfprintf(stream, format, arguments);
  va_end(arguments);
  return written;
}

// A kernel's messages are printed piece by piece. An assertion's comes before or after the wait begins, and tells it
// from a trap even when no engine can read the GPU.
int driver_vfprintf(FILE* stream, const char* format, va_list arguments) {
  if (stream == stderr && std::strcmp(format, "%s") == 0) {
    va_list copy;
    va_copy(copy, arguments);
    const char* piece = va_arg(copy, const char*);
    if (piece != nullptr && std::strcmp(piece, "` failed.\n") == 0) note_assertion();
    va_end(copy);
  }
  return std::vfprintf(stream, format, arguments);
}

OnFault read_setting() {
  const std::string_view setting =
      is_set(protocol::kOnFaultVariable) ? std::getenv(protocol::kOnFaultVariable) : "report";
  if (setting == "report") return OnFault::kReport;
  if (setting == "off") return OnFault::kOff;
  constexpr long kLongest = 30L * 24 * 3600;
  char* end = nullptr;
  const long seconds =
      setting.starts_with("hold=") ? std::strtol(setting.data() + 5, &end, 10) : protocol::kDefaultHoldSeconds;
  if (setting == "hold" || (end != nullptr && *end == 0 && seconds > 0 && seconds <= kLongest)) {
    if (is_set(protocol::kHoldRanksVariable)) held_ranks = strdup(std::getenv(protocol::kHoldRanksVariable));
    hold_time = seconds * 1000;
    return OnFault::kHold;
  }
  say("%s must be report, off, hold or hold=SECONDS; using report.", protocol::kOnFaultVariable);
  return OnFault::kReport;
}

const char* users_own_variable() {
  for (const char* name :
       {kWaitVariable, "CUDA_ENABLE_COREDUMP_ON_EXCEPTION", "CUDA_ENABLE_USER_TRIGGERED_COREDUMP", "CUDA_COREDUMP_FILE",
        "CUDA_COREDUMP_PIPE", "CUDA_COREDUMP_GENERATION_FLAGS", "CUDA_INJECTION64_PATH"}) {
    if (is_set(name)) return name;
  }
  return nullptr;
}

void give_up(const char* why) {
  say("GPU faults of process %d will not be caught: %s; --on-fault off silences this.", getpid(), why);
  policy = OnFault::kUnavailable;
}

// Its clients share one context, which must not be stopped for one of them.
bool is_mps_running() {
  std::array<char, PATH_MAX> path{};
  const char* variable = "CUDA_MPS_PIPE_DIRECTORY";
  std::snprintf(path.data(), path.size(), "%s/control", is_set(variable) ? std::getenv(variable) : "/tmp/nvidia-mps");
  return access(path.data(), F_OK) == 0;
}

// Null if nothing is missing, and the driver will wait.
const char* make_driver_wait(bool sees_waits, bool sees_channels) {
  if (is_mps_running()) return "it runs under the Multi-Process Service";
  if (!may_watch_fatal_pages()) return "without /dev/nvidia-uvm-tools, catching them could hide them from the program";
  if (!sees_channels) return "this driver offers no way to hand the program its error afterwards";
  if (!sees_waits || !redirect_driver_import("getenv", reinterpret_cast<void*>(driver_getenv)))
    return "this driver gives no sign when it waits";
  return nullptr;
}

bool watch_waits() {
  redirect_driver_import("vfprintf", reinterpret_cast<void*>(driver_vfprintf));
  return redirect_driver_import("fprintf", reinterpret_cast<void*>(driver_fprintf));
}

bool does_user_wait() {
  const char* setting = std::getenv(kWaitVariable);
  return setting != nullptr && std::strcmp(setting, "1") == 0;
}

constinit const char* obstacle = nullptr;

}  // namespace

void choose_fault_policy() {
  policy = read_setting();
  const bool sees_waits = watch_waits();
  const bool sees_channels = watch_driver_objects();
  if (const char* variable = users_own_variable(); variable != nullptr && policy != OnFault::kOff) {
    say("%s is set and takes precedence, so warpsight will not catch GPU faults of process %d.", variable, getpid());
    policy = OnFault::kUsersOwn;
  } else if (does_driver_have_debugger()) {
    policy = OnFault::kUsersOwn;  // It runs under cuda-gdb.
  } else if (policy != OnFault::kOff) {
    obstacle = make_driver_wait(sees_waits, sees_channels);
  }
  if (policy != OnFault::kHold || obstacle != nullptr) hold_time = does_user_wait() ? HoldTerms::kNoLimit : 0;
}

// An obstacle is named only now: on a machine without a GPU, cuInit fails and there is nothing to say.
void arm_fault_policy() {
  if (obstacle != nullptr) give_up(obstacle);
  if (catches_faults() && !watch_fatal_pages())
    say("/dev/nvidia-uvm-tools cannot be used, so the program may run on for a moment after a GPU fault.");
}

void leave_faults_to_program() {
  watch_driver_objects();
  if (does_user_wait()) hold_time = HoldTerms::kNoLimit;
}

// A process may learn its rank long after CUDA has started.
OnFault fault_policy() {
  const bool is_left_out = policy == OnFault::kHold && held_ranks != nullptr && !any_piece(held_ranks, ',', has_rank);
  return is_left_out ? OnFault::kReport : policy.load();
}

bool catches_faults() { return policy == OnFault::kReport || policy == OnFault::kHold; }

Milliseconds time_to_hold() { return fault_policy() == OnFault::kHold ? hold_time : 0; }

void hold_after_fault() {
  const OnFault own = fault_policy();
  const bool is_refused = own == OnFault::kHold && !are_gpus_safe_to_hold();
  if (is_refused && !is_held())
    say("not holding process %d: its GPU has a watchdog or cannot be preempted, so a display could freeze.", getpid());
  begin_fault(is_refused || own != policy ? 0 : hold_time);
  if (has_asserted.exchange(false)) expect_error(kAssertFailed);
}

}  // namespace warpsight::agent
