#pragma once

#include <sys/types.h>

#include <array>
#include <atomic>
#include <string>
#include <string_view>

// A stand-in for libcuda that serves real dumps through the Debugger API. It is loaded twice, by the program and by the
// engine, and the two share this state through a file in $STANDIN_DIR.
//
// The program's STANDIN_DUMP names the dump, and its STANDIN_SCRIPT lists any of:
//   fault            the kernel faults as in the dump; otherwise it runs until SIGUSR1
//   gated            it faults at SIGUSR1
//   exited           the wait succeeds before the driver notices the fault
//   two-gpus         the dump is served as two devices
//   watchdog         GPU 0 has one
//   stall-attach     no attach completes while the kernel runs, as with a full launch queue
//   stall-detach     no detach completes while the kernel runs
//   stall-restop     no stop but the first completes while the kernel runs
//   legacy-event     a detach makes a call turn to the old debugger, and the journal says whether it would wait
//   slow-callers     reading a lane's callers takes 8 ms
//   endless-memory   global memory that the dump lacks holds zeros, and a read of it takes 8 ms
//   slow-handshake   the steps of an attach, a stop and a resume take 100 ms each
//   stops-late       a suspend of a running GPU succeeds after 5 s and shows no warp; only another ends that state
//   never-stops      the same, but a resume ends it too, the first two times
//   fail-initialize, fail-suspend, fail-list   that call fails
//   assert           the fault is one whose code is 710 alone, and 719 after a stop for a debugger
//   prints           the driver prints that assertion
//   only-prints      the same, and it goes no further
//   misses-fault     the preemption at the fault never completes, and the driver goes no further
//   preempts         a preemption completes as each wait begins
//   false-alarm      one begins then and never completes, with no fault
//   copy-fault       the driver does not wait at the fault
//   no-channels      the kernel driver refuses to stop a channel
//   watches-channels the journal also has each time that a channel is disabled or enabled
//   dies-in-suspend  the first engine is killed as the channels are disabled for it
//   maxwell          the kernel driver's objects are those of a GPU that cannot preempt a kernel
//   slow-init        cuInit does not return
//   real-memory      allocations are of the host's memory: see memory_side.cpp
//   large-gpu        that memory is 8 GiB
//   drops-event      an attach does not announce the context
//   loses-context    the context is gone after the first resume
namespace standin {

struct SharedState {
  pid_t pid;
  std::array<char, 4096> dump;
  std::array<char, 256> script;
  std::atomic<bool> is_signalled;
  std::atomic<bool> is_attached;
  std::atomic<bool> is_faulted;
  std::atomic<bool> is_swallowed;
  std::atomic<bool> has_stop_event;
  std::atomic<bool> has_load_event;
  std::atomic<bool> awaits_acknowledgement;
  std::atomic<std::uint32_t> suspended;

  bool has(std::string_view word) const;
  std::uint32_t device_count() const { return has("two-gpus") ? 2 : 1; }

  void linger_if_slow() const;

  // Appends a line to $STANDIN_DIR/PID.journal, for tests to read.
  void record(const std::string& event) const;
};

void call_tool(std::uint32_t domain, std::uint32_t id);

// In the program, once it has called cuInit.
SharedState& program_state();

// True while work that was launched in that stream has not finished.
bool is_hung(std::uintptr_t stream);

int wait_for_hung_kernels();

using KernelBody = void (*)(void** arguments, unsigned columns, unsigned rows);

// One of the checks' kernels, or null for any other name.
void* checks_kernel(std::string_view name);

std::string state_path(std::string_view role, pid_t pid);
SharedState& map_state(const std::string& path);

}  // namespace standin
