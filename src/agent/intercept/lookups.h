#pragma once

// Puts wrappers around the driver's calls, however the program finds them: by dlsym, by cuGetProcAddress as every CUDA
// runtime does, or by linking.
namespace warpsight::agent {

// What the program is to get in place of `function`, which dlsym has found under the driver's `name`.
void* wrap_driver_function(const char* name, void* function);

}  // namespace warpsight::agent
