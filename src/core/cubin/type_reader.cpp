#include "core/cubin/type_reader.h"

#include <algorithm>
#include <ranges>

#include "base/byte_reader.h"

namespace warpsight::dwarf {
namespace {

using Kind = Type::Kind;

constexpr int kDeepestType = 64;

// These are structs around an integer, in CUDA, PyTorch and CUTLASS.
const Type* small_float_named(std::string_view name) {
  if (name == "__half" || name == "Half" || name == "half_t") return &builtin_type("__half");
  if (name == "__nv_bfloat16" || name == "BFloat16" || name == "bfloat16_t") return &builtin_type("__nv_bfloat16");
  if (name == "__nv_fp8_e4m3" || name == "Float8_e4m3fn" || name == "float_e4m3_t")
    return &builtin_type("__nv_fp8_e4m3");
  if (name == "__nv_fp8_e5m2" || name == "Float8_e5m2" || name == "float_e5m2_t") return &builtin_type("__nv_fp8_e5m2");
  return nullptr;
}

Kind kind_of_base(const Entry& entry) {
  switch (entry.number(DW_AT_encoding)) {
    case 2: return Kind::kBool;
    case 4: return Kind::kFloat;
    case 5:
    case 6: return Kind::kSigned;
    default: return Kind::kUnsigned;
  }
}

// DWARF 2 writes it as the expression "DW_OP_plus_uconst N".
std::uint64_t offset_of_member(const Entry& member) {
  const Value* location = member.find(DW_AT_data_member_location);
  if (location == nullptr || !location->is_block) return member.number(DW_AT_data_member_location);
  return ByteReader(bytes_in(location->text), "a member's location").seek(1).uleb();
}

}  // namespace

Space space_of(const Entry& entry) {
  switch (entry.number(DW_AT_address_class)) {
    case 4: return Space::kConstant;
    case 5: return Space::kGlobal;
    case 6: return Space::kLocal;
    case 7: return Space::kParameter;
    case 8: return Space::kShared;
    default: return Space::kGeneric;
  }
}

const Type& TypeReader::type_of(const Entry& entry) {
  const Value* reference = tree_.inherited(entry, DW_AT_type);
  const Entry* type = reference != nullptr ? tree_.at(reference->number) : nullptr;
  return type != nullptr ? read(*type) : builtin_type("void");
}

const Type& TypeReader::read(const Entry& entry) {
  if (const auto known = known_.find(entry.offset); known != known_.end()) return *known->second;
  if (depth_ == kDeepestType) return builtin_type("void");
  depth_++;
  const Type& type = make(entry);
  known_[entry.offset] = &type;
  // Members are read last, so that records which point to each other need no deep recursion.
  while (depth_ == 1 && !unfinished_records_.empty()) {
    const auto [record_entry, record] = unfinished_records_.back();
    unfinished_records_.pop_back();
    read_members(*record_entry, *record);
  }
  depth_--;
  return type;
}

Type& TypeReader::add(const Entry& entry, Kind kind) {
  Type& type = types_.emplace_back();
  type.kind = kind;
  type.name = tree_.name_of(entry);
  type.size = entry.number(DW_AT_byte_size);
  return type;
}

const Type& TypeReader::make(const Entry& entry) {
  switch (entry.tag) {
    case DW_TAG_base_type: {
      Type& type = add(entry, kind_of_base(entry));
      type.exponent_bits = type.size == 8 ? 11 : type.size == 4 ? 8 : 5;
      return type;
    }
    case DW_TAG_pointer_type: return type_of(entry).pointer(space_of(entry));
    case DW_TAG_array_type: return make_array(entry);
    case DW_TAG_structure_type:
    case DW_TAG_class_type:
    case DW_TAG_union_type: return make_record(entry);
    case DW_TAG_enumeration_type: {
      Type& type = add(entry, Kind::kEnum);
      for (const Entry* child : tree_.children(entry))
        type.enumerators.push_back(
            {tree_.name_of(*child), static_cast<std::int64_t>(child->number(DW_AT_const_value))});
      return type;
    }
    case DW_TAG_reference_type:
    case DW_TAG_rvalue_reference_type:
    case DW_TAG_typedef:
    case DW_TAG_const_type:
    case DW_TAG_volatile_type:
    case DW_TAG_restrict_type: {
      const Type& target = type_of(entry);
      const bool is_reference = entry.tag == DW_TAG_reference_type || entry.tag == DW_TAG_rvalue_reference_type;
      Type& type = add(entry, is_reference ? Kind::kReference : Kind::kAlias);
      type.target = &target;
      type.size = is_reference ? 8 : target.size;
      if (entry.tag != DW_TAG_typedef) type.name = target.name + (is_reference ? " &" : "");
      if (entry.tag == DW_TAG_const_type)
        type.name = target.kind == Kind::kPointer ? type.name + "const" : "const " + type.name;
      return type;
    }
    default: return builtin_type("void");
  }
}

const Type& TypeReader::make_array(const Entry& entry) {
  const Type* type = &type_of(entry);
  const std::vector<const Entry*> bounds = tree_.children(entry);
  for (const Entry* bound : bounds | std::views::reverse | std::views::take(kDeepestType)) {
    const std::uint64_t count =
        bound->find(DW_AT_upper_bound) != nullptr ? bound->number(DW_AT_upper_bound) + 1 : bound->number(DW_AT_count);
    type = &type->array(count <= 0xffffffff ? count : 0);
  }
  return *type;
}

const Type& TypeReader::make_record(const Entry& entry) {
  Type& type = add(entry, Kind::kRecord);
  if (const Type* number = small_float_named(type.name); number != nullptr && number->size == type.size) {
    type.kind = Kind::kFloat;
    type.exponent_bits = number->exponent_bits;
    return type;
  }
  if (type.name.empty()) type.name = "{...}";
  unfinished_records_.emplace_back(&entry, &type);
  return type;
}

void TypeReader::read_members(const Entry& entry, Type& record) {
  for (const Entry* child : tree_.children(entry)) {
    const bool is_data = child->tag == DW_TAG_member &&
                         (child->find(DW_AT_data_member_location) != nullptr || entry.tag == DW_TAG_union_type);
    if (!is_data && child->tag != DW_TAG_inheritance) continue;
    Type::Member member{tree_.name_of(*child), &type_of(*child), offset_of_member(*child)};
    // nvcc describes a base class as a member with a made-up name.
    member.is_base = child->tag == DW_TAG_inheritance || member.name.starts_with("__b_");
    if (member.is_base) member.name = member.type->name;
    if (const std::uint64_t bits = child->number(DW_AT_bit_size); bits != 0) {
      // DWARF 2 counts from the highest bit of the storage unit.
      const std::uint64_t unit =
          child->find(DW_AT_byte_size) != nullptr ? child->number(DW_AT_byte_size) : member.type->size;
      const std::uint64_t first = (8 * (member.offset + unit)) - child->number(DW_AT_bit_offset) - bits;
      member.offset = first / 8;
      member.first_bit = first % 8;
      member.bits = static_cast<std::uint32_t>(std::min<std::uint64_t>(bits, 64));
    }
    record.members.push_back(std::move(member));
  }
}

}  // namespace warpsight::dwarf
