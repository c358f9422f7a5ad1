#pragma once

// Starts the warpsight command that is installed beside the agent.
namespace warpsight::agent {

void find_helper();

// For an injected agent, which may have no file to be beside.
void use_helper(const char* path);

// `warpsight engine PID`, to resume and detach after an engine has died.
void start_recovery_engine();

// `warpsight fault-report PID`. Returns our end of a link that it closes when it is done, or -1.
int start_fault_report();

// `warpsight hang-report PID`, likewise.
int start_hang_report();
int start_stall_report(bool is_quiet);
int start_check_report();

// Waits until the report has closed its end, but not for ever, and closes ours.
void await_report(int link);

}  // namespace warpsight::agent
