#pragma once

// Drivers 575 and 580 still contain the debugger that came before libcudadebugger. As a detach ends, a call such as
// cuCtxPushCurrent can find that there is a debugger, and that it is not libcudadebugger. It then waits 30 s for the
// old one's socket, with a lock held. The agent cannot hold back every such call, so it ends that wait instead.
namespace warpsight::agent {

// Only once libcudadebugger is in use, as the old debugger will then never come.
void skip_waits_for_legacy_backend();

}  // namespace warpsight::agent
