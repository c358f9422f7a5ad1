#pragma once

#include "agent/intercept/driver.h"

// After a stop for a debugger, the driver can give a fault the general code 719 in place of its own, such as 710 for an
// assert. Every call on the context then returns that, so every call's result passes through here.
namespace warpsight::agent {

// The code that the present fault has without warpsight; kSuccess if it has none of its own.
void expect_error(DriverResult code);
void expect_error_unless_known(DriverResult code);

DriverResult translated(DriverResult result);

// A function that calls `function`, which may be any of the driver's, and has its result go through `pass_to_program`.
void* with_checked_result(void* function);

// Puts those into the import tables of code that is linked to the driver, for the calls that the agent does not export.
void extend_translation_to_linked_calls();

}  // namespace warpsight::agent
