#pragma once

#include <cstdint>

namespace warpsight::agent {

// CUresult.
using DriverResult = int;
constexpr DriverResult kSuccess = 0;
constexpr DriverResult kNoDriver = 303;
constexpr DriverResult kNotFound = 500;
constexpr DriverResult kNotReady = 600;

// The codes that a kernel's exception leaves on its context.
constexpr bool is_kernel_error(DriverResult result) {
  return result == 700 || result == 710 || (result >= 714 && result <= 719) || result == 721;
}

using Dlsym = void* (*)(void*, const char*);

// libc's dlsym, which ours hides.
Dlsym real_dlsym();

// Loads libcuda if need be; null without one.
void* driver_library();

// libcuda's own definition, never a wrapper; null if it has none.
void* driver_symbol(const char* name);

void log_driver_call(const char* name);

template <typename... Arguments>
DriverResult call_driver(const char* name, Arguments... arguments) {
  const auto function = reinterpret_cast<DriverResult (*)(Arguments...)>(driver_symbol(name));
  const DriverResult result = function != nullptr ? function(arguments...) : kNotFound;
  log_driver_call(name);
  return result;
}

// The driver's debugger variables. One that it lacks reads as 0.
std::uint32_t read_driver_variable(const char* name);
void write_driver_variable(const char* name, std::uint32_t value);

// True once a debugger can attach. After its first call it takes no lock, not even the loader's.
bool is_driver_ready();

// The lasting error of the calling thread's context, or kSuccess. It does not wait for the GPU.
DriverResult context_error();

}  // namespace warpsight::agent
