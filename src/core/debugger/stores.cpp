#include "core/debugger/stores.h"

#include <ranges>

#include "core/cubin/decoder.h"
#include "core/debugger/location.h"

namespace warpsight {

void Stores::add(const Cubin& cubin, const std::vector<const Function*>& functions) {
  // nvdisasm is slow to start, so it gets them all at once.
  Bytes code;
  std::vector<const Function*> added;
  for (const Function* function : functions) {
    if (functions_.contains(function->start)) continue;
    append(code, cubin.code_of(*function).first(function->size / kInstructionSize * kInstructionSize));
    added.push_back(function);
  }
  const std::vector<Instruction> listing = instructions_in(code, architecture_);
  auto next = listing.begin();
  for (const Function* function : added) {
    functions_.insert(function->start);
    for (std::uint64_t index = 0; index < function->size / kInstructionSize; index++) {
      const Instruction& instruction = *next++;
      const std::optional<MemoryOperation> operation = MemoryOperation::of(instruction);
      // A bulk copy only starts here, and writes later.
      if (!operation || operation->operation == AccessKind::kLoad || instruction.operation.starts_with('U')) continue;
      const CodeAddress address = function->start + (index * kInstructionSize);
      if ((operation->space == space_ || operation->space == Space::kGeneric) &&
          plantable(cubin, *function, address) == address)
        known_.emplace(address, Known{instruction.guard, *operation});
    }
  }
}

std::set<CodeAddress> Stores::addresses() const {
  const auto all = std::views::keys(known_);
  return {all.begin(), all.end()};
}

std::optional<Store> Stores::ahead_of(Debuggee& debuggee, const Thread& leader, const Context& context) const {
  const auto found = known_.find(leader.pc());
  if (found == known_.end()) return std::nullopt;
  const MemoryOperation& operation = found->second.operation;
  const Guard guard(found->second.guard);
  Store store{leader.ref(), {}, {}};
  for (const std::uint32_t lane : SetBits(leader.warp->active)) {
    const Thread thread = leader.in_lane(lane);
    const RegisterReader registers = [&](Register wanted) { return debuggee.read_register(thread, wanted); };
    const std::optional<bool> takes_part = guard.holds(registers);
    if (takes_part == false) continue;
    const std::optional<std::uint64_t> address =
        takes_part && operation.address && operation.size ? operation.address->evaluate(registers) : std::nullopt;
    std::optional<MemoryRange> range;
    if (address && (operation.space != Space::kGeneric || context.can_resolve(space_)))
      range = context.resolve({*address, operation.size.value_or(0), operation.space});
    if (range && range->space == Space::kShared) range->address &= kSharedOffsetMask;
    store.lanes.push_back({thread.id(), range});
  }
  return store;
}

}  // namespace warpsight
