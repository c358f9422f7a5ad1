#pragma once

#include "agent/check/painting.h"

// The start of the checks, and their end: the last look at the heap, leaks, the closing line and the exit status.
namespace warpsight::agent {

// After the recorder has started.
void start_checks();

// For a debugger. False if the recorder does not run.
bool start_nan_check();

// Before that context is destroyed, or with 0 before the program exits or when Python asks.
constexpr const char* kOnRequest = "warpsight.check_now";
void take_last_look(Address context, Occasion occasion);
void check_before_exit();

// It has been destroyed, but the recorder still has its blocks. Judging is paused.
void forget_checks_of(Address context);

void stop_checks_after_fork();

}  // namespace warpsight::agent
