// Watches a place in memory, with a breakpoint on each store that could reach it.

#include <algorithm>

#include "base/text.h"
#include "core/cubin/machine_code.h"
#include "core/debugger/views.h"
#include "core/debugger/watch.h"
#include "core/render/stack_text.h"

namespace warpsight {
namespace {

// A library's module has kernels by the hundred, and each store of theirs would be a breakpoint.
constexpr std::uint64_t kMostOtherCode = 1 << 20;

Context context_of(Debuggee& debuggee, const Thread& thread) {
  const std::vector<Context> all = debuggee.target().contexts();
  const auto found = std::ranges::find(all, thread.grid()->context, &Context::id);
  return found != all.end() ? *found : Context();
}

bool is_same_block(const ThreadId& a, const ThreadId& b) {
  return a.device == b.device && a.grid == b.grid && a.block == b.block;
}

class MemoryWatch final : public Watch {
 public:
  MemoryWatch(const expr::Expression& expression, Debuggee& debuggee, KeptValues& kept, const Thread& thread,
              const Type& type, MemoryRange range)
      : Watch(expression, debuggee, kept, thread),
        type_(type),
        context_(context_of(debuggee, thread)),
        range_(context_.resolve(range)),
        kernel_(thread.grid()->entry),
        stores_(range_.space, architecture_number(thread.device->arch)) {
    if (range_.space == Space::kLocal) returns_ = debuggee.callers(thread);
    take_in(debuggee.locate(thread, kernel_).module->cubin());
  }

  std::set<CodeAddress> sites_in(ModuleSymbols& symbols) override {
    try {
      take_in(symbols.cubin());
    } catch (const Failure&) {
      covers_other_kernels_ = false;  // What they write is still found, at the next stop.
    }
    std::set<CodeAddress> sites = stores_.addresses();
    sites.insert(returns_.begin(), returns_.end());
    return sites;
  }

  std::string coverage() const override {
    const std::string place = range_.space == Space::kShared  ? "the shared memory of block " + text_of(owner_.block)
                              : range_.space == Space::kLocal ? "the local memory of " + text_of(owner_)
                                                              : std::format("global memory at {:#x}", range_.address);
    return std::format(
        "It covers {} of {}. The GPU stops briefly at each of {} in {}. Writes by {}asynchronous copies are seen at "
        "the next stop.",
        size_text(range_.size), place, counted(stores_.addresses().size(), "store"),
        covers_other_kernels_ ? "this kernel's module" : "this kernel",
        range_.space == Space::kGlobal ? "other code, the host and " : "");
  }

  std::optional<Store> store_ahead(const Thread& leader) override {
    if (leader.device->id != owner_.device) return std::nullopt;
    if (range_.space != Space::kGlobal && !is_same_block(leader.id(), owner_)) return std::nullopt;
    std::optional<Store> store = stores_.ahead_of(debuggee_, leader, context_);
    const auto is_threat = [this](const Store::Lane& lane) { return may_reach(lane, range_); };
    if (!store || std::ranges::none_of(store->lanes, is_threat)) return std::nullopt;
    const std::vector<Frame> frames =
        debuggee_.code().frames(leader.device->id, leader.grid(), leader.pc(), debuggee_.callers(leader));
    store->source = *own_frame(frames);
    return store;
  }

  std::string ending() override {
    if (range_.space == Space::kGlobal) return {};
    const std::optional<Thread> thread = viewer();
    if (!thread) return range_.space == Space::kShared ? "its block has ended" : "its thread has exited";
    // The stack grows down, so what lies below its pointer belongs to no one.
    const bool is_freed = range_.space == Space::kLocal && std::ranges::count(returns_, thread->pc()) > 0 &&
                          debuggee_.read_register(*thread, FrameRules().base) > range_.address;
    return is_freed ? "its function has returned" : "";
  }

 private:
  void take_in(const Cubin& cubin) {
    std::vector<const Function*> own;
    std::vector<const Function*> others;
    std::uint64_t other_code = 0;
    for (const Function* outer = nullptr; const Function& function : cubin.functions()) {
      if (outer != nullptr && outer->contains(function.start)) continue;
      outer = &function;
      const bool is_other = function.is_kernel && function.start != kernel_;
      (is_other ? others : own).push_back(&function);
      other_code += is_other ? function.size : 0;
    }
    covers_other_kernels_ = range_.space == Space::kGlobal && other_code <= kMostOtherCode;
    if (covers_other_kernels_) own.insert(own.end(), others.begin(), others.end());
    stores_.add(cubin, own);
  }

  // A thread that can see the memory.
  std::optional<Thread> viewer() {
    if (range_.space == Space::kLocal) return debuggee_.find(owner_);
    for (const Device& device : debuggee_.target().devices()) {
      for (const Warp& warp : device.warps) {
        if (is_same_block({device.id, warp.grid, warp.block_idx, {}}, owner_)) return Thread::leading(device, warp);
      }
    }
    return std::nullopt;
  }

  bool may_reach(const Store::Lane& lane, MemoryRange part) const {
    if (part.space == Space::kLocal && lane.thread != owner_) return false;
    if (part.space == Space::kShared && !is_same_block(lane.thread, owner_)) return false;
    return !lane.range || (lane.range->space == part.space && lane.range->address < part.address + part.size &&
                           part.address < lane.range->address + lane.range->size);
  }

  std::optional<Reading> read() override {
    const std::optional<Thread> thread = range_.space == Space::kGlobal ? std::nullopt : viewer();
    if (!thread && range_.space != Space::kGlobal) return std::nullopt;
    std::optional<Bytes> bytes = debuggee_.target().read(thread ? thread->ref() : LaneRef{}, range_);
    return bytes ? std::optional(Reading{&type_, std::move(*bytes)}) : std::nullopt;
  }

  void find_cause(Change& change, std::uint64_t offset, const Store* store) override {
    std::vector<Store::Lane> writers;
    if (store != nullptr) {
      std::ranges::copy_if(store->lanes, std::back_inserter(writers), [&](const Store::Lane& lane) {
        return may_reach(lane, {range_.address + offset, 1, range_.space});
      });
    }
    if (writers.empty()) {
      change.cause = "It was written since the last stop, by something that this watchpoint does not cover.";
      return;
    }
    const ThreadId& first = change.writer.emplace(writers.front().thread);
    const std::string place = place_of(store->source);
    if (writers.size() == 1) {
      change.cause = std::format("Written by {}, in {}.", text_of(first), place);
    } else if (writers.front().range) {
      change.cause = std::format("Written at once by {} and {} of its warp, in {}.", text_of(first),
                                 counted(writers.size() - 1, "other thread"), place);
    } else {
      change.cause = std::format("Written by the warp of {}, in {}; the instruction does not say by which thread.",
                                 text_of(first), place);
    }
  }

  const Type& type_;
  Context context_;
  MemoryRange range_;
  CodeAddress kernel_;
  Stores stores_;
  CallChain returns_;
  bool covers_other_kernels_ = false;
};

}  // namespace

std::shared_ptr<Watch> watch_memory(const expr::Expression& expression, Debuggee& debuggee, KeptValues& kept,
                                    const Thread& thread, const Type& type, MemoryRange range) {
  return std::make_shared<MemoryWatch>(expression, debuggee, kept, thread, type, range);
}

}  // namespace warpsight
