#pragma once

#include <cstdint>

#include "agent/intercept/loaded_object.h"

namespace warpsight::agent {

// CUresult.
using DriverResult = int;
constexpr DriverResult kSuccess = 0;
constexpr DriverResult kNoDevice = 100;
constexpr DriverResult kNotFound = 500;
constexpr DriverResult kNotReady = 600;

// The codes that end a context: those of a kernel's exception, and of failing memory, links and watchdogs.
constexpr bool is_lasting_error(DriverResult result) {
  return result == 214 || result == 220 || result == 226 || result == 700 || result == 702 || result == 710 ||
         (result >= 714 && result <= 719) || result == 721 || result == 911;
}

using Dlsym = void* (*)(void*, const char*);

// A program that uses musl loads the agent too, if it inherits the environment, and musl has no dlvsym.
[[gnu::weak]] void* optional_dlvsym(void* handle, const char* name, const char* version) asm("dlvsym");

// libc's dlsym, which ours hides.
Dlsym real_dlsym();

bool is_driver_file(const char* path);
bool is_debugger_file(const char* path);

// Loads libcuda if need be; null without one.
void* driver_library();

std::optional<LoadedObject> driver_object();

// Makes libcuda, and no other library, call `replacement` for that function of libc. False if it never calls it.
bool redirect_driver_import(const char* name, void* replacement);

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

// It may be our engine, or cuda-gdb.
bool does_driver_have_debugger();

// True once a debugger can attach. After its first call it takes no lock, not even the loader's.
bool is_driver_ready();

// The lasting error of the calling thread's context, or kSuccess. It does not wait for the GPU.
DriverResult context_error();

}  // namespace warpsight::agent
