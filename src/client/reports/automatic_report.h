#pragma once

#include <sys/types.h>

#include "core/report/report.h"

// The reports that the agent starts, with the program's standard error. The program waits for them, so each step is
// bounded, and none that fails stops the next.
namespace warpsight {

struct Audience {
  bool has_colour = false;
  std::function<void(const Report&)> announce;  // To the monitor.
};

void report_fault_for_agent(pid_t pid, const Audience& audience);
void report_hang_for_agent(pid_t pid, const Audience& audience);
void report_finding_for_agent(pid_t pid, const Audience& audience);

// For the watch that is on by default. It saves what it finds, and prints at most one line.
void save_stall_for_agent(pid_t pid, bool is_quiet);

}  // namespace warpsight
