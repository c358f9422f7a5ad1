#pragma once

#include "agent/intercept/loaded_object.h"
#include "agent/protocol/host_records.h"

// PyTorch runs the backward pass on threads of its own, whose stacks have nothing of the user's. This finds the call
// that started the pass, and the forward line for which each of its nodes stands.
namespace warpsight::agent {

// All 0 outside the backward pass.
[[gnu::tls_model("initial-exec")]] inline constinit thread_local protocol::AutogradNode current_autograd_node{};

// Under Python only its frames, or those of the backward call. `frame` is that of the hook that was called.
protocol::RecordId store_users_stack(Address frame);

void hook_autograd(const std::optional<LoadedObject>& libtorch_cpu);
// The calling thread is making a tensor there.
void note_forward_stack(protocol::RecordId stack);

}  // namespace warpsight::agent
