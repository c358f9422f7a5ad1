#pragma once

#include "agent/check/device/jobs.h"
#include "agent/intercept/driver_call.h"

// The checks' kernels, as they are loaded in each context.
namespace warpsight::agent {

struct Instruments {
  Address context;
  int device;
  Address stream;  // Our own, which waits for no other.
  Address paint_kernel;
  Address batch_paint_kernel;
  Address scan_kernel;
  device::Outcome* outcomes;
};

// Loads them at the first call, which must not come during a capture. Null if they cannot be loaded.
const Instruments* instruments_of(Address context);
void forget_instruments(Address context);

// Makes a context the thread's current one while it lives.
class InContext {
 public:
  explicit InContext(Address context);
  InContext(const InContext&) = delete;
  InContext& operator=(const InContext&) = delete;
  ~InContext();

 private:
  bool has_pushed_;
};

// Both choose each row's `blocks`, and are paced as the program's work is. A ticket whose kernel cannot be launched
// gets an empty tally.
void launch_paint(const Instruments& instruments, Address stream, std::span<const device::PaintedMemory> memory);
void launch_scan(const Instruments& instruments, Address stream, std::span<const device::ScannedMemory> memory);

// Waits for all the work of that context, or with 0 of each that has instruments. False if it has not finished in time.
bool await_contexts(Address context, Milliseconds timeout);

// Waits for what has been launched in our own stream.
DriverResult await_own_stream(const Instruments& instruments);

}  // namespace warpsight::agent
