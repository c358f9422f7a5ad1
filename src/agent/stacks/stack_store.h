#pragma once

#include <string_view>

#include "agent/intercept/driver_call.h"
#include "agent/recorder/record_file.h"

// Keeps each distinct stack and name once, in a fixed space from which the oldest are dropped.
namespace warpsight::agent {

// Under Python a launch's native frames only need to reach out of the CUDA libraries.
constexpr std::size_t kNativeFramesUnderPython = 8;

// Where the return addresses of an earlier stack lay. Each fixes the size of its frame and so the place of the next,
// so finding the same ones there again proves the stack the same, without a walk.
struct StackShape {
  std::uint64_t key = 0;
  std::array<std::uint16_t, kNativeFramesUnderPython> words{};  // Above the wrapper's frame.
};

// The stack of the calling thread, from where it called the driver.
protocol::RecordId store_stack(const DriverCall& call);
protocol::RecordId store_launch_stack(const DriverCall& call, StackShape& likely);

// For a caller outside the driver: its Python frames, or 0 if it has none.
protocol::RecordId store_python_stack();
// Its native frames as well, from a frame of ours that keeps a frame pointer.
protocol::RecordId store_stack_above(Address frame);
protocol::RecordId store_text(std::string_view text);

// False once it is time to store the thing again, because it will be dropped soon.
bool is_fresh(protocol::RecordId id);

void write_stack_store(RecordFile& file);

}  // namespace warpsight::agent
