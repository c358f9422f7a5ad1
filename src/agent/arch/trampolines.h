#pragma once

#include <array>
#include <atomic>

// The agent's functions that must be written in assembly, because they pass on a call without knowing or touching it.
namespace warpsight::agent {

// These two numbers stand in the assembly too.
constexpr std::size_t kThunks = 2048;
constexpr std::size_t kThunkSize = 16;

// NOLINTBEGIN(modernize-avoid-c-arrays,bugprone-dynamic-static-initializers)
extern "C" {
// Thunk N calls target N, and has a result other than 0 go through warpsight_pass_to_program.
extern constinit std::array<std::atomic<void*>, kThunks> warpsight_thunk_targets;
[[gnu::visibility("hidden")]] extern char warpsight_thunks[];

// The agent's dlsym, under a name that no other library can take. It jumps to what warpsight_choose_dlsym returns.
[[gnu::visibility("hidden")]] void* warpsight_own_dlsym(void*, const char*);
}
// NOLINTEND(modernize-avoid-c-arrays,bugprone-dynamic-static-initializers)

}  // namespace warpsight::agent
