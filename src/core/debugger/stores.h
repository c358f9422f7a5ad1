#pragma once

#include "core/cubin/memory_operation.h"
#include "core/debugger/debuggee.h"

namespace warpsight {

// One warp's store or atomic, just before it executes.
struct Store {
  struct Lane {
    ThreadId thread;
    std::optional<MemoryRange> range;  // Never generic. Null if it cannot be worked out.
  };

  LaneRef leader;
  Frame source;
  std::vector<Lane> lanes;  // Those that take part.
};

// The instructions of some functions that can write to one space of memory.
class Stores {
 public:
  Stores(Space space, int architecture) : space_(space), architecture_(architecture) {}

  // Those that it has already are skipped. Fails if nvdisasm is needed and missing.
  void add(const Cubin& cubin, const std::vector<const Function*>& functions);
  std::set<CodeAddress> addresses() const;

  // Null unless the warp rests on one of them. Its `source` is left empty.
  std::optional<Store> ahead_of(Debuggee& debuggee, const Thread& leader, const Context& context) const;

 private:
  struct Known {
    std::string guard;
    MemoryOperation operation;
  };

  Space space_;
  int architecture_;
  std::set<CodeAddress> functions_;
  std::map<CodeAddress, Known> known_;
};

}  // namespace warpsight
