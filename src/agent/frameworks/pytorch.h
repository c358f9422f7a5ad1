#pragma once

// Tells the recorder of each tensor that PyTorch's own GPU allocator gives out or takes back.
namespace warpsight::agent {

// Does nothing until PyTorch is loaded, or a second time.
void hook_pytorch();

}  // namespace warpsight::agent
