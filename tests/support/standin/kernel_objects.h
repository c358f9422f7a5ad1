#pragma once

#include "agent/protocol/kernel_driver.h"

// How the stand-in's libcuda is known to its kernel driver. Each device's context has one channel.
namespace standin {

using warpsight::protocol::kernel_driver::Handle;

constexpr int kControlFile = -7;
constexpr Handle kClient = 0xc1d00001;

constexpr Handle channel_of(int device) { return warpsight::protocol::kernel_driver::kFirstHandle + 10 + (2 * device); }
constexpr Handle compute_object_of(int device) { return channel_of(device) + 10; }

}  // namespace standin
