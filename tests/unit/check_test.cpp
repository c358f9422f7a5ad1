#include "core/analysis/check_findings.h"
#include "support.h"

namespace warpsight {
namespace {

constexpr std::uint64_t kTable = 0x7f0000000000;

Fault fault_near_a_table(std::uint64_t address) {
  Fault fault;
  fault.kind = FaultKind::kIllegalAddress;
  fault.address = Hex{address};
  fault.memory = MemoryNote{.base = Hex{kTable}, .size = 4096};
  return fault;
}

std::string notes_on(Fault fault) {
  note_painted_values(fault);
  return fault.notes.empty() ? "" : fault.notes.front();
}

TEST(PaintedValues, APatternIsKnownAsAnIndexAndAsAPointer) {
  EXPECT_NE(notes_on(fault_near_a_table(kTable + (0x7ff57ff5ULL * 4))).find("never written"), std::string::npos);
  EXPECT_NE(notes_on(fault_near_a_table(kTable + (0x7ff37ff37ff37ff3ULL * 8))).find("had been freed"),
            std::string::npos);
  EXPECT_NE(notes_on(fault_near_a_table(0x7ff37ff37ff37ff3 + 64)).find("had been freed"), std::string::npos);
  EXPECT_EQ(notes_on(fault_near_a_table(kTable + 4096)), "");
  EXPECT_EQ(notes_on(fault_near_a_table(kTable + (0x7ff57ff6ULL * 4))), "");
}

TEST(Protection, OnlyAWriteInsideTheTensorIsBlamedOnIt) {
  const auto reason_of = [](AccessKind operation, Relation relation) {
    Fault fault = fault_near_a_table(kTable);
    fault.access = Access{operation, Space::kGlobal};
    fault.memory = MemoryNote{.kind = MemoryKind::kProtected, .tensor = TensorNote{.relation = relation, .size = 8}};
    note_protection(fault);
    return fault.reason;
  };
  EXPECT_EQ(reason_of(AccessKind::kAtomic, Relation::kInside), "a thread wrote to a protected tensor");
  EXPECT_EQ(reason_of(AccessKind::kLoad, Relation::kInside), "");
  EXPECT_EQ(reason_of(AccessKind::kStore, Relation::kPastEnd), "");
}

}  // namespace
}  // namespace warpsight
