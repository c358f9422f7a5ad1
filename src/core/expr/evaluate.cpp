#include "core/expr/evaluate.h"

#include <bit>
#include <cmath>
#include "base/text.h"
#include "core/expr/arithmetic.h"

namespace warpsight::expr {
namespace {

using enum Type::Kind;

constexpr int kDeepestBase = 16;

std::optional<Value> find_member(const Value& record, std::string_view name, int depth = 0) {
  const std::vector<Type::Member>& members = record.type->plain().members;
  for (const Type::Member& member : members) {
    if (member.name == name) return record.member(member);
  }
  for (const Type::Member& member : members) {
    if (depth == kDeepestBase || (!member.is_base && !member.name.empty())) continue;
    if (std::optional<Value> found = find_member(record.member(member), name, depth + 1)) return found;
  }
  return std::nullopt;
}

class Evaluator {
 public:
  Evaluator(const Expression& expression, Scope& scope) : expression_(expression), scope_(scope) {}

  Value value_of(const Node& node) {
    try {
      return compute(node);
    } catch (const Unavailable&) {
      throw;
    } catch (const Mistake&) {
      throw;
    } catch (const Failure& failure) {
      throw Mistake(expression_.text, node.position, failure.what());
    }
  }

 private:
  Value operand(const Node& node, std::size_t index) { return referent(value_of(node.operands[index]), scope_); }

  Value compute(const Node& node) {
    switch (node.kind) {
      case Node::Kind::kLiteral: return node.literal;
      case Node::Kind::kName: return named(node.text);
      case Node::Kind::kDollar:
        if (std::optional<Value> value = scope_.find_dollar(node.text)) return *value;
        fail("there is no register, earlier value or variable of yours called {}", node.text);
      case Node::Kind::kUnary: return unary(node.text.front(), operand(node, 0));
      case Node::Kind::kBinary: return binary(node);
      case Node::Kind::kAssign: return assignment(node);
      case Node::Kind::kChoice: return value_of(node.operands[is_true(operand(node, 0), scope_) ? 1 : 2]);
      case Node::Kind::kMember: return member(operand(node, 0), node.text);
      case Node::Kind::kIndex: {
        const Value whole = operand(node, 0);
        return element(whole, operand(node, 1));
      }
      case Node::Kind::kCast: return cast(node);
      case Node::Kind::kSizeOf: return Value::of(builtin_type("unsigned long"), size_of(node));
      case Node::Kind::kCoordinates: return coordinates(node);
      case Node::Kind::kCall: return call(node);
    }
    fail("this cannot be evaluated");
  }

  Value named(std::string_view name) {
    if (std::optional<Value> value = scope_.find(name)) return *value;
    if (const std::optional<Value> self = scope_.find("this"); self && self->type->is(kPointer)) {
      if (std::optional<Value> own = find_member(pointee(*self, scope_), name)) return *own;
    }
    throw Failure(scope_.explain_missing(name));
  }

  const Type& type_named(const TypeName& name) {
    const Type* type = resolve(name, scope_);
    if (type == nullptr) fail("there is no type {} here", name.base);
    return *type;
  }

  std::uint64_t size_of(const Node& node) {
    if (node.operands.empty()) return type_named(node.type).size;
    const Node& inner = node.operands.front();
    const Type* type =
        inner.kind == Node::Kind::kName && !scope_.find(inner.text) ? scope_.find_type(inner.text) : nullptr;
    return type != nullptr ? type->size : operand(node, 0).type->size;
  }

  Value dereference(const Value& value) {
    const Value pointer = decayed(value);
    if (pointer.type->is(kArray)) return pointer.part(*pointer.type->plain().target, 0);
    if (!pointer.type->is(kPointer))
      fail("this is {}, not a pointer; an address needs a cast, as in *(float*)0x7f00", pointer.type->name);
    if (pointer.type->plain().target->is(kVoid)) fail("cast this pointer first: its target has no type");
    return pointee(pointer, scope_);
  }

  Value unary(char sign, const Value& value) {
    if (sign == '*') return dereference(value);
    if (sign != '&') return apply(sign, value, scope_);
    if (const Piece* memory = value.memory()) return Value::of(value.type->pointer(memory->space), memory->address);
    load(value, scope_);  // "Optimised out" is the better answer, if it is so.
    fail("this has no address: it is in a register, a bit-field or a result");
  }

  Value binary(const Node& node) {
    const Value left = operand(node, 0);
    if (node.text == "&&" || node.text == "||") {
      const bool is_settled = is_true(left, scope_) == (node.text == "||");
      return Value::of(builtin_type("bool"),
                       (is_settled ? node.text == "||" : is_true(operand(node, 1), scope_)) ? 1 : 0);
    }
    const Value right = operand(node, 1);
    if (node.text != "@") return apply(node.text, left, right, scope_);
    constexpr std::int64_t kMostElements = 1 << 30;
    const std::int64_t count = integer_of(right, scope_);
    if (left.memory() == nullptr) fail("the left of @ must be in memory, as in ptr[0]@8");
    if (count < 1 || count > kMostElements) fail("the right of @ must be from 1 to {}", with_commas(kMostElements));
    return left.part(left.type->array(count), 0);
  }

  Value assignment(const Node& node) {
    const Node& left = node.operands.front();
    Value source = operand(node, 1);
    if (node.text != "=")
      source = apply(std::string_view(node.text).substr(0, node.text.size() - 1), operand(node, 0), source, scope_);
    if (left.kind == Node::Kind::kDollar && scope_.set_dollar(left.text, settled(source, scope_))) return source;
    return assign(operand(node, 0), source, scope_);
  }

  // As in gdb, "." and "->" both work on both.
  Value member(const Value& owner, std::string_view name) {
    const Value record = owner.type->is(kPointer) ? dereference(owner) : owner;
    if (std::optional<Value> found = find_member(record, name)) return *found;
    fail("{} has no member {}", record.type->name, name);
  }

  Value element(const Value& whole, const Value& index) {
    if (!whole.type->is(kArray) && !whole.type->is(kPointer)) fail("{} is not an array or a pointer", whole.type->name);
    const auto position = static_cast<std::uint64_t>(integer_of(index, scope_));
    if (!whole.type->is(kArray) || whole.memory() != nullptr) return dereference(apply("+", whole, index, scope_));
    const Type& array = whole.type->plain();
    if (position >= array.count) fail("this array has only {}", counted(array.count, "element"));
    return whole.part(*array.target, position * array.target->size);
  }

  // A pointer that is cast keeps pointing into its own space, unless the cast names another.
  Value cast(const Node& node) {
    const Value source = operand(node, 0);
    TypeName name = node.type;
    if (const Type& from = *decayed(source).type; !name.space && from.is(kPointer)) name.space = from.plain().space;
    return converted(source, type_named(name), scope_);
  }

  Value call(const Node& node) {
    const Value first = operand(node, 0);
    const Type& real = builtin_type("double");
    const auto number_of = [&](const Value& value) {
      return std::bit_cast<double>(load_word(converted(value, real, scope_), scope_));
    };
    const double number = number_of(first);
    if (node.text == "abs") return apply(std::signbit(number) ? '-' : '+', first, scope_);
    if (node.operands.size() == 1)
      return Value::of(builtin_type("bool"), (node.text == "isnan" ? std::isnan(number) : std::isinf(number)) ? 1 : 0);
    // As CUDA's own do, they pass over a NaN, and give the type of a sum.
    const Value second = operand(node, 1);
    const bool takes_second =
        std::isnan(number) || is_true(apply(node.text == "min" ? "<" : ">", second, first, scope_), scope_);
    return converted(takes_second ? second : first, *apply("+", first, second, scope_).type, scope_);
  }

  Value coordinates(const Node& node) {
    const Value own = named(node.text);
    bool is_equal = true;
    for (std::size_t axis = 0; axis < 3; axis++) {
      const std::int64_t wanted = axis < node.operands.size() ? integer_of(operand(node, axis), scope_) : 0;
      is_equal &= integer_of(own.part(builtin_type("unsigned int"), 4 * axis), scope_) == wanted;
    }
    return Value::of(builtin_type("bool"), is_equal ? 1 : 0);
  }

  const Expression& expression_;
  Scope& scope_;
};

}  // namespace

Value evaluate(const Expression& expression, Scope& scope) {
  return Evaluator(expression, scope).value_of(expression.root);
}

const Type* resolve(const TypeName& name, Scope& scope) {
  constexpr std::uint32_t kMostPointers = 8;
  const Type* type = find_builtin_type(name.base);
  if (type == nullptr) type = scope.find_type(name.base);
  if (type == nullptr || name.pointers > kMostPointers) return nullptr;
  for (std::uint32_t level = 1; level <= name.pointers; level++)
    type = &type->pointer(level == name.pointers ? name.space.value_or(Space::kGeneric) : Space::kGeneric);
  return name.elements ? &type->array(*name.elements) : type;
}

Value referent(const Value& value, Storage& storage) {
  return value.type->is(kReference) ? pointee(value, storage) : value;
}

Value assign(const Value& target, const Value& source, Storage& storage) {
  const bool is_whole = target.type->is(kRecord) || target.type->is(kArray);
  if (is_whole && target.type->plain().name != source.type->plain().name)
    fail("{} cannot be assigned to {}", source.type->name, target.type->name);
  const Type& from = decayed(source).type->plain();
  const bool is_offset = from.kind == kPointer && from.space != Space::kGeneric && from.space != Space::kGlobal;
  if (target.type->is(kPointer) && is_offset && from.space != target.type->plain().space)
    fail("an address in {} memory is only an offset, and this pointer needs a generic one",
         kSpaceNames.at(raw(from.space)));
  store(target, load(converted(source, *target.type, storage), storage), storage);
  return target;
}

}  // namespace warpsight::expr
