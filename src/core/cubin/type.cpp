#include "core/cubin/type.h"

#include <algorithm>
#include <format>

#include "base/failure.h"
#include "base/text.h"

namespace warpsight {
namespace {

using enum Type::Kind;
using Types = std::map<std::string, Type, std::less<>>;

Type& add(Types& types, const std::string& name, Type::Kind kind, std::uint64_t size) {
  Type& type = types[name];
  type.kind = kind;
  type.name = name;
  type.size = size;
  return type;
}

void add_vectors(Types& types, std::string_view prefix, const Type& element, std::uint64_t longest) {
  for (std::uint64_t count = 2; count <= longest; count++) {
    Type& vector = add(types, std::format("{}{}", prefix, count), kRecord, count * element.size);
    for (std::uint64_t i = 0; i < count; i++)
      vector.members.push_back({std::string(1, "xyzw"[i]), &element, i * element.size});
  }
}

Types make_builtin_types() {
  Types types;
  add(types, "void", kVoid, 0);
  add(types, "bool", kBool, 1);
  add(types, "size_t", kUnsigned, 8);
  for (const auto& [name, size] : {std::pair("char", 1), {"short", 2}, {"int", 4}, {"long", 8}, {"long long", 8}}) {
    add_vectors(types, name, add(types, name, kSigned, size), 4);
    add_vectors(types, std::format("u{}", name), add(types, std::format("unsigned {}", name), kUnsigned, size), 4);
    add(types, std::format("int{}_t", 8 * size), kSigned, size);
    add(types, std::format("uint{}_t", 8 * size), kUnsigned, size);
  }
  for (const auto& [name, size, exponent_bits] : {std::tuple("float", 4, 8),
                                                  {"double", 8, 11},
                                                  {"half", 2, 5},
                                                  {"__half", 2, 5},
                                                  {"__nv_bfloat16", 2, 8},
                                                  {"__nv_fp8_e4m3", 1, 4},
                                                  {"__nv_fp8_e5m2", 1, 5}}) {
    add(types, name, kFloat, size).exponent_bits = exponent_bits;
    if (size > 1) add_vectors(types, name, types[name], size > 2 ? 4 : 2);
  }
  for (const char* name : {"bf16", "bfloat16", "nv_bfloat16", "c10::BFloat16", "at::BFloat16"})
    add(types, name, kFloat, 2).exponent_bits = 8;
  for (const char* name : {"c10::Half", "at::Half"}) add(types, name, kFloat, 2).exponent_bits = 5;
  return types;
}

// "long unsigned int" gives "unsigned long".
std::string usual_spelling(std::string_view name) {
  std::vector<std::string_view> words = split(name, " ");
  const bool is_unsigned = std::erase(words, "unsigned") > 0;
  std::erase(words, "signed");
  if (words.size() > 1) std::erase(words, "int");
  if (words.empty()) words.emplace_back("int");
  if (is_unsigned) words.insert(words.begin(), "unsigned");
  return join(words, " ");
}

}  // namespace

const Type& Type::plain() const {
  const Type* type = this;
  while (type->kind == kAlias) type = type->target;
  return *type;
}

bool Type::is_signed() const {
  return is(kSigned) || std::ranges::any_of(plain().enumerators, [](const Enumerator& one) { return one.value < 0; });
}

const Type& Type::pointer(Space where) const {
  std::unique_ptr<Type>& made = derived[{kPointer, raw(where)}];
  if (made) return *made;
  made = std::make_unique<Type>();
  made->kind = kPointer;
  const std::string qualifier = where == Space::kGeneric ? "" : std::format("@{} ", kSpaceNames.at(raw(where)));
  made->name = qualifier + name + (name.ends_with('*') ? "*" : " *");
  made->size = 8;
  made->target = this;
  made->space = where;
  return *made;
}

const Type& Type::array(std::uint64_t elements) const {
  std::unique_ptr<Type>& made = derived[{kArray, elements}];
  if (made) return *made;
  made = std::make_unique<Type>();
  made->kind = kArray;
  const std::string bound = elements != 0 ? std::format("[{}]", elements) : "[]";
  made->name = kind == kArray ? std::string(name).insert(name.find('['), bound) : name + " " + bound;
  made->size = size * elements;
  made->target = this;
  made->count = elements;
  return *made;
}

const Type* find_builtin_type(std::string_view name) {
  static const Types types = make_builtin_types();
  auto found = types.find(name);
  if (found == types.end() && !name.empty()) found = types.find(usual_spelling(name));
  return found != types.end() ? &found->second : nullptr;
}

const Type& builtin_type(std::string_view name) {
  const Type* type = find_builtin_type(name);
  if (type == nullptr) fail("there is no type {}", name);
  return *type;
}

}  // namespace warpsight
