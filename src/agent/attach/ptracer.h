#pragma once

#include <sys/types.h>

// Under Yama's ptrace_scope 1, a process names the one that has rights over it. There is one such name, which the
// program may need itself: Open MPI gives its peers theirs so. The kernel does not tell it, so the agent wraps prctl.
namespace warpsight::agent {

// Only for an engine that has found itself without rights.
void name_as_ptracer(pid_t engine);

// Puts the program's own choice back, if an engine was named.
void restore_ptracer();

}  // namespace warpsight::agent
