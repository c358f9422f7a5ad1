#pragma once

#include "agent/check/kernel_facts.h"

// Scans the floating-point memory that each launch is given, in its stream. Arguments do not say which memory is read
// and which is written, so all of it is scanned after the launch, and compared with its last scan. Memory without a
// last scan that still holds is scanned before the launch too.
namespace warpsight::agent {

DriverResult launch_and_scan(const DriverCall& call, Address stream, const KernelRequest& request,
                             const LaunchArguments& arguments);

// Both take memory that the recorder has just learnt of. They paint it as never written, since what it happens to hold
// could look like a NaN.
void watch_new_tensor(Address address);
void watch_new_block(Address address, Address stream);

// For a check that is switched on while the program runs.
void watch_recorded_memory();

void stop_watching(Address address);
void stop_watching_blocks();

// The last scan of that memory, or of all, no longer holds.
void note_unscanned_write(Address address);
void note_unscanned_work();
void note_unscanned_graph();

struct ScanCounts {
  std::uint64_t launches;
  std::uint64_t scanned_launches;
  std::uint64_t graph_launches;
};
ScanCounts scan_counts();

}  // namespace warpsight::agent
