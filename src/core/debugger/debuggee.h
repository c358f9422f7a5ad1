#pragma once

#include <map>

#include "core/analysis/code_map.h"
#include "core/debugger/triton_names.h"
#include "core/model/control.h"

namespace warpsight {

// Names a thread for as long as it lives, wherever the GPU keeps it.
struct ThreadId {
  DeviceId device{};
  GridId grid{};
  Dim3 block;
  Dim3 thread;

  auto operator<=>(const ThreadId&) const = default;
};

// A thread as the stopped GPU has it. Any move makes it void.
struct Thread {
  const Device* device = nullptr;
  const Warp* warp = nullptr;
  std::uint32_t lane = 0;

  // The first of the warp's active lanes.
  static Thread leading(const Device& device, const Warp& warp) {
    return {&device, &warp, first_lane(warp.active != 0 ? warp.active : warp.valid)};
  }

  Thread in_lane(std::uint32_t other) const { return {device, warp, other}; }
  const Grid* grid() const { return device->grid(warp->grid); }
  LaneRef ref() const { return {warp->ref, lane}; }
  CodeAddress pc() const { return warp->pcs[lane]; }
  bool is_active() const { return (warp->active & lane_bit(lane)) != 0; }
  ThreadId id() const;
};

// "(1,0,0)"
std::string text_of(Dim3 index);
// "block (1,0,0), thread (3,0,0)"
std::string text_of(const ThreadId& id);

// As a depth of inlining, it matches no scope: the frame has no variables.
constexpr std::size_t kReturnedFrame = 1000;

struct StackFrame {
  Frame source;
  CodeAddress pc{};          // In a caller, the return address.
  std::size_t physical = 0;  // How many real calls are inside it.
  std::size_t inlined = 0;   // How many inlined ones, at its instruction.
};

// A stopped process or a dump, in terms of threads.
class Debuggee {
 public:
  // `control` is null for a dump.
  Debuggee(Inspect& target, Control* control) : target_(target), control_(control), code_(target) {}

  Inspect& target() { return target_; }
  CodeMap& code() { return code_; }
  bool is_live() const { return control_ != nullptr; }
  // Fails for a dump. Whatever was read before is read again after.
  Control& control();

  // The leading thread of each, in launch order.
  std::vector<Thread> warps();
  std::vector<Thread> warps_of_block(const Thread& member);
  std::optional<Thread> find(const ThreadId& id);
  bool has_fault();

  CodePlace locate(const Thread& thread, CodeAddress address) {
    return code_.locate(thread.device->id, thread.grid(), address);
  }
  CallChain callers(const Thread& thread);
  std::vector<StackFrame> stack(const Thread& thread);
  // A warp runs on after its fault. The stack of this thread starts at the fault all the same.
  void set_culprit(const ThreadId& id) { culprit_ = id; }
  // The instruction that faulted, for the culprit's frame that stands at `instruction` in the same function.
  std::optional<CodeAddress> fault_in_frame(const Thread& thread, CodeAddress instruction);
  std::optional<std::uint32_t> read_register(const Thread& thread, Register wanted);
  std::optional<Bytes> read_memory(const Thread& thread, MemoryRange range);
  // See source_constants.h. Only a file that has the size which it had at the build is believed.
  std::optional<std::string> constant_in(const SourceFile& file, std::string_view name);
  // Null for any other code.
  const TritonNames* triton_names(const CodePlace& place);

 private:
  void cache_for(const Thread& thread);
  bool has_run_on(const Thread& thread) const;

  Inspect& target_;
  Control* control_;
  CodeMap code_;
  std::optional<ThreadId> culprit_;
  std::optional<WarpRef> cached_warp_;
  std::map<Register, std::optional<RegisterColumn>> columns_;
  std::map<std::tuple<Space, std::uint64_t, std::uint32_t>, std::optional<Bytes>> common_memory_;
  std::map<std::pair<const SourceFile*, std::string>, std::optional<std::string>> constants_;
  std::map<const Function*, TritonNames> triton_names_;
};

}  // namespace warpsight
