#pragma once

namespace warpsight::agent {

bool is_switched_off();

// True from the first cuInit that succeeds.
bool is_active();

// Around every cuInit.
void before_cuda_starts();
void after_cuda_started();
void after_cuda_failed_to_start();

// In place of those two, for an agent that was injected.
void start_in_running_program();

}  // namespace warpsight::agent
