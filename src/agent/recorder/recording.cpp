#include "agent/recorder/recording.h"

#include <cstdlib>
#include <string_view>

#include "agent/attach/engine_session.h"
#include "agent/check/options.h"
#include "agent/check/replaced_calls.h"
#include "agent/frameworks/nccl.h"
#include "agent/frameworks/nvrtc.h"
#include "agent/frameworks/pytorch.h"
#include "agent/lifecycle.h"
#include "agent/protocol/environment.h"
#include "agent/recorder/graphs.h"
#include "agent/recorder/hang_watch.h"
#include "agent/recorder/kernels.h"
#include "agent/recorder/pacing.h"
#include "agent/recorder/streams.h"
#include "agent/stacks/python_stack.h"

namespace warpsight::agent {
namespace {

using protocol::Recording;

constinit std::atomic<Recording> state = Recording::kLoadedLate;
constinit std::atomic<bool> is_following = false;

// Those tools would count and report the agent's own driver calls as the program's.
bool is_under_tool() {
  return is_set("NV_SANITIZER_INJECTION_PORT_BASE") || is_set("NV_NSIGHT_INJECTION_PORT_BASE") ||
         (does_driver_have_debugger() && !has_engine());
}

std::string_view setting() { return is_set(protocol::kRecordVariable) ? std::getenv(protocol::kRecordVariable) : "on"; }

}  // namespace

void start_following_work(bool is_loaded_late) {
  find_python();
  start_noting_threads(note_thread_ended);
  if (is_loaded_late) return;
  if (is_under_tool()) {
    state = Recording::kUnderTool;
    return;
  }
  find_kernel_functions();
  find_graph_functions();
  if (setting() != "on" && setting() != "off") say("%s must be on or off; using on.", protocol::kRecordVariable);
  state = may_record() ? Recording::kOn : Recording::kOff;
  const bool needs_every_launch = start_hang_watch();
  choose_pacing();
  prepare_streams(needs_every_launch ? Detail::kEveryLaunch : is_recording() ? Detail::kRecorder : Detail::kPacing);
  is_following = true;
  if (!is_recording()) return;
  hook_pytorch();
  hook_nvrtc_imports();
  hook_nccl_imports();
}

void hook_late_libraries() {
  hook_pytorch();
  hook_nccl_imports();
  if (is_checking(protocol::kCheckMemory)) replace_linked_calls();
}

void stop_following_work_after_fork() {
  is_following = false;
  state = Recording::kLoadedLate;
}

bool is_following_work() { return is_following; }
bool is_recording() { return state == Recording::kOn; }
bool may_record() { return !is_switched_off() && setting() != "off"; }

Recording recording() { return state; }

}  // namespace warpsight::agent
