#include "agent/fault_policy.h"

#include <unistd.h>

#include <atomic>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>

#include "agent/choices.h"
#include "agent/contexts.h"
#include "agent/driver.h"
#include "agent/dump_route.h"
#include "agent/fatal_pages.h"
#include "agent/hold.h"
#include "agent/imports.h"
#include "agent/system.h"
#include "protocol/environment.h"

namespace warpsight::agent {
namespace {

using protocol::OnFault;

constexpr const char* kWaitVariable = "CUDA_DEVICE_WAITS_ON_EXCEPTION";

constinit std::atomic<OnFault> policy = OnFault::kOff;
constinit Milliseconds hold_time = 0;

// Answering the driver directly keeps the variable out of the environment, where a child without the agent would
// inherit it and wait for ever.
char* driver_getenv(const char* name) {
  static constinit std::array<char, 2> on{"1"};
  return std::strcmp(name, kWaitVariable) == 0 ? on.data() : std::getenv(name);
}

// The only sign that the driver waits at a fault is its message.
int driver_fprintf(FILE* stream, const char* format, ...) {  // NOLINT(modernize-avoid-variadic-functions)
  std::array<char, 1024> text{};
  va_list arguments;
  va_start(arguments, format);
  if (stream == stderr) std::vsnprintf(text.data(), text.size(), format, arguments);
  va_end(arguments);
  const bool is_waiting =
      std::strstr(format, kWaitVariable) != nullptr && std::strstr(format, "device error") != nullptr;
  if (is_waiting) hold_after_fault();
  // Both messages speak of settings that the user never made.
  const bool is_about_ours =
      is_waiting ? policy == OnFault::kHold
                 : policy == OnFault::kOffSinceAttach && std::strstr(text.data(), "Disabling coredump") != nullptr;
  if (is_about_ours) return 0;
  va_start(arguments, format);
  const int written = std::vfprintf(stream, format, arguments);
  va_end(arguments);
  return written;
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
    if (is_set(protocol::kHoldRanksVariable) && !any_piece(std::getenv(protocol::kHoldRanksVariable), ',', has_rank))
      return OnFault::kReport;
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
  say("GPU faults of process %d will not be caught: %s.", getpid(), why);
  policy = OnFault::kUnavailable;
}

}  // namespace

void choose_fault_policy() {
  policy = read_setting();
  const bool sees_waits = redirect_import(driver_library(), "fprintf", reinterpret_cast<void*>(driver_fprintf));
  const char* wait_setting = std::getenv(kWaitVariable);
  const bool user_waits = wait_setting != nullptr && std::strcmp(wait_setting, "1") == 0;
  if (const char* variable = users_own_variable(); variable != nullptr && policy != OnFault::kOff) {
    say("%s is set and takes precedence, so warpsight will not catch GPU faults of process %d.", variable, getpid());
    policy = OnFault::kUsersOwn;
  } else if (read_driver_variable("cudbgIpcFlag") != 0) {
    policy = OnFault::kUsersOwn;  // It runs under cuda-gdb.
  } else if (policy == OnFault::kHold &&
             (!sees_waits || !redirect_import(driver_library(), "getenv", reinterpret_cast<void*>(driver_getenv)))) {
    give_up("this driver gives no sign when it waits");
  }
  if (policy != OnFault::kHold) hold_time = user_waits ? kNoLimit : 0;
}

void arm_fault_policy() {
  if (policy != OnFault::kReport && policy != OnFault::kHold) return;
  const bool is_guarded = watch_fatal_pages();
  if (policy == OnFault::kHold) {
    if (!is_guarded)
      say("/dev/nvidia-uvm-tools cannot be used, so the program may run on for a moment after a GPU fault.");
  } else if (!is_guarded) {
    give_up(
        "without /dev/nvidia-uvm-tools, catching them could hide them from the program; --on-fault off silences this");
  } else if (!arm_dump()) {
    give_up("the driver refuses to write dumps; --on-fault off silences this");
  }
}

void leave_faults_to_program() {
  const char* wait_setting = std::getenv(kWaitVariable);
  if (wait_setting != nullptr && std::strcmp(wait_setting, "1") == 0) hold_time = kNoLimit;
}

OnFault fault_policy() { return policy; }

void note_attach() {
  if (policy == OnFault::kReport) policy = OnFault::kOffSinceAttach;
  watch_fatal_pages();
}

void hold_after_fault() {
  const bool is_refused = policy == OnFault::kHold && !are_gpus_safe_to_hold();
  if (is_refused && !is_held())
    say("not holding process %d: its GPU has a watchdog or cannot be preempted, so a display could freeze.", getpid());
  begin_hold(is_refused ? 0 : hold_time);
}

}  // namespace warpsight::agent
