#pragma once

#include <cstdint>

#include "agent/protocol/messages.h"

// The kernel driver's queue of fatal GPU page faults, in our own memory. It is written before the faulting kernel can
// complete, so it is the one sign of such a fault that always comes in time, and it costs one load to check.
namespace warpsight::agent {

// Before cuInit, which may yet make the device: false if it is plain that it cannot be used.
bool may_watch_fatal_pages();

// False if /dev/nvidia-uvm-tools cannot be used. Calling it again does no harm.
bool watch_fatal_pages();

std::uint32_t fatal_page_count();

// Those so far belong to a context that is gone.
void forget_fatal_pages();

void describe_fatal_pages(protocol::Status& status);
void forget_fatal_pages_after_fork();

}  // namespace warpsight::agent
