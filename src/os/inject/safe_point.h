#pragma once

#include <sys/user.h>

#include "os/process/address_space.h"

// Decides whether a thread holds no lock of the loader, malloc or the driver. Whatever cannot be shown safe is not.
namespace warpsight {

// True if the thread sleeps in a system call that takes no notice of being interrupted. It does not touch the thread.
bool sleeps_undisturbably(pid_t pid, pid_t thread);

// Null if the stopped thread is at a safe point; else it completes "the thread ...".
std::optional<std::string> why_unsafe(AddressSpace& space, const user_regs_struct& registers);

}  // namespace warpsight
