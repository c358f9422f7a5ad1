#include "core/debugger/debuggee.h"

#include <algorithm>
#include <utility>

#include "base/failure.h"
#include "core/analysis/source_text.h"
#include "core/debugger/source_constants.h"
#include "core/model/fault_kind.h"

namespace warpsight {

ThreadId Thread::id() const {
  const Grid* launch = grid();
  return {device->id, warp->grid, warp->block_idx,
          thread_after(warp->first_thread, lane, launch != nullptr ? launch->block_dim : Dim3{})};
}

std::string text_of(Dim3 index) { return std::format("({},{},{})", index.x, index.y, index.z); }
std::string text_of(const ThreadId& id) {
  return std::format("block {}, thread {}", text_of(id.block), text_of(id.thread));
}

Control& Debuggee::control() {
  if (control_ == nullptr) fail("this is a dump, which can only be read");
  cached_warp_.reset();
  return *control_;
}

std::vector<Thread> Debuggee::warps() {
  std::vector<Thread> all;
  for (const Device& device : target_.devices()) {
    for (const Warp& warp : device.warps) all.push_back(Thread::leading(device, warp));
  }
  std::ranges::sort(all, {}, [](const Thread& one) {
    const Dim3 block = one.warp->block_idx;
    const Dim3 thread = one.warp->first_thread;
    return std::array<std::uint64_t, 8>{
        raw(one.device->id), raw(one.warp->grid), block.z, block.y, block.x, thread.z, thread.y, thread.x};
  });
  return all;
}

std::vector<Thread> Debuggee::warps_of_block(const Thread& member) {
  std::vector<Thread> mates;
  for (const Warp& warp : member.device->warps) {
    if (warp.grid == member.warp->grid && warp.block_idx == member.warp->block_idx)
      mates.push_back(Thread::leading(*member.device, warp));
  }
  return mates;
}

std::optional<Thread> Debuggee::find(const ThreadId& id) {
  for (const Device& device : target_.devices()) {
    for (const Warp& warp : device.warps) {
      if (device.id != id.device || warp.grid != id.grid || warp.block_idx != id.block) continue;
      for (const std::uint32_t lane : SetBits(warp.valid)) {
        if (const Thread thread{&device, &warp, lane}; thread.id() == id) return thread;
      }
    }
  }
  return std::nullopt;
}

bool Debuggee::has_fault() { return std::ranges::any_of(target_.devices(), &Device::has_fault); }

CallChain Debuggee::callers(const Thread& thread) {
  if (const CodePlace place = locate(thread, thread.pc()); place && place.function->is_kernel) return {};
  const LaneRef lane = thread.ref();
  return target_.callers({&lane, 1}).front().value_or(CallChain());
}

bool Debuggee::has_run_on(const Thread& thread) const {
  const Warp& warp = *thread.warp;
  return warp.error_pc != kNoAddress && warp.has_fault() && stopped_after_their_fault(warp) == 0 &&
         thread.id() == culprit_;
}

std::optional<CodeAddress> Debuggee::fault_in_frame(const Thread& thread, CodeAddress instruction) {
  const CodePlace fault = has_run_on(thread) ? locate(thread, thread.warp->error_pc) : CodePlace();
  return fault && fault.function == locate(thread, instruction).function ? std::optional(thread.warp->error_pc)
                                                                         : std::nullopt;
}

std::vector<StackFrame> Debuggee::stack(const Thread& thread) {
  CallChain addresses = callers(thread);
  addresses.insert(addresses.begin(), thread.pc());
  std::vector<StackFrame> frames;
  bool shows_fault = false;
  for (std::size_t physical = 0; physical < addresses.size(); physical++) {
    const CodeAddress pc = addresses[physical];
    // A thread that has asserted or trapped rests on the instruction after, as a caller does.
    const bool is_past = physical > 0 || (stopped_after_their_fault(*thread.warp) & lane_bit(thread.lane)) != 0;
    const CodeAddress instruction = is_past ? call_before(pc) : pc;
    const std::optional<CodeAddress> fault = shows_fault ? std::nullopt : fault_in_frame(thread, instruction);
    if (fault) frames.clear();  // It has called those since.
    shows_fault |= fault.has_value();
    std::size_t inlined = 0;
    for (Frame& frame : code_.frames(thread.device->id, thread.grid(), fault.value_or(instruction), {}))
      frames.push_back({std::move(frame), pc, physical, inlined++});
  }
  if (shows_fault || !has_run_on(thread) || !locate(thread, thread.warp->error_pc)) return frames;
  auto place = frames.begin();
  for (Frame& frame : code_.frames(thread.device->id, thread.grid(), thread.warp->error_pc, {}))
    place = frames.insert(place, {std::move(frame), thread.warp->error_pc, 0, kReturnedFrame}) + 1;
  return frames;
}

std::optional<std::string> Debuggee::constant_in(const SourceFile& file, std::string_view name) {
  const auto [known, is_new] = constants_.try_emplace({&file, std::string(name)});
  if (const auto source = is_new ? read_source(file.path) : std::nullopt; source && source->size() == file.size)
    known->second = constant_in_source(*source, name);
  return known->second;
}

const TritonNames* Debuggee::triton_names(const CodePlace& place) {
  if (!place || !place.module->is_triton() || !place.function->is_kernel) return nullptr;
  auto known = triton_names_.find(place.function);
  if (known == triton_names_.end()) {
    const std::string source = place.module->frames_at(*place.function, place.function->start).back().file.value_or("");
    const std::int32_t pid = is_live() ? target_.process().pid : 0;
    known = triton_names_.emplace(place.function, TritonNames::of(place.module->cubin(), *place.function, source, pid))
                .first;
  }
  return &known->second;
}

void Debuggee::cache_for(const Thread& thread) {
  if (std::exchange(cached_warp_, thread.warp->ref) == thread.warp->ref) return;
  columns_.clear();
  common_memory_.clear();
}

// A condition asks for the same bytes in each lane. The host can write global memory at any time, so that is not kept.
std::optional<Bytes> Debuggee::read_memory(const Thread& thread, MemoryRange range) {
  constexpr std::uint32_t kLargestKept = 64;
  if (range.size > kLargestKept || (range.space != Space::kShared && range.space != Space::kParameter))
    return target_.read(thread.ref(), range);
  cache_for(thread);
  const std::tuple key{range.space, range.address, range.size};
  auto known = common_memory_.find(key);
  if (known == common_memory_.end()) known = common_memory_.emplace(key, target_.read(thread.ref(), range)).first;
  return known->second;
}

std::optional<std::uint32_t> Debuggee::read_register(const Thread& thread, Register wanted) {
  cache_for(thread);
  auto known = columns_.find(wanted);
  if (known == columns_.end())
    known = columns_.emplace(wanted, target_.register_column(thread.warp->ref, wanted)).first;
  const std::optional<RegisterColumn>& column = known->second;
  return column ? std::optional((*column)[thread.lane]) : std::nullopt;
}

}  // namespace warpsight
