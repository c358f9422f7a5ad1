#pragma once

// Catches a fault through the driver's dump. The dump goes to a file in memory, and its last write is reported as
// failed: the driver then neither aborts nor swallows the fault, and the program gets its usual CUDA error.
namespace warpsight::agent {

bool arm_dump();

// The driver loads the library that writes dumps only at the fault.
void on_tool_library_loaded(void* library);

// The error comes after the dump. If it comes before the dump has begun, the driver has silently given that up.
void on_error_delivered();

// True from the first sign of a dump until the program's context has its error.
bool is_dumping();

void forget_dump();

}  // namespace warpsight::agent
