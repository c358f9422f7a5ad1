#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/model/memory.h"

namespace warpsight {

// A type of the debugged program, or one that an expression makes of such.
struct Type {
  enum class Kind : std::uint8_t {
    kVoid,
    kBool,
    kSigned,
    kUnsigned,
    kFloat,
    kEnum,
    kPointer,
    kReference,
    kArray,
    kRecord,
    kAlias
  };

  struct Member {
    std::string name;  // Empty for an anonymous struct or union.
    const Type* type = nullptr;
    std::uint64_t offset = 0;
    std::uint32_t first_bit = 0;  // Of a bit-field, from the lowest.
    std::uint32_t bits = 0;
    bool is_base = false;
  };

  struct Enumerator {
    std::string name;
    std::int64_t value = 0;
  };

  Kind kind = Kind::kVoid;
  std::string name;
  std::uint64_t size = 0;
  const Type* target = nullptr;  // What is pointed to, the element, or what an alias stands for.
  std::uint64_t count = 0;       // Of elements; 0 if the bound is unknown.
  Space space{};                 // Where a pointer points.
  std::uint32_t exponent_bits = 0;
  std::vector<Member> members;
  std::vector<Enumerator> enumerators;

  // Without typedefs and qualifiers.
  const Type& plain() const;
  bool is(Kind wanted) const { return plain().kind == wanted; }
  bool is_character() const { return (is(Kind::kSigned) || is(Kind::kUnsigned)) && plain().size == 1; }
  bool is_signed() const;

  // These live as long as this type.
  const Type& pointer(Space where = Space::kGeneric) const;
  const Type& array(std::uint64_t elements) const;

  mutable std::map<std::pair<Kind, std::uint64_t>, std::unique_ptr<Type>> derived;
};

// C's own types, however they are spelt, and CUDA's small floats and vectors. Null for any other name.
const Type* find_builtin_type(std::string_view name);
const Type& builtin_type(std::string_view name);

}  // namespace warpsight
