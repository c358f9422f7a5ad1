#include "agent/check/heap.h"

#include <mutex>
#include <utility>

#include "agent/attach/engine_session.h"
#include "agent/check/budget.h"
#include "agent/check/options.h"
#include "agent/faults/fault_route.h"
#include "agent/recorder/allocations.h"
#include "agent/recorder/graphs.h"
#include "agent/recorder/streams.h"
#include "agent/support/queue.h"
#include "agent/support/range_index.h"
#include "agent/support/spin_lock.h"

namespace warpsight::agent {
namespace {

using protocol::MemoryKind;

constexpr std::size_t kMostSlots = 16384;
// Freed pages wait for so many later frees before they are reused, unless the budget is short.
constexpr std::uint64_t kQuarantine = 64;
// A launch for each new and each freed tensor would cost as much as the program's own. So this many freed tensors are
// painted at once, and that launch also renews as many that have left quarantine. Steps repeat their sizes, so most new
// tensors then need no launch.
constexpr std::size_t kBatch = Painter::kMostBlocks / 2;

// The driver aligns to 512 bytes, and textures need that. PyTorch's kernels and libraries make do with 16.
constexpr std::uint64_t kDriversAlignment = 512;
constexpr std::uint64_t kTensorAlignment = 16;

// The pages of one block, through all the blocks that they hold in turn.
struct Slot {
  enum class State : std::uint8_t {
    kLive,
    kInUse,     // A thread is launching our kernel on it, or unmapping it.
    kWaiting,   // Freed, but not painted yet: other streams may still use it, or its batch is not full.
    kSpare,     // Painted as freed, or renewed, in the order of `stream`.
    kUnmapped,  // Kept for its addresses.
  };

  Guarded block;
  Address context;  // 0 if the block has outlived it.
  Address twin;
  Address stream;        // With 0, any stream may use the block.
  std::uint64_t serial;  // Of the last work that may touch it, once it is freed.
  State state;
  bool is_shared;
  bool is_on_host;
  bool is_renewed;

  bool is_reusable() const { return !is_shared && !is_on_host && !block.pages.is_read_only && context != 0; }

  bool has_stream_of(const Slot& other) const { return stream == other.stream && context == other.context; }

  // A tensor has PyTorch's block too, which keeps PyTorch's statistics as they are.
  std::uint64_t extra_bytes() const {
    if (is_on_host || state == State::kUnmapped) return 0;
    return block.pages.size - (state == State::kLive && twin == 0 ? block.size() : 0);
  }
};
using enum Slot::State;

// It repeats what a search needs, which then touches only the slots that fit.
struct Spare {
  Slot* slot;
  std::uint64_t size;          // Of its pages.
  std::uint64_t number;        // Among all frees.
  std::uint64_t renewed_size;  // Of its block, or 0 until that is renewed.
};

// The same for a freed tensor that waits for its batch, with the addresses of its pages and guards.
struct Unpainted {
  Slot* slot;
  Address start;
  std::uint64_t size;
  bool is_given_up = false;  // Its stream has made a tensor since, for which PyTorch could have taken its memory.
};

struct Gpu {
  Budget budget;
  std::uint32_t peers = 0;
  bool is_crowded = false;  // The last new pages could not be had.
};

// It is not held during a launch, which may be paced for long.
constinit SpinLock lock;
constinit RangeIndex<Slot, kMostSlots> slots;
constinit Queue<Slot*, kMostSlots> waiting;
constinit Queue<Unpainted, kBatch> batch;  // All of one stream.
constinit std::atomic<bool> has_batch = false;
constinit Queue<Spare, kMostSlots> spares;
constinit Queue<Slot*, 1024> unmapped;
constinit std::array<Gpu, 32> gpus{};
constinit std::uint64_t free_count = 0;
constinit HeapCounts counts{};
constinit std::atomic<Milliseconds> last_refresh = 0;

Gpu& gpu_numbered(int device) { return gpus[device % gpus.size()]; }

// Every change that bears on a slot's extra bytes goes through here.
template <typename Change>
void change(Slot& slot, Change apply) {
  Budget& budget = gpu_numbered(slot.block.pages.device).budget;
  budget.taken -= slot.extra_bytes();
  if (slot.state == kLive) budget.taken_by_live_blocks -= slot.extra_bytes();
  apply();
  budget.taken += slot.extra_bytes();
  if (slot.state == kLive) budget.taken_by_live_blocks += slot.extra_bytes();
  if (slot.state == kLive) counts.most_extra_bytes = std::max(counts.most_extra_bytes, budget.taken);
}

void set_state(Slot& slot, Slot::State state) {
  change(slot, [&] { slot.state = state; });
}

Slot* live_slot_at(Address address) {
  Slot* slot = slots.find(address);
  return slot != nullptr && slot->state == kLive && slot->block.address() == address ? slot : nullptr;
}

// The recorder learns of progress only as the program waits, so it is asked to look, without waiting for it.
void ask_for_progress() {
  constexpr Milliseconds kInterval = 4;
  if (const Milliseconds time = coarse_now();
      time - last_refresh >= kInterval && !has_engine() && !is_fault_in_hand()) {
    last_refresh = time;
    refresh_progress_within(0);
  }
}

// With `lock` held, which this lets go of for the driver. No work may touch the pages any more.
void unmap(Slot& slot) {
  set_state(slot, kInUse);
  Pages pages = slot.block.pages;
  std::optional<Pages> forgotten;
  if (unmapped.is_full()) {
    forgotten = unmapped.take(unmapped.items().front())->block.pages;
    slots.erase(forgotten->start);
  }
  const bool is_recorded = slot.block.memory.is_tensor != 0;
  const protocol::RecordId stack = slot.block.memory.record.freeing_stack;
  lock.unlock();
  if (is_recorded) record_free(pages.start, stack);
  unmap_pages(pages);
  if (forgotten) free_addresses(*forgotten);
  lock.lock();
  slot.block.pages = pages;
  set_state(slot, kUnmapped);
  // Another thread has taken the room. The addresses then stay reserved for good.
  if (unmapped.is_full()) return slots.erase(pages.start);
  unmapped.add(&slot);
}

// After our kernel has been queued on it.
void finish_painting(Slot& slot) {
  slot.serial = latest_serial();
  set_state(slot, kSpare);
}

void add_spare(Slot& slot) {
  finish_painting(slot);
  spares.add({&slot, slot.block.pages.size, ++free_count, 0});
}

// With `lock` held, as above. It verifies the canaries in that stream's order, or else in our own.
void retire(Slot& slot, Address stream, Occasion occasion) {
  set_state(slot, kInUse);
  const Slot copy = slot;
  lock.unlock();
  if (const Instruments* instruments = instruments_of(copy.context)) {
    Painter painter(*instruments, stream != 0 ? stream : instruments->stream);
    copy.is_reusable() ? painter.paint_freed(copy.block, occasion) : painter.verify_canaries(copy.block, occasion);
    painter.launch();
  }
  lock.lock();
  slot.stream = stream == kPerThreadStream ? 0 : stream;
  add_spare(slot);
}

// PyTorch leaves a freed tensor as it is until its stream makes another. So a correct program may free one that another
// stream still uses, and join the streams only afterwards, as torch.compile does. Such a tensor has to wait.
Queue<Slot*, kBatch> take_paintable(std::span<const Unpainted> freed, const Instruments& instruments, Address stream) {
  const std::uint64_t elsewhere = unfinished_serial_beside(instruments.context, std::array{stream, instruments.stream});
  Queue<Slot*, kBatch> paintable;
  for (const Unpainted& one : freed) {
    if (one.is_given_up || elsewhere <= one.slot->block.memory.record.born) {
      paintable.add(one.slot);
    } else {
      waiting.add(one.slot);
    }
  }
  return paintable;
}

void give_up_batch_to(const Slot& made) {
  if (batch.items().empty() || !batch.items().front().slot->has_stream_of(made)) return;
  for (Unpainted& one : batch.items()) one.is_given_up = true;
}

// With `lock` held, as above.
void paint_batch() {
  if (batch.items().empty()) return;
  Queue<Unpainted, kBatch> taken = std::exchange(batch, {});
  has_batch = false;
  const Slot& first = *taken.items().front().slot;
  const Instruments* instruments = first.stream == 0 || is_any_capture_open() ? nullptr : instruments_of(first.context);
  if (instruments == nullptr) {
    for (const Unpainted& one : taken.items()) waiting.add(one.slot);
    return;
  }
  Queue<Slot*, kBatch> freed = take_paintable(taken.items(), *instruments, first.stream);
  if (freed.items().empty()) return;
  Painter painter(*instruments, first.stream);
  for (Slot* slot : freed.items()) {
    set_state(*slot, kInUse);
    painter.paint_freed(slot->block, {"", slot->block.memory.record.freeing_stack});
  }
  Queue<Slot*, kBatch> renewed;
  for (Spare& spare : spares.items()) {
    if (spare.number + kQuarantine > free_count || renewed.is_full()) break;
    Slot& slot = *spare.slot;
    if (spare.renewed_size != 0 || slot.twin == 0 || !slot.is_reusable() || !slot.has_stream_of(first)) continue;
    spare.renewed_size = slot.block.size();
    slot.is_renewed = true;
    set_state(slot, kInUse);
    painter.renew(slot.block, {"", 0});
    renewed.add(&slot);
  }
  lock.unlock();
  painter.launch();
  lock.lock();
  for (Slot* slot : renewed.items()) finish_painting(*slot);
  for (Slot* slot : freed.items()) add_spare(*slot);
}

// With `lock` held, as above.
void add_to_batch(Slot& slot) {
  set_state(slot, kInUse);
  while (!batch.items().empty() && !slot.has_stream_of(*batch.items().front().slot)) paint_batch();
  set_state(slot, kWaiting);
  batch.add({&slot, slot.block.pages.reserved_start(), slot.block.pages.reserved_size()});
  has_batch = true;
  if (batch.is_full()) paint_batch();
}

void retire_waiting(std::uint64_t finished) {
  while (!waiting.items().empty() && waiting.items().front()->serial <= finished) {
    Slot& slot = *waiting.take(waiting.items().front());
    retire(slot, 0, {"", slot.block.memory.record.freeing_stack});
  }
}

// For how many frees pages are kept from a block that they have not been renewed for. A tensor's get the time to be
// renewed, or none would ever be. All small tensors have one page, and would take each other's in every step, at a
// launch each. So while the budget allows, those wait through a long step for their own size.
std::uint64_t least_age_for(const Slot& wanted, std::uint64_t size, const Gpu& gpu) {
  constexpr std::uint64_t kFreesInLongStep = 2048;
  if (gpu.is_crowded) return 0;
  if (wanted.twin == 0) return kQuarantine;
  return size == kPageSize && gpu.budget.is_ample() ? kFreesInLongStep : 2 * kQuarantine;
}

Slot* take_spare(const Slot& wanted, std::uint64_t size, std::uint64_t finished, std::uint64_t least_age) {
  const auto fits = [&](const Slot& slot) {
    return slot.state == kSpare && slot.context == wanted.context &&
           slot.block.memory.kind == wanted.block.memory.kind && slot.is_reusable() &&
           (slot.stream == wanted.stream || slot.serial <= finished);
  };
  for (Spare& spare : spares.items()) {
    if (spare.renewed_size == wanted.block.size() && fits(*spare.slot)) return spares.take(spare).slot;
  }
  for (Spare& spare : spares.items()) {
    if (spare.number + least_age > free_count) break;
    if (spare.size == size && fits(*spare.slot)) return spares.take(spare).slot;
  }
  return nullptr;
}

// False if there is none that the GPU has finished with.
bool unmap_a_spare(int device, std::uint64_t finished) {
  for (Spare& spare : spares.items()) {
    const Slot& slot = *spare.slot;
    if (slot.state != kSpare || slot.block.pages.device != device || slot.serial > finished) continue;
    unmap(*spares.take(spare).slot);
    return true;
  }
  return false;
}

struct FreeMemory {
  std::size_t free = 0;
  std::size_t total = 0;

  FreeMemory() { call_driver("cuMemGetInfo_v2", &free, &total); }
};

// With `lock` held, as above.
Slot* add_slot(Slot wanted, int device, std::uint64_t size) {
  const Gpu gpu = gpu_numbered(device);
  lock.unlock();
  const bool has_room = gpu.budget.leaves_enough(FreeMemory().free, size);
  std::optional<Pages> pages = has_room ? map_new_pages(device, size, gpu.peers) : std::nullopt;
  lock.lock();
  gpu_numbered(device).is_crowded = !pages;
  if (pages) {
    wanted.block.pages = *pages;
    wanted.state = kUnmapped;
    if (Slot* slot = slots.add(pages->reserved_start(), pages->reserved_size(), wanted)) return slot;
    unmap_pages(*pages);
    free_addresses(*pages);
  }
  counts.passed[static_cast<std::size_t>(has_room && !pages ? Passed::kRefused : Passed::kBudget)]++;
  return nullptr;
}

// With `lock` held, as above. Null if the block is passed over.
Slot* find_slot(const Slot& wanted, int device, std::uint64_t size) {
  Budget& budget = gpu_numbered(device).budget;
  const std::uint64_t cost = size - (wanted.twin == 0 ? wanted.block.size() : 0);
  const std::uint64_t finished = finished_serial();
  retire_waiting(finished);
  const auto is_short = [&] { return !budget.has_room_for(cost) || slots.is_full(); };
  if (budget.admits(cost)) {
    const std::uint64_t age = is_short() ? 0 : least_age_for(wanted, size, gpu_numbered(device));
    // A block that is freed at once is unmapped, so it has no use for pages whose addresses have been another's.
    if (Slot* spare = wanted.stream != 0 ? take_spare(wanted, size, finished, age) : nullptr) return spare;
    while (is_short() && unmap_a_spare(device, finished)) continue;
    if (!is_short()) return add_slot(wanted, device, size);
  }
  counts.passed[static_cast<std::size_t>(Passed::kBudget)]++;
  if (is_short()) paint_batch();
  return nullptr;
}

void mark_freed(Slot& slot, Occasion occasion) {
  protocol::TensorRecord& record = slot.block.memory.record;
  record.is_freed = 1;
  record.freed = slot.serial = latest_serial();
  record.freeing_stack = occasion.stack;
}

void free_slot(Slot& slot, Address stream, Occasion occasion) {
  mark_freed(slot, occasion);
  if (stream != 0 && !is_any_capture_open())
    return slot.twin != 0 && slot.is_reusable() ? add_to_batch(slot) : retire(slot, stream, occasion);
  set_state(slot, kWaiting);
  waiting.add(&slot);
}

void forget_queued(Address context) {
  waiting.erase_if([context](const Slot* slot) { return slot->context == context; });
  batch.erase_if([context](const Unpainted& one) { return one.slot->context == context; });
  spares.erase_if([context](const Spare& spare) { return spare.slot->context == context; });
}

// Null if none ranks above 0.
template <typename Rank>
Slot* highest_slot(Rank rank_of) {
  Slot* best = nullptr;
  slots.for_each([&](Slot& slot) {
    if (rank_of(slot) > (best != nullptr ? rank_of(*best) : 0)) best = &slot;
  });
  return best;
}

void unmap_freed(Address context) {
  forget_queued(context);
  std::array<Slot*, 256> some{};
  for (std::size_t count = some.size(); count == some.size();) {
    count = 0;
    slots.for_each([&](Slot& slot) {
      if (slot.context != context || (slot.state != kWaiting && slot.state != kSpare) || count == some.size()) return;
      set_state(*(some[count++] = &slot), kInUse);
    });
    for (Slot* slot : std::span(some).first(count)) unmap(*slot);
    forget_queued(context);
  }
}

}  // namespace

void count_passed(Passed why) {
  const std::scoped_lock guard(lock);
  counts.passed[static_cast<std::size_t>(why)]++;
}

Address allocate_guarded(protocol::CheckedMemory wanted, const char* call, Address twin) {
  const bool is_captured = is_any_capture_open();
  const Instruments* instruments = is_captured ? nullptr : instruments_of(current_context());
  if (instruments == nullptr) {
    count_passed(is_captured ? Passed::kGraphOrPool : Passed::kRefused);
    return 0;
  }
  const Address stream = wanted.record.stream_handle;
  const std::uint64_t aligned = rounded_up(wanted.record.size, twin != 0 ? kTensorAlignment : kDriversAlignment);
  std::unique_lock guard(lock);
  if (Budget& budget = gpu_numbered(instruments->device).budget; !budget.is_open()) budget.open(FreeMemory().total);
  Slot made{{{}, wanted}, instruments->context, twin, stream, 0, kLive};
  if (twin != 0) give_up_batch_to(made);
  Slot* slot = find_slot(made, instruments->device, rounded_up(aligned, kPageSize));
  const bool wants_progress = slot == nullptr || !waiting.items().empty() || slot->state != kSpare;
  if (slot == nullptr) {
    guard.unlock();
    ask_for_progress();
    return 0;
  }
  const Slot former = *slot;
  const Pages& pages = made.block.pages = slot->block.pages;
  made.block.memory.record.address = is_checking(protocol::kGuardBefore) ? pages.start : pages.end() - aligned;
  change(*slot, [&] { *slot = made; });
  counts.guarded++;
  guard.unlock();

  // A report finds a tensor by way of the block that holds it.
  if (twin != 0 && former.state != kSpare)
    record_allocation(pages.start, pages.size, MemoryKind::kMapped, wanted.record.stack);
  Painter painter(*instruments, stream != 0 ? stream : instruments->stream);
  if (former.state == kSpare && !former.is_renewed) {
    painter.verify_freed(former.block, protocol::Pattern::kFreed, {call, wanted.record.stack});
    painter.launch();
  }
  if (!former.is_renewed || former.block.size() != made.block.size()) painter.paint_new(made.block);
  painter.launch();
  if (stream == 0) await_own_stream(*instruments);
  if (stream != 0 && wants_progress) ask_for_progress();
  return made.block.address();
}

std::optional<Guarded> guarded_at(Address address) {
  const std::scoped_lock guard(lock);
  const Slot* slot = slots.find(address);
  return slot != nullptr ? std::optional(slot->block) : std::nullopt;
}

Address twin_of(Address address) {
  const std::scoped_lock guard(lock);
  const Slot* slot = live_slot_at(address);
  return slot != nullptr ? slot->twin : 0;
}

Address context_of_guarded(Address address) {
  const std::scoped_lock guard(lock);
  const Slot* slot = slots.find(address);
  return slot != nullptr ? slot->context : 0;
}

void note_guarded_shape(Address address, const protocol::TensorShape& shape) {
  const std::scoped_lock guard(lock);
  if (Slot* slot = live_slot_at(address)) slot->block.memory.record.shape = shape;
}

void note_used_on_other_stream(Address address, Address stream) {
  const std::scoped_lock guard(lock);
  if (Slot* slot = live_slot_at(address); slot != nullptr && slot->stream != stream) slot->stream = 0;
}

void note_shared(Address address) {
  const std::scoped_lock guard(lock);
  if (Slot* slot = slots.find(address)) slot->is_shared = true;
}

bool set_read_only(Address address, bool is_read_only) {
  const std::scoped_lock guard(lock);
  Slot* slot = live_slot_at(address);
  if (slot == nullptr) return false;
  Pages pages = slot->block.pages;
  pages.is_read_only = is_read_only;
  if (!open_to(pages, gpu_numbered(pages.device).peers | (1U << pages.device))) return false;
  slot->block.pages = pages;
  slot->block.memory.kind = is_read_only ? MemoryKind::kProtected : MemoryKind::kMapped;
  change_kind_of_block(pages.start, slot->block.memory.kind);
  return true;
}

bool free_in_stream(Address address, Address stream, Occasion occasion) {
  const std::scoped_lock guard(lock);
  Slot* slot = live_slot_at(address);
  if (slot == nullptr || slot->twin != 0) return false;
  free_slot(*slot, stream, occasion);
  return true;
}

bool free_tensor(Address address, Occasion occasion) {
  const std::scoped_lock guard(lock);
  Slot* slot = live_slot_at(address);
  if (slot == nullptr) return false;
  // The thread that frees it may have another stream of that name.
  free_slot(*slot, slot->stream == kPerThreadStream ? 0 : slot->stream, occasion);
  return true;
}

bool free_at_once(Address address, Occasion occasion) {
  std::unique_lock guard(lock);
  Slot* slot = live_slot_at(address);
  if (slot == nullptr || slot->twin != 0) return false;
  mark_freed(*slot, occasion);
  set_state(*slot, kInUse);
  const Slot copy = *slot;
  guard.unlock();
  if (const Instruments* instruments = instruments_of(copy.context)) {
    Painter painter(*instruments, instruments->stream);
    painter.verify_canaries(copy.block, occasion);
    painter.launch();
    await_own_stream(*instruments);
  }
  guard.lock();
  unmap(*slot);
  return true;
}

bool has_unpainted_tensors() { return has_batch; }

void paint_freed_tensors() {
  const std::scoped_lock guard(lock);
  paint_batch();
}

void paint_freed_tensors_in(const LaunchArguments& arguments) {
  if (!arguments.are_readable()) return paint_freed_tensors();
  const std::scoped_lock guard(lock);
  bool is_given = false;
  arguments.for_each_pointer([&is_given](std::int16_t, Address word) {
    for (const Unpainted& one : batch.items()) is_given |= word - one.start < one.size;
  });
  if (is_given) paint_batch();
}

void forget_stream_in_heap(Address stream) {
  const std::scoped_lock guard(lock);
  slots.for_each([stream](Slot& slot) { slot.stream = slot.stream == stream ? 0 : slot.stream; });
}

void open_heap_to_peer(Address context, int peer) {
  const Instruments* instruments = instruments_of(context);
  if (instruments == nullptr) return;
  const std::uint32_t bit = 1U << (peer % gpus.size());
  const std::scoped_lock guard(lock);
  gpu_numbered(instruments->device).peers |= bit;
  slots.for_each([&](const Slot& slot) {
    if (slot.block.pages.device == instruments->device && slot.state != kUnmapped) open_to(slot.block.pages, bit);
  });
}

bool make_room(std::uint64_t size) {
  const Instruments* instruments = is_any_capture_open() ? nullptr : instruments_of(current_context());
  if (instruments == nullptr) return false;
  const Address context = instruments->context;
  const auto is_enough = [size] { return FreeMemory().free >= size + kPageSize; };
  std::unique_lock guard(lock);
  Gpu& gpu = gpu_numbered(instruments->device);
  const std::uint64_t taken = gpu.budget.taken;
  guard.unlock();
  if (taken == 0 || FreeMemory().free + taken < size || call_driver("cuCtxSynchronize") != kSuccess) return false;
  guard.lock();
  unmap_freed(context);
  if (is_enough()) return gpu.budget.taken < taken;
  gpu.budget.close();
  // Another GPU's kernels could use a block while it moves.
  const auto saving_of = [&](const Slot& slot) {
    return slot.context == context && slot.state == kLive && !slot.is_shared && gpu.peers == 0 ? slot.extra_bytes() : 0;
  };
  std::uint64_t moved = 0;
  for (Slot* slot = nullptr; !is_enough() && (slot = highest_slot(saving_of)) != nullptr;
       moved += slot->block.pages.size) {
    if (!move_to_host(slot->block.pages, *instruments)) break;
    change(*slot, [slot] { slot->is_on_host = true; });
  }
  say("process %d needs the memory that the guards take, so no more blocks are guarded. %lu MiB of guarded ones have "
      "moved to the host, where they are slow; a smaller --check-budget avoids this.",
      getpid(), moved >> 20);
  return gpu.budget.taken < taken;
}

void verify_heap(Address context, Occasion occasion) {
  for (Address below = ~Address{0};;) {
    std::array<Slot, 64> some{};
    std::size_t count = 0;
    lock.lock();
    slots.for_each([&](const Slot& slot) {
      const bool is_painted =
          slot.state == kLive || slot.state == kWaiting || (slot.state == kSpare && slot.is_reusable());
      if (slot.block.pages.start < below && is_painted && (context == 0 || slot.context == context) &&
          count < some.size())
        some[count++] = slot;
    });
    lock.unlock();
    if (count == 0) return;
    below = some[count - 1].block.pages.start;
    for (const Slot& slot : std::span(some).first(count)) {
      const Instruments* instruments = instruments_of(slot.context);
      if (instruments == nullptr) continue;
      using enum protocol::Pattern;
      Painter painter(*instruments, instruments->stream);
      slot.state == kSpare ? painter.verify_freed(slot.block, slot.is_renewed ? kUnwritten : kFreed, occasion)
                           : painter.verify_canaries(slot.block, occasion);
      painter.launch();
    }
    judge_inspections();
  }
}

void drop_heap(Address context) {
  const std::scoped_lock guard(lock);
  slots.for_each([context](Slot& slot) {
    if (slot.context != context || slot.state != kLive) return;
    // As the driver's own stream-ordered blocks do, these outlive the context.
    if (slot.block.memory.kind != MemoryKind::kDevice) {
      slot.context = slot.stream = 0;
    } else {
      mark_freed(slot, {});
      set_state(slot, kWaiting);
    }
  });
  unmap_freed(context);
}

HeapCounts heap_counts() {
  const std::scoped_lock guard(lock);
  return counts;
}

}  // namespace warpsight::agent
