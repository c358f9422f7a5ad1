#pragma once

#include "agent/intercept/driver_call.h"
#include "agent/intercept/wrapped_calls.h"
#include "agent/recorder/streams.h"

namespace warpsight::agent {

// As CUlaunchConfig starts.
struct LaunchConfig {
  std::array<std::uint32_t, 3> grid;
  std::array<std::uint32_t, 3> block;
  std::uint32_t shared_bytes;
  Address stream;
};

constexpr Address named_stream(Address handle, Variant variant) {
  return handle != 0 ? handle : variant.is_per_thread ? kPerThreadStream : kLegacyStream;
}

// Makes a call that queues, awaits or prepares GPU work, and tells the recorder and the streams of it.
DriverResult follow_call(const DriverCall& call, Variant variant);

// The same for a launch, by the shortest way.
DriverResult follow_launch(Variant variant, void* function, const DriverCall::Arguments& arguments, Address frame);

}  // namespace warpsight::agent
