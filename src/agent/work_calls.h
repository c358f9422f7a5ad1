#pragma once

#include "agent/driver_call.h"
#include "agent/wrapped_calls.h"

namespace warpsight::agent {

// Makes a call that queues, awaits or prepares GPU work, and tells the recorder and the streams of it.
DriverResult follow_call(const DriverCall& call, Variant variant);

// The same for a launch, by the shortest way.
DriverResult follow_launch(Variant variant, void* function, const DriverCall::Arguments& arguments, Address frame);

}  // namespace warpsight::agent
