#pragma once

#include "agent/intercept/loaded_object.h"

// Guards PyTorch's tensors. PyTorch still takes a block of its pool for each, the tensor's twin, so its statistics and
// its limits are what they are without a check. The tensor then gets guarded memory in place of the twin's.
namespace warpsight::agent {

// It says so if this PyTorch's allocator is not one that it knows.
void hook_pytorch_allocator(const LoadedObject& libc10_cuda);

// True while the calling thread is in PyTorch's allocator, whose own blocks need no guard.
bool is_pytorch_growing_its_pool();

}  // namespace warpsight::agent
