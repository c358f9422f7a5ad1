#pragma once

#include "agent/intercept/driver_call.h"

// The driver gives no IPC handle for mapped memory. So a guarded block gets a handle of our own, with which the agent
// of another process asks this one for the pages.
namespace warpsight::agent {

// CUipcMemHandle, which is passed by value.
struct IpcHandle {
  std::array<char, 64> bytes;
};

// In place of cuIpcGetMemHandle, cuIpcOpenMemHandle and cuIpcCloseMemHandle.
DriverResult get_ipc_handle(IpcHandle* handle, Address address);
DriverResult open_ipc_handle(Address* address, IpcHandle handle, unsigned flags);
DriverResult close_ipc_handle(Address address);

// If this is set, the thread's next handle is for that block, whatever it is asked for, and this is cleared.
[[gnu::tls_model("initial-exec")]] inline constinit thread_local Address block_to_share = 0;

// Answers kShareBlock.
void send_shared_block(int connection, std::uint64_t number);

void stop_sharing(Address address);
void forget_sharing_after_fork();

}  // namespace warpsight::agent
