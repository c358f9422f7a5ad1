#include "core/analysis/check_findings.h"

#include <ranges>

#include "agent/protocol/tally.h"
#include "base/text.h"
#include "core/analysis/inductor.h"
#include "core/analysis/memory_notes.h"
#include "core/analysis/origins.h"

namespace warpsight {
namespace {

using protocol::Pattern;

constexpr std::size_t kMostUsers = 4;

MemoryNote checked_memory_note(const HostState& host, const HostState::CheckedMemory& memory, std::uint64_t address) {
  const HostState::Tensor& array = memory.array;
  MemoryNote note{.base = Hex{array.address}, .size = array.size, .kind = memory.kind};
  note.allocated_at = host.stack(array.stack);
  if (array.freed) note.freed_at = host.stack(array.freeing_stack);
  note.argument = memory.argument;
  if (memory.is_tensor || !array.form.type.empty()) {
    note.tensor = {.base = note.base, .size = note.size, .shape = array.form.shape, .made_at = note.allocated_at};
    if (!array.form.type.empty()) note.tensor->type = array.form.type;
    note.tensor->freed_at = note.freed_at;
    note.tensor->values = array.values;
  }
  return seen_from(std::move(note), address);
}

// The latest launch from each place, among those that were given a pointer into it after that work.
std::vector<EarlierLaunch> users_of(const HostState& host, Extent extent, std::uint64_t after, std::uint64_t until) {
  std::vector<EarlierLaunch> users;
  for (const HostState::Launch& launch : std::views::reverse(host.launches)) {
    if (launch.serial <= after || launch.serial > until || users.size() == kMostUsers ||
        std::ranges::none_of(launch.pointers, [extent](std::uint64_t pointer) { return extent.holds(pointer); }))
      continue;
    EarlierLaunch user{kernel_of(host, launch.call), std::nullopt, launch_stack(host, launch.call)};
    if (std::ranges::count(users, user) == 0) users.push_back(std::move(user));
  }
  return users;
}

bool is_in_protected_tensor(const MemoryNote& note, std::uint64_t size) {
  return note.kind == MemoryKind::kProtected && note.tensor && note.tensor->relation == Relation::kInside &&
         size <= note.tensor->size - note.tensor->distance;
}

void add_launch(Fault& fault, const HostState& host, const HostState::Launch& launch) {
  if (const std::string_view name = host.kernel_name(launch.call.name); !name.empty()) fault.mangled = name;
  fault.kernel = kernel_of(host, launch.call);
  fault.launch = origin_of(host, launch);
  add_compiled_from(fault.launch->sites.front());
}

}  // namespace

Fault fault_of(const HostState& host, const HostState::Finding& finding) {
  Fault fault;
  fault.kind = finding.kind;
  fault.address = Hex{finding.address};
  Finding details{finding.count, {}, host.stack(finding.stack), finding.was_there_before};
  if (!finding.call.empty()) details.call = finding.call;
  if (finding.memory.empty()) {
    add_memory_notes(host, fault);
  } else {
    const HostState::Tensor& subject = finding.memory.front().array;
    fault.memory = checked_memory_note(host, finding.memory.front(), finding.address);
    if (fault.kind == FaultKind::kOverrun || fault.kind == FaultKind::kUseAfterFree) {
      const std::uint64_t after = fault.kind == FaultKind::kOverrun ? subject.born : subject.freed.value_or(0);
      details.users = users_of(host, {subject.address, subject.size}, after, finding.serial);
    }
  }
  for (const HostState::CheckedMemory& input : std::views::drop(finding.memory, 1))
    details.inputs.push_back(checked_memory_note(host, input, input.array.address));
  if (finding.launch) add_launch(fault, host, *finding.launch);

  const bool is_freed = fault.memory && fault.memory->freed_at && fault.memory->relation == Relation::kInside;
  if (is_freed && fault.kind == FaultKind::kInvalidFree && fault.memory->distance == 0)
    fault.kind = FaultKind::kDoubleFree;
  const bool is_protected = fault.memory && is_in_protected_tensor(*fault.memory, finding.count);
  fault.reason = fault.kind == FaultKind::kBadCopy && is_freed       ? "a copy or a memset was given freed memory"
                 : fault.kind == FaultKind::kBadCopy && is_protected ? "a copy or a memset wrote to a protected tensor"
                 : finding.was_there_before ? "a kernel was given a NaN that no scanned kernel had made"
                                            : reason_for(fault.kind);
  fault.finding = std::move(details);
  return fault;
}

void note_protection(Fault& fault) {
  const bool is_write = fault.access && fault.access->operation != AccessKind::kLoad;
  if (fault.kind == FaultKind::kIllegalAddress && is_write && fault.memory && is_in_protected_tensor(*fault.memory, 1))
    fault.reason = "a thread wrote to a protected tensor";
}

void note_painted_values(Fault& fault) {
  for (const auto& [pattern, meaning] :
       {std::pair(Pattern::kUnwritten, "was never written"), std::pair(Pattern::kFreed, "had been freed"),
        std::pair(Pattern::kCanary, "lies outside its block")}) {
    const std::uint64_t wide = protocol::repeated(pattern);
    const std::uint64_t narrow = static_cast<std::uint32_t>(wide);
    // As a pointer with a small offset, or as an index of elements of any size.
    const auto explains = [&](std::uint64_t address, const std::optional<MemoryNote>& note) {
      const std::uint64_t offset = address - (note ? raw(note->tensor ? note->tensor->base : note->base) : 0);
      return address >> 24 == wide >> 24 ||
             (note && std::ranges::any_of(std::array{1U, 2U, 4U, 8U, 16U},
                                          [&](auto size) { return offset / size == narrow || offset == wide * size; }));
    };
    if (fault.address && explains(raw(*fault.address), fault.memory ? fault.memory : fault.computed_from))
      fault.notes.push_back(std::format(
          "That address is made of the pattern with which --check fills memory that {}, so it was probably read there.",
          meaning));
    for (std::size_t index = 0; fault.arguments && index < fault.arguments->size(); index++) {
      const auto holds_pattern = [&](const MemoryNote& note) {
        const std::uint64_t largest = note.tensor && note.tensor->values ? note.tensor->values->largest.value_or(0) : 0;
        return largest == wide || largest == narrow;
      };
      if (std::ranges::any_of((*fault.arguments)[index].memory, holds_pattern))
        fault.notes.push_back(
            std::format("Argument {} holds the pattern with which --check fills memory that {}.", index + 1, meaning));
    }
  }
}

}  // namespace warpsight
