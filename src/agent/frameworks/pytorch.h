#pragma once

#include "agent/support/memory.h"

// Tells the recorder of each tensor that PyTorch's own GPU allocator gives out or takes back.
namespace warpsight::agent {

// Does nothing until PyTorch is loaded, or a second time.
void hook_pytorch();
bool has_pytorch();

// c10::cuda::CUDAStream, which is passed in registers.
struct TorchStream {
  std::uint64_t device;
  std::int64_t id;
};
Address stream_handle_of(TorchStream stream);

// The tensor that the thread is making.
struct Making {
  bool is_awaited;  // The next block is for it.
  Address block;    // The last that this thread was given.
  // An operator such as arange makes a tensor of no elements, and then resizes it.
  Address still_empty;
  std::int8_t its_type;
  std::int8_t device;  // Of `block`.
};
[[gnu::tls_model("initial-exec")]] inline constinit thread_local Making making{};

// A thread that is served from PyTorch's pool may have no context yet, as autograd's has none at first.
Address context_of_new_tensor();

}  // namespace warpsight::agent
