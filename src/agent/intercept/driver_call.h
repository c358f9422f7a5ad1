#pragma once

#include <sys/types.h>

#include <array>
#include <atomic>

#include "agent/intercept/driver.h"
#include "agent/recorder/launch_tally.h"
#include "agent/support/memory.h"
#include "agent/support/system.h"

namespace warpsight::agent {

// A tick of the kernel's clock is fine enough for the recorder, and a quarter of the cost.
Milliseconds coarse_now();

// What other threads may know of one that has called the driver.
struct CallingThread {
  LaunchTally tally;
  std::atomic<pid_t> id = 0;
  std::atomic<const char*> call = nullptr;  // Null between calls.
  std::atomic<Address> frame = 0;           // The wrapper's.
  std::atomic<Milliseconds> call_start = 0;
  std::atomic<std::uint32_t> calls = 0;
  std::atomic<Milliseconds> gated_since = 0;  // Not 0 while it is in a call that may load code: see call_gate.h.
  std::atomic<bool> is_paced = false;
  // The number of the stream for which it has work with a serial number, that may not have reached the driver; or 0.
  std::atomic<std::uint32_t> queueing_on = 0;
  std::uint16_t index = 0;  // Low numbers are reused first.
  OwnMemory stack{0, 0};    // All zero, so that the table of threads takes no room in the library's file.
};

// `on_end` is called on each thread that has called the driver, as it ends.
void start_noting_threads(void (*on_end)(CallingThread&));

// Null before its first call.
[[gnu::tls_model("initial-exec")]] inline constinit thread_local CallingThread* this_thread = nullptr;

// Null if it has never called the driver, or too many have.
const CallingThread* calling_thread(pid_t id);

// With a `stream_number` of 0, on any stream.
bool is_any_thread_queueing(std::uint32_t stream_number = 0, Milliseconds for_at_least = 0);

bool is_any_thread_gated_since(Milliseconds time);

// When the oldest call that is still under way began.
std::optional<Milliseconds> oldest_call_start();

std::uint64_t unbooked_launches();

// So many threads have caches of their own, which need no lock and stay in few pages.
constexpr std::size_t kThreadsWithCaches = 32;

// One call of the program to the driver. While it lives, the thread is known to be in it.
class DriverCall {
 public:
  // No wrapped function has more, and all are integers. Those that a function lacks are junk that it never reads.
  using Arguments = std::array<Address, 11>;

  DriverCall(const char* name, void* function, const Arguments& arguments, Address frame);
  DriverCall(const DriverCall&) = delete;
  DriverCall& operator=(const DriverCall&) = delete;
  ~DriverCall();

  static DriverResult forward(void* function, const Arguments& arguments);
  DriverResult forward() const;
  // For a call that only waits, which a detach must not wait for.
  DriverResult forward_ungated() const { return forward(function_, arguments_); }

  Address operator[](std::size_t index) const { return arguments_[index]; }
  // What the driver has written through an argument.
  Address output(std::size_t index) const { return load(OwnMemory(), arguments_[index]); }

  Address frame() const { return frame_; }
  Milliseconds start() const { return start_; }
  // It has waited in the agent until now, and so is not old to the driver.
  void note_delay() const { entry_ = coarse_now(); }
  pid_t thread_id() const;
  CallingThread* thread() const { return thread_; }

 private:
  void* function_;
  const Arguments& arguments_;
  Address frame_;
  Milliseconds start_;
  mutable Milliseconds entry_ = start_;
  CallingThread* thread_;
  bool is_outermost_;
};

// A driver function that the agent calls often. It is looked up once.
template <typename... Parameters>
class DriverFunction {
 public:
  explicit constexpr DriverFunction(const char* name) : name_(name) {}

  // The loader's lock may be taken here, so this comes before any lock of ours.
  void find() { function_ = reinterpret_cast<DriverResult (*)(Parameters...)>(driver_symbol(name_)); }

  DriverResult operator()(Parameters... arguments) const {
    return function_ != nullptr ? function_(arguments...) : kNotFound;
  }

 private:
  const char* name_;
  DriverResult (*function_)(Parameters...) = nullptr;
};

}  // namespace warpsight::agent
