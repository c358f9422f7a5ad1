#pragma once

// Stands between a program and a shared NCCL library, and tells the ledger of each call. NCCL's profiler plugin stays
// the user's: a process can have only one, and it hears nothing of graph replays.
namespace warpsight::agent {

// It calls no function of libc.
bool is_nccl_name(const char* name);

// For a program that has looked up that function. Any that the ledger does not need comes back as it is.
void* wrap_nccl(const char* name, void* function);
// For the libraries that are linked with NCCL.
void hook_nccl_imports();

}  // namespace warpsight::agent
