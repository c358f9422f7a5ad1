#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "base/bytes.h"

namespace warpsight::dwarf {

enum Tag : std::uint8_t {
  kArrayType = 0x01,
  kClassType = 0x02,
  kEnumerationType = 0x04,
  kFormalParameter = 0x05,
  kLexicalBlock = 0x0b,
  kMember = 0x0d,
  kPointerType = 0x0f,
  kReferenceType = 0x10,
  kCompileUnit = 0x11,
  kStructureType = 0x13,
  kTypedef = 0x16,
  kUnionType = 0x17,
  kInheritance = 0x1c,
  kInlinedSubroutine = 0x1d,
  kSubrangeType = 0x21,
  kBaseType = 0x24,
  kConstType = 0x26,
  kEnumerator = 0x28,
  kSubprogram = 0x2e,
  kVariable = 0x34,
  kVolatileType = 0x35,
  kRestrictType = 0x37,
  kRvalueReferenceType = 0x42,
};

enum Attribute : std::uint16_t {
  kLocation = 0x02,
  kName = 0x03,
  kByteSize = 0x0b,
  kBitOffset = 0x0c,
  kBitSize = 0x0d,
  kStatementList = 0x10,
  kLowPc = 0x11,
  kHighPc = 0x12,
  kConstValue = 0x1c,
  kUpperBound = 0x2f,
  kAbstractOrigin = 0x31,
  kAddressClass = 0x33,
  kCount = 0x37,
  kMemberLocation = 0x38,
  kEncoding = 0x3e,
  kSpecification = 0x47,
  kType = 0x49,
  kCallFile = 0x58,
  kCallLine = 0x59,
  kLinkageName = 0x2007,
};

struct Value {
  std::uint64_t number = 0;  // A reference counts from the start of the section.
  std::string_view text;
  bool is_block = false;  // Then `text` has its bytes.
};

struct Entry {
  std::uint64_t offset = 0;
  std::uint32_t depth = 0;
  std::uint64_t tag = 0;
  std::vector<std::pair<std::uint64_t, Value>> attributes;

  const Value* find(Attribute attribute) const;
  // 0, or empty, if it has none.
  std::uint64_t number(Attribute attribute) const;
  std::string_view text(Attribute attribute) const;
};

// The DWARF 2 entries of a -G build, each parent before its children.
void for_each_entry(ByteView info, ByteView abbreviations, ByteView strings,
                    const std::function<void(const Entry&)>& visit);

}  // namespace warpsight::dwarf
