#pragma once

#include "agent/intercept/wrapped_calls.h"
#include "agent/recorder/kernels.h"

// Stands between the program's calls and the recorder while a check is on.
namespace warpsight::agent {

// Makes the call as it is made without a check.
using PlainCall = DriverResult (*)(const DriverCall&, Variant);

DriverResult make_checked_call(const DriverCall& call, Variant variant, PlainCall plain);

// `packed` is the launch's `extra`, which holds its arguments if it has no others.
DriverResult make_checked_launch(const DriverCall& call, Address stream, const KernelRequest& request, Address packed);

// For a call that the driver has refused for want of `size` bytes. True if it is worth another try.
bool give_up_guards_for(DriverResult result, std::uint64_t size);

}  // namespace warpsight::agent
