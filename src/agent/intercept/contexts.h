#pragma once

#include "agent/intercept/driver.h"
#include "agent/protocol/messages.h"
#include "agent/support/system.h"

// The contexts that the program has made, and so the GPUs that it uses.
namespace warpsight::agent {

void remember_context(void* context, int device);
void remember_primary_context(void* context, int device);
void remember_current_context(void* context);
void forget_context(void* context);

// Null unless the program has made exactly one so far, which saves asking the driver for the current one.
void* only_context();
void note_unseen_context();

// Null if the program has not retained it.
void* primary_context_of(int device);

// False if a GPU in use has a watchdog or cannot be preempted: stopping it for long could freeze a display.
bool are_gpus_safe_to_hold();

// The lasting error of any context, or kSuccess. Another thread asks, in case the driver blocks.
DriverResult find_context_error(Milliseconds timeout);

// Held while a context is destroyed, so that that thread never uses one that is gone.
Mutex& context_lifetimes();

void describe_gpus(protocol::Status& status);
void forget_contexts_after_fork();

}  // namespace warpsight::agent
