#pragma once

#include "agent/intercept/driver_call.h"

// The driver loads a kernel at its first use. If a debugger detaches in the middle of that, the loading thread can be
// left waiting for ever, with a lock that every later attach needs. So before a detach, the calls that may load code
// are let finish, and new ones wait until it is over.
namespace warpsight::agent {

// Lives while a thread is in such a call. Making it waits while the gate is closed.
class GatedCall {
 public:
  GatedCall(CallingThread* thread, Milliseconds call_start);
  GatedCall(const GatedCall&) = delete;
  GatedCall& operator=(const GatedCall&) = delete;
  ~GatedCall();

 private:
  CallingThread* thread_;
};

void note_attach_began();

// Calls that began before the agent was injected cannot be counted, so the next drain gives them some time.
void note_unseen_calls();

// True once the calls have drained. It may be asked again and again.
bool close_call_gate();
void open_call_gate();

}  // namespace warpsight::agent
